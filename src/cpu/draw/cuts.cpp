#include "cpu/draw/cuts.hpp"

#include <cmath>
#include <numeric>

#include "cpu/draw/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::draw;

template <class Real>
constexpr Real kLowest = -kLargestFinite<Real>;

template <class Real>
Real next_above(Real logit) {
  return std::nextafter(logit, kInfinite<Real>);
}
template <class Real>
Real next_below(Real logit) {
  return std::nextafter(logit, -kInfinite<Real>);
}

// The number with as many of the band's numbers below it as above.
template <class Real>
Real middle_of(LogitBand<Real> band) {
  const auto place_of = [](Real logit) {
    const auto magnitude = bit_cast<Limb<Real>>(magnitude_of(logit));
    return logit < 0 ? -magnitude : magnitude;
  };
  const Limb<Real> middle = std::midpoint(place_of(band.low), place_of(band.high));
  return middle < 0 ? -bit_cast<Real>(-middle) : bit_cast<Real>(middle);
}

}  // namespace

template <class Real>
CutFinder<Real>::CutFinder(LongRows<Real>& rows, bool is_used, Arena& arena) : rows_(rows) {
  const int64_t length = rows.run().count;
  room_ = std::min(length, std::max(kListTokens, length / kTokensPerListed));
  const int64_t padded = is_used ? room_ + 2 * kGroupTokens : 0;
  list_ = arena.take<Real>(padded);
  scratch_ = arena.take<Real>(padded, 2);
  listed_ = {&token_kernels<Real>(kRealType<Real>), reinterpret_cast<std::byte*>(list_), 0};
}

template <class Real>
Cut<Real> CutFinder<Real>::cut(const DrawSettings& settings, Real largest) {
  softmax_ = Softmax<Real>::of(largest, settings.temperature_of_cuts());
  is_listed_ = false;
  const Cut<Real> likely{lowest_kept(softmax_, settings.min_p)};
  Cut<Real> cut{kLowest<Real>};
  if (settings.top_k < rows_.run().count) cut = best(settings.top_k);
  if (settings.order == CutOrder::kVllm) cut = cut.shorter(likely);
  if (settings.top_p < 1) cut = nucleus(settings.top_p, cut);
  return cut.shorter(likely);
}

// A list may lack the later ties at its lowest logit, so the cut ends at the last one that it has.
template <class Real>
Cut<Real> CutFinder<Real>::in_row(const Cut<Real>& cut) const {
  if (!is_listed_) return cut;
  const int64_t last = index_in_row({std::min(cut.last_index, listed_.count - 1), cut.logit});
  return {cut.logit, last};
}

template <class Real>
Cut<Real> CutFinder<Real>::best(int64_t k) {
  return find({nullptr, static_cast<Mass>(k), static_cast<Mass>(rows_.run().count)});
}

template <class Real>
Cut<Real> CutFinder<Real>::nucleus(double top_p, const Cut<Real>& earlier) {
  const Mass left = rows_.weigh(tokens(), softmax_, earlier);
  const bool is_whole = is_listed_ || earlier.logit == kLowest<Real>;
  return find({&softmax_, nucleus_mass(top_p, std::max<Mass>(left, 1)), is_whole ? left : 0});
}

template <class Real>
int64_t CutFinder<Real>::index_in_row(PickedToken<Real> token) const {
  if (!is_listed_ || token.index < 0) return token.index;
  TokenRun<Real> up_to = listed_;
  up_to.count = token.index + 1;
  const int64_t nth = up_to.kernels->collect(up_to, {token.logit, token.logit}, nullptr, 0);
  return nth == 0 ? -1 : rows_.run().kernels->find(rows_.run(), token.logit, nth);
}

template <class Real>
Cut<Real> CutFinder<Real>::find(const Goal& goal) {
  const RunEnd<Real> end = is_listed_ ? end_in_list(goal, goal.amount) : end_in_row(goal);
  if (!end.is_found()) return {kLowest<Real>};
  if (is_listed_) {
    listed_.count = listed_.kernels->collect(listed_, {end.logit, kInfinite<Real>}, list_, room_);
    if (listed_.count == end.above + 1) return {end.logit};
  }
  const Mass unit = unit_at(goal, end.logit);
  const auto ties = static_cast<int64_t>((end.rest - 1) / unit + 1);
  return {end.logit, tokens().kernels->find(tokens(), end.logit, ties)};
}

// Every round narrows `possible`, and after the guesses every fourth round at least halves it.
template <class Real>
RunEnd<Real> CutFinder<Real>::end_in_row(const Goal& goal) {
  const TokenRun<Real>& row = rows_.run();
  Band possible{kLowest<Real>, softmax_.largest};
  Band band = first_guess(goal);
  bool may_guess = row.count > room_;
  bool bisects = false;
  while (possible.low <= possible.high) {
    band.low = std::clamp(band.low, possible.low, possible.high);
    band.high = std::clamp(band.high, band.low, possible.high);
    const Mass above = amount_above(goal, band.high);
    if (above >= goal.amount) {
      possible.low = next_above(band.high);
    } else {
      const Mass rest = goal.amount - above;
      // Of tied tokens the first are kept, so a count needs no more of them than it lacks.
      const int64_t enough = goal.weights == nullptr ? static_cast<int64_t>(rest) : INT64_MAX;
      const int64_t count = row.kernels->collect(row, {band.low, band.high, enough}, list_, room_);
      if (count <= room_) {
        listed_.count = count;
        const RunEnd<Real> end = end_in_list(goal, rest);
        if (end.is_found() || band.low == possible.low) {
          is_listed_ = above == 0;
          return end;
        }
      } else if (band.low < band.high) {
        // A listed logit settles ties at once, and the middle bounds the number of rounds.
        possible.high = band.high;
        band.low = band.high = bisects ? middle_of(possible) : list_[room_ / 2];
        bisects = !bisects;
        continue;
      } else if (unit_at(goal, band.low) * static_cast<Mass>(count) >= rest) {
        return {band.low, 0, rest};
      }
      possible.high = next_below(band.low);
    }
    band = may_guess ? sampled_guess(goal, kBandSpreads[1]) : possible;
    may_guess = false;
  }
  return {0, -1, 0};
}

