// The rules of a draw. With core/softmax.hpp, they fix the bits of sample's results.
//
// Tokens are ranked by logit, with the two zeros equal, and then by the lower index. Each cut keeps
// a run of the best, so the kept tokens are the shortest of three runs:
//
//   top_k   the k best
//   top_p   the shortest run that weighs nucleus_mass(top_p, what top_k's run weighs)
//   min_p   the tokens whose logit is at least lowest_kept(row, min_p)
//
// In vLLM's order, top_p takes its share of what both other cuts leave. In llama.cpp's, the cuts
// weigh the row at temperature 1. No token at -inf is kept.
//
// By ascending index, the first kept token whose running weight exceeds draw_point(uniform, total)
// is drawn, where `total` is what the kept tokens weigh. Its log-probability is
// Softmax::log_prob(logit, total). Tokens of weight 0 change no draw, whether they are kept or not.
//
// A greedy row gives its best token and +0. A row with a DrawFault gives -1 and NaN.
#pragma once

#include "core/softmax.hpp"

namespace strida {

// Why a row cannot be served. Of several causes, the first counts.
enum class DrawFault : uint8_t {
  kNone,
  kTemperature,
  kTopP,
  kMinP,
  kUniform,
  kNoRandomness,  // instead of kUniform, if the call has neither that nor a seed
  kNan,
  kNoToken,
  // Those of penalize.
  kPromptLength,
  kRepetition,
  kFrequency,
  kPresence,
};

// The values are those of the STRIDA_CUTS constants.
enum class CutOrder : uint8_t { kTransformers, kVllm, kLlamaCpp };

// One row's settings.
struct DrawSettings {
  STRIDA_HD bool greedy() const { return temperature == 0; }

  STRIDA_HD float temperature_of_cuts() const {
    return order == CutOrder::kLlamaCpp ? 1 : temperature;
  }

  STRIDA_HD DrawFault fault() const {
    if (!(temperature >= 0)) return DrawFault::kTemperature;
    if (!(top_p >= 0 && top_p <= 1)) return DrawFault::kTopP;
    if (!(min_p >= 0 && min_p <= 1)) return DrawFault::kMinP;
    return greedy() || (uniform >= 0 && uniform < 1) ? DrawFault::kNone : DrawFault::kUniform;
  }
  STRIDA_HD bool valid() const { return fault() == DrawFault::kNone; }

  float temperature;  // from rounded_temperature
  CutOrder order;
  int64_t top_k;  // from 1 to the row's length, which keeps all
  double top_p;
  double min_p;
  double uniform;  // NaN without a source of randomness
};

// A run of the best tokens: those above `logit`, and those at it up to an index.
template <class Real>
struct Cut {
  STRIDA_HD static Cut of_none() { return {kInfinite<Real>, -1}; }

  STRIDA_HD bool keeps(Real token, int64_t index) const {
    return token > logit || (token == logit && index <= last_index);
  }

  STRIDA_HD Cut shorter(const Cut& other) const {
    return keeps(other.logit, other.last_index) ? other : *this;
  }

  Real logit;
  int64_t last_index = INT64_MAX;
};

// share * total in float64, rounded down. The share is from 0 to 1.
STRIDA_HD inline Mass share_of(double share, Mass total) {
  const double product = share * mass_as_double(total);
  const auto high = static_cast<uint64_t>(product * 0x1p-64);
  return Mass{high} << 64 | static_cast<uint64_t>(product - static_cast<double>(high) * 0x1p64);
}

// From 1 to `total`, which is positive.
STRIDA_HD inline Mass nucleus_mass(double top_p, Mass total) {
  const Mass share = share_of(top_p, total);
  if (top_p == 1 || share > total) return total;
  return share == 0 ? 1 : share;
}

// Below `total`, which is positive.
STRIDA_HD inline Mass draw_point(double uniform, Mass total) {
  const Mass share = share_of(uniform, total);
  return share < total ? share : total - 1;
}

// The lowest logit that min_p keeps: largest + temperature * log(min_p), rounded up. It is never
// -inf. A min_p below 2^-1000, whose inverse has no logarithm here, counts as 0.
template <class Real>
STRIDA_HD inline Real lowest_kept(const Softmax<Real>& row, double min_p) {
  if (min_p < 0x1p-1000) return -kLargestFinite<Real>;
  const auto largest = static_cast<double>(row.largest);
  const double reach = static_cast<double>(row.temperature) * add_log(0.0, 1 / min_p);
  const auto nearest = static_cast<Real>(largest - reach);
  if (!(largest - static_cast<double>(nearest) > reach)) return nearest;
  // The next number up. Adding 0 turns -0 into +0.
  const auto bits = bit_cast<typename FloatFormat<Real>::Bits>(nearest + 0);
  return bit_cast<Real>(nearest < 0 ? bits - 1 : bits + 1);
}

}  // namespace strida
