// The weights of a row of logits, and the scores and gradients that follow from them.
// These functions fix the bits of every result. A back end may compute them in any equivalent way.
//
// Real is double for float64 logits, and float for all others, which widen exactly. An absent token
// counts as a logit of -inf. A row takes two passes:
//
//   1. Find its largest logit, which is NaN if any is. That and the temperature make a Softmax.
//   2. Add up the tokens' weights. They are integers, so any order gives the same total. For the
//      entropy, add up their surprises too.
#pragma once

#include "core/formulas.hpp"

namespace strida {

// The best token weighs 2^kWeightBits, and the others are rounded to whole numbers. In a row of
// 2^26 floats, that moves the total by at most 2e-6 of itself.
template <class Real>
inline constexpr int kWeightBits = sizeof(Real) == 4 ? 44 : 62;
template <class Real>
inline constexpr double kBestWeight = static_cast<double>(uint64_t{1} << kWeightBits<Real>);

// A sum of weights. For floats, a sum of fewer than 2^20 also fits in a uint64_t.
__extension__ using Mass = unsigned __int128;

template <class Real>
inline constexpr Real kInfinite = std::numeric_limits<Real>::infinity();
template <class Real>
inline constexpr Real kLargestFinite = std::numeric_limits<Real>::max();
// A NaN is made canonical when it is stored.
template <class Real>
inline constexpr Real kNotANumber = std::numeric_limits<Real>::quiet_NaN();

inline constexpr double kLogOfTwo = 0x1.62e42fefa39efp-1;

STRIDA_HD inline double mass_as_double(Mass mass) {
  return static_cast<double>(static_cast<uint64_t>(mass >> 64)) * 0x1p64 +
         static_cast<double>(static_cast<uint64_t>(mass));
}

// A total in units of the best token's weight.
template <class Real>
STRIDA_HD inline double relative_total(Mass total) {
  return mass_as_double(total) * (1 / kBestWeight<Real>);
}

// The sums of Softmax::weight and Softmax::surprise over a row. The second is 0 where nothing needs
// it.
struct Totals {
  STRIDA_HD Totals operator+(const Totals& other) const {
    return {weight + other.weight, surprise + other.surprise};
  }

  // The mean of Softmax::depth, by the weights.
  STRIDA_HD double mean_depth() const {
    return surprise == 0 ? 0 : mass_as_double(surprise) / mass_as_double(weight) * kLogOfTwo;
  }

  Mass weight;
  Mass surprise;
};

// A temperature rounded to float32. It is NaN if it is negative or not finite.
STRIDA_HD inline float rounded_temperature(double given) {
  const auto rounded = static_cast<float>(given);
  return given >= 0 && rounded < kInfinite<float> ? rounded : kNotANumber<float>;
}

template <class Real>
STRIDA_HD inline uint64_t whole_weight(Real relative) {
  return static_cast<uint64_t>(std::llrint(relative * Real{kBestWeight<Real>}));
}

// -power, but finite: it stops where two_to_the(power) has become 0.
template <class Real>
STRIDA_HD inline Real halvings(Real power) {
  return 0 - larger<Real>(power, 1 - FloatFormat<Real>::kBias);
}

template <class Real>
struct Softmax {
  // `temperature` comes from rounded_temperature. If it is 0 or NaN, or if `largest` is NaN, the
  // row is spoiled, and its weights mean nothing.
  STRIDA_HD static Softmax of(Real largest, float temperature) {
    const float shrink = temperature > 0x1p100F ? 0x1p-64F : 1;
    const float stretch = temperature < 0x1p-100F ? 0x1p64F : 1;
    const double scale = 0x1.71547652b82fep0 / static_cast<double>(temperature * shrink * stretch);
    return {largest, temperature, static_cast<Real>(scale), shrink, stretch, false};
  }

  // A greedy row has scores too, if a bitmask leaves it one token as kept_tokens does. It is
  // weighed at the highest temperature, at which a second token would show in the total.
  STRIDA_HD static Softmax for_scores(Real largest, float temperature, bool has_bitmask) {
    const bool is_greedy = has_bitmask && temperature == 0;
    Softmax row = of(largest, is_greedy ? kLargestFinite<float> : temperature);
    row.is_greedy = is_greedy;
    return row;
  }

  STRIDA_HD bool spoiled() const { return is_nan(largest) || !(temperature > 0); }
  STRIDA_HD bool has_scores(Mass total) const {
    return !spoiled() && (!is_greedy || total == Mass{1} << kWeightBits<Real>);
  }

  // In a plain row, gap(logit) is logit - largest, and -inf needs no care.
  STRIDA_HD bool plain() const {
    return shrink == stretch && magnitude_of(largest) < kInfinite<Real>;
  }

  // At an extreme temperature, a power of two keeps the gap and the scale in range. Tokens at +inf
  // all have a gap of 0.
  STRIDA_HD Real gap(Real logit) const {
    if (logit == -kInfinite<Real>) return logit;
    return logit == largest ? 0 : (logit * shrink - largest * shrink) * stretch;
  }