template <class Real>
LogitBand<Real> CutFinder<Real>::first_guess(const Goal& goal) {
  const TokenRun<Real>& row = rows_.run();
  // The groups' bests are tokens too, so the row's cut is no lower than theirs.
  const int64_t few = row.groups() / 2;
  if (row.bests != nullptr && (goal.weights != nullptr || goal.amount <= static_cast<Mass>(few))) {
    const RunEnd<Real> end =
        shortest_run(row.bests, row.groups(), goal.weights, goal.amount, scratch_);
    if (end.is_found() && end.above < few) return {end.logit, softmax_.largest};
  }
  if (row.count >= kLeastSampledRow) return sampled_guess(goal, kBandSpreads[0]);
  if (goal.weights == nullptr) return {kLowest<Real>, softmax_.largest};
  // Tokens that weigh less than an even share of what top_p drops are all dropped.
  const double share = relative_total<Real>(dropped_by(goal)) / static_cast<double>(row.count);
  return {lowest_kept(softmax_, std::min(share, 1.0)), softmax_.largest};
}

// A sample misses the few heavy tokens, but tells well what the light ones weigh together.
template <class Real>
LogitBand<Real> CutFinder<Real>::sampled_guess(const Goal& goal, double spread) {
  const TokenRun<Real>& row = rows_.run();
  constexpr int64_t kPiece = 16;
  const int64_t pieces = std::max(row.count / kTokensPerSampled, kLeastSample) / kPiece;
  const int64_t whole_groups = row.count / kGroupTokens;
  const double step = static_cast<double>(whole_groups) / static_cast<double>(pieces);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    Real group[kGroupTokens];
    row.kernels->unpack(row, static_cast<int64_t>((static_cast<double>(piece) + 0.5) * step),
                        group);
    std::copy_n(group + piece * kPiece % kGroupTokens, kPiece, list_ + piece * kPiece);
  }
  listed_.count = pieces * kPiece;
  const auto size = static_cast<double>(listed_.count);
  const double share = size / static_cast<double>(row.count);
  const Mass whole = goal.weights != nullptr ? rows_.weigh(listed_, softmax_) : listed_.count;
  const auto end_leaving = [&](double left) {
    const double kept = 1 - left / std::max(mass_as_double(whole), 1.0);
    return end_in_list(goal, nucleus_mass(kept > 0 ? kept : 0, std::max<Mass>(whole, 1)));
  };

  // What the sample should leave below the cut. No token there weighs more than one at the cut,
  // which bounds the variance.
  const double left = std::max(mass_as_double(dropped_by(goal)) * share, 1.0);
  const RunEnd<Real> likely = end_leaving(left);
  const double unit = likely.is_found() ? mass_as_double(unit_at(goal, likely.logit)) : 1;
  const double margin = 1 + spread * std::sqrt(std::max(unit / left - 1 / size, 0.0));
  RunEnd<Real> low = end_leaving(left / margin);
  if (low.above < kLeastSampledAbove) {
    const RunEnd<Real> by_count = end_in_list({}, kLeastSampledAbove);
    if (!low.is_found() || by_count.logit < low.logit) low = by_count;
  }
  Band band{low.is_found() ? low.logit : kLowest<Real>, softmax_.largest};
  if (static_cast<double>(low.above) > 0.8 * share * static_cast<double>(room_)) {
    const RunEnd<Real> high = end_leaving(left * margin);
    if (high.is_found()) band.high = high.logit;
  }
  return band;
}

template <class Real>
Mass CutFinder<Real>::dropped_by(const Goal& goal) {
  return (goal.whole != 0 ? goal.whole : rows_.weigh(rows_.run(), softmax_)) - goal.amount;
}

template <class Real>
Mass CutFinder<Real>::amount_above(const Goal& goal, Real logit) {
  const TokenRun<Real>& row = rows_.run();
  if (logit == softmax_.largest) return 0;
  if (goal.weights != nullptr) return rows_.weigh(row, softmax_, {logit, -1});
  return row.kernels->collect(row, {next_above(logit), kInfinite<Real>}, nullptr, 0);
}

// What a token with this logit adds. A weight of 0 cannot end a run, and counts as 1.
template <class Real>
Mass CutFinder<Real>::unit_at(const Goal& goal, Real logit) const {
  return goal.weights != nullptr ? std::max<uint64_t>(softmax_.weight(logit), 1) : 1;
}

template <class Real>
RunEnd<Real> CutFinder<Real>::end_in_list(const Goal& goal, Mass amount) const {
  return shortest_run(list_, listed_.count, goal.weights, amount, scratch_);
}

template class CutFinder<float>;
template class CutFinder<double>;

}  // namespace strida::cpu
