#include "cpu/topk/deep_row.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#include "cpu/copy/copy.hpp"

namespace strida::cpu {
namespace {

template <class Visit>
void for_scores(const std::byte* scores, int64_t count, int64_t score_size, Visit visit) {
  if (score_size == 4) {
    std::for_each_n(reinterpret_cast<const int32_t*>(scores), count, visit);
  } else {
    std::for_each_n(reinterpret_cast<const int64_t*>(scores), count, visit);
  }
}

uint64_t distance(int64_t high, int64_t low) {
  return static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
}

}  // namespace

int DeepRow::Band::shift() const {
  return std::max(static_cast<int>(std::bit_width(distance(high, low))) - kBinBits, 0);
}

DeepRow::Worker::Worker(Arena& arena)
    : counts(arena.take<Counts>(1)),
      bins(arena.take<int64_t>(1 << kBinBits)),
      scores(arena.take((kKept + kChunk) * 8 + kSlack)),
      staged(arena.take(kChunk * 8)) {}

DeepRow::DeepRow(const Team& team, int worker, const Ranking& ranking, const std::byte* first,
                 Axis<1> line)
    : team_(team),
      first_worker_(std::max(worker, 0)),
      workers_(worker == kEveryWorker ? team.workers() : 1),
      ranking_(ranking),
      kernels_(select_kernels(ranking.dtype)),
      score_size_(SelectKernels::score_size(ranking.dtype)),
      first_(first),
      line_(line) {}

DeepRow::Worker DeepRow::worker(int offset) const {
  Arena arena = team_.worker_arena(first_worker_ + offset);
  return Worker(arena);
}

DeepRow::Band DeepRow::whole_band() const {
  return score_size_ == 4 ? Band{INT32_MIN, INT32_MAX} : Band{INT64_MIN, INT64_MAX};
}

Sifted DeepRow::sift(const Worker& worker, int64_t first, Axis<1> elements, Band band,
                     std::byte* scores) const {
  const int64_t size = size_of(ranking_.dtype);
  const std::byte* run = first_ + first * line_.stride[0];
  if (elements.stride[0] != size) {
    copy_block({run, worker.staged, {1, {}}, {elements.extent, {elements.stride[0], size}}},
               ranking_.dtype);
    run = worker.staged;
  }
  return kernels_.sift(ranking_.key, run, elements.extent, band.low, band.high, scores);
}

// Three standard deviations to each side of the k-th's place in an even sample.
DeepRow::Band DeepRow::guess_band(int64_t k) const {
  const Worker own = worker(0);
  Band band = whole_band();
  if (line_.extent < 2 * kChunk) return band;
  const int64_t step = (std::max(line_.extent / kChunk, int64_t{48}) - 1) | 1;
  const int64_t samples = std::min(line_.extent / step, kChunk);
  sift(own, 0, {samples, {step * line_.stride[0]}}, band, own.scores);
  const double share = static_cast<double>(k) / static_cast<double>(line_.extent);
  const double place = share * static_cast<double>(samples);
  const double margin = 3 * std::sqrt(place * (1 - share)) + 2;
  const auto best = static_cast<int64_t>(place - margin);
  const auto worst = static_cast<int64_t>(place + margin) + 1;
  if (best >= 1) band.high = kernels_.kth_score(own.scores, samples, best);
  if (worst <= samples) band.low = kernels_.kth_score(own.scores, samples, worst);
  return band;
}

void DeepRow::bin_kept(const Worker& worker, Band band) const {
  if (worker.counts->kept == worker.counts->sifted.inside)
    std::fill_n(worker.bins, 1 << kBinBits, 0);
  for_scores(worker.scores, std::exchange(worker.counts->kept, 0), score_size_,
             [bins = worker.bins, high = band.high, shift = band.shift()](int64_t score) {
               ++bins[distance(high, score) >> shift];
             });
}

Sifted DeepRow::count(Band band) const {
  for (int offset = 0; offset < workers_; ++offset) *worker(offset).counts = {};
  const auto count_chunks = [&](int64_t begin, int64_t end, int offset) {
    const Worker own = worker(offset);
    for (int64_t first = begin * kChunk; first < std::min(end * kChunk, line_.extent);
         first += kChunk) {
      const Sifted sifted = sift(own, first, {std::min(kChunk, line_.extent - first), line_.stride},
                                 band, own.scores + own.counts->kept * score_size_);
      own.counts->sifted += sifted;
      own.counts->kept += sifted.inside;
      if (own.counts->kept > kKept) bin_kept(own, band);
    }
  };
  const int64_t chunks = ceil_div(line_.extent, kChunk);
  if (workers_ == 1) {
    count_chunks(0, chunks, 0);
  } else {
    team_.for_ranges(chunks, count_chunks);
  }
  Sifted total{};
  for (int offset = 0; offset < workers_; ++offset) {
    total += worker(offset).counts->sifted;
  }
  return total;
}

// After count: the bin that holds the k-th of those inside.
DeepRow::Band DeepRow::bin_with(Band band, int64_t k) const {
  int64_t* bins = worker(0).bins;
  for (int offset = 0; offset < workers_; ++offset) {
    const Worker other = worker(offset);
    bin_kept(other, band);
    if (offset > 0) std::transform(bins, bins + (1 << kBinBits), other.bins, bins, std::plus<>());
  }
  uint64_t bin = 0;
  while ((k -= bins[bin]) > 0) ++bin;
  const auto high = static_cast<int64_t>(static_cast<uint64_t>(band.high) - (bin << band.shift()));
  const uint64_t width = std::min((uint64_t{1} << band.shift()) - 1, distance(high, band.low));
  return {high - static_cast<int64_t>(width), high};
}

// After a count that kept all the scores inside: the k-th of them.
DeepRow::Kth DeepRow::rank_kept(int64_t k) const {
  const Worker own = worker(0);
  int64_t kept = own.counts->kept;
  for (int offset = 1; offset < workers_; ++offset) {
    const Worker other = worker(offset);
    std::memcpy(own.scores + kept * score_size_, other.scores, other.counts->kept * score_size_);
    kept += other.counts->kept;
  }
  Kth kth{kernels_.kth_score(own.scores, kept, k), k};
  for_scores(own.scores, kept, score_size_,
             [&](int64_t score) { kth.tie -= score > kth.score ? 1 : 0; });
  return kth;
}

DeepRow::Kth DeepRow::find(int64_t k) const {
  // The answer lies within `bounds`, which shrink with each pass, even if the row is changing.
  Band bounds = whole_band();
  for (Band band = guess_band(k);; band = bounds) {
    const auto [above, at_high, inside, at_low] = count(band);
    const int64_t place = k - above - at_high;  // among those inside
    if (k <= above) {
      if (band.high == bounds.high) return {band.high, 1};
      bounds.low = band.high + 1;
    } else if (place < 1) {
      return {band.high, k - above};
    } else if (place > inside + at_low) {
      if (band.low == bounds.low) return {band.low, 1};
      bounds.high = band.low - 1;
    } else if (place > inside) {
      return {band.low, place - inside};
    } else if (inside <= kKept) {
      return rank_kept(place);
    } else {
      bounds = bin_with(band, place);
      // The band's ends were counted apart, and are not the answer.
      bounds = {std::max(bounds.low, band.low + 1), std::min(bounds.high, band.high - 1)};
    }
  }
}

uint64_t DeepRow::bits_of(const Kth& kth) const {
  // Any element with the score will do, unless it is a zero, a NaN or a true.
  const uint64_t magnitude = kth.score < 0 ? distance(0, kth.score) : kth.score;
  const bool is_shared = ranking_.key.is_float ? magnitude == 0 || magnitude == ranking_.key.ceiling
                                               : ranking_.dtype == DType::kBool;
  if (!is_shared) return element_with_score(ranking_.key, ranking_.dtype, kth.score);

  const Worker own = worker(0);
  int64_t tie = kth.tie;
  int64_t position = 0;
  for (int64_t step : {kChunk, int64_t{64}, int64_t{1}}) {
    for (; position + step < line_.extent; position += step) {
      const int64_t ties =
          sift(own, position, {step, line_.stride}, {kth.score, kth.score}, own.scores).at_high;
      if (ties >= tie) break;
      tie -= ties;
    }
  }
  return load_bits(first_ + position * line_.stride[0], ranking_.dtype);
}

}  // namespace strida::cpu