  // exp((logit - largest) / temperature), from 0 to 1.
  STRIDA_HD Real relative_weight(Real logit) const { return two_to_the(gap(logit) * scale); }

  // Rounded to nearest even. Equal logits weigh the same, but in the last bits a better logit may
  // weigh less. So cuts compare logits, and never weights.
  STRIDA_HD uint64_t weight(Real logit) const { return whole_weight(relative_weight(logit)); }

  // The relative weight times the number of halvings that give it, from 0 to 0.54.
  STRIDA_HD Real relative_surprise(Real logit) const {
    return relative_weight(logit) * halvings(gap(logit) * scale);
  }
  STRIDA_HD uint64_t surprise(Real logit) const { return whole_weight(relative_surprise(logit)); }

  // (largest - logit) / temperature, which overflows only if its true value does.
  STRIDA_HD Real depth(Real logit) const {
    if (logit == largest) return 0;
    const Real difference = largest - logit;
    if (difference < kInfinite<Real>) return difference / temperature;
    return (largest / 2 - logit / 2) / temperature * 2;
  }

  // Of a present token, among tokens that weigh `total` and include a best one.
  STRIDA_HD Real log_prob(Real logit, Mass total) const {
    if (!has_scores(total)) return kNotANumber<Real>;
    if (logit == -kInfinite<Real>) return logit;
    return 0 - add_log(depth(logit), static_cast<Real>(relative_total<Real>(total)));
  }

  // In nats. It is 0 for a row without a token.
  STRIDA_HD Real entropy(const Totals& totals) const {
    if (!has_scores(totals.weight)) return kNotANumber<Real>;
    if (totals.weight == 0) return 0;
    return static_cast<Real>(add_log(totals.mean_depth(), relative_total<Real>(totals.weight)));
  }

  // Of logits / temperature.
  STRIDA_HD Real logsumexp(Mass total) const {
    if (spoiled() || is_greedy) return kNotANumber<Real>;
    const double best = static_cast<double>(largest) / static_cast<double>(temperature);
    return static_cast<Real>(add_log(best, relative_total<Real>(total)));
  }

  Real largest;
  Real temperature;
  Real scale;  // from a gap to a power of two
  Real shrink;
  Real stretch;
  bool is_greedy;
};

// What a row's scores pass back.
struct Upstream {
  double log_probs;  // summed over the ids that are not padding, those of absent tokens included
  double entropy;
  double logsumexp;
};

// A row's gradient. An absent token gets +0, and so does every token if all the row's ids are
// padding. The others get one of the two values below, rounded once more to the logits' type.
//
// Sums of `upstream` are made in float64, from +0, in the order of the ids.
template <class Real>
struct SoftmaxGradient {
  STRIDA_HD static SoftmaxGradient of(const Softmax<Real>& row, const Totals& totals,
                                      const Upstream& upstream) {
    if (!row.has_scores(totals.weight)) return {row, kNotANumber<double>, 0, kNotANumber<Real>, 0};
    if (totals.weight == 0) return {row, 0, 0, 0, 0};
    const double total = relative_total<Real>(totals.weight);
    const double sum =
        upstream.log_probs - upstream.logsumexp + upstream.entropy * totals.mean_depth();
    const double share = sum / total;
    const double lean = upstream.entropy * kLogOfTwo / total;
    return {row, share, lean, over(share, row.temperature), over(lean, row.temperature)};
  }

  STRIDA_HD bool is_finite() const {
    return magnitude_of(factor) < kInfinite<Real> && magnitude_of(slope) < kInfinite<Real>;
  }

  // Of a token that no id names. Where the gradient is finite, this is +0 for a logit of -inf.
  STRIDA_HD Real of_other(Real logit) const {
    const Real taken = row.relative_weight(logit) * factor;
    return 0 - (slope == 0 ? taken : taken - row.relative_surprise(logit) * slope);
  }

  // Of a token whose ids have `own_sum` as their sum of upstream.
  STRIDA_HD Real of_named(Real logit, double own_sum) const {
    double taken = static_cast<double>(row.relative_weight(logit)) * share;
    if (lean != 0) taken -= static_cast<double>(row.relative_surprise(logit)) * lean;
    return static_cast<Real>((own_sum - taken) / static_cast<double>(row.temperature));
  }

  // A tiny temperature must not turn a weight of 0 into NaN.
  STRIDA_HD static Real over(double number, Real temperature) {
    const auto ratio = static_cast<Real>(number / static_cast<double>(temperature));
    if (magnitude_of(ratio) != kInfinite<Real> || magnitude_of(number) == kInfinite<double>) {
      return ratio;
    }
    return ratio > 0 ? kLargestFinite<Real> : -kLargestFinite<Real>;
  }

  Softmax<Real> row;
  double share;  // what a token loses for its weight
  double lean;   // and what it gains for its surprise
  Real factor;   // the same two, over the temperature
  Real slope;
};

}  // namespace strida
