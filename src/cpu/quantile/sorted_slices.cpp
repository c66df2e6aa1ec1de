#include "cpu/quantile/sorted_slices.hpp"

#include <cstring>

#include "cpu/sort/kernels/keys.hpp"

namespace strida::cpu {

using namespace tuning::quantile;

bool SortedSlices::suits(const QuantileProblem& problem, int workers) {
  const int64_t key_size = quantile_kernels(problem.input, false).key_size;
  const int64_t sharing = std::max<int64_t>(workers / problem.slices.count(), 1);
  // Of the keys, for each of the workers that would share a search.
  const int64_t bytes = std::min(problem.length / sharing, INT64_MAX / 8) * key_size;
  const bool is_faster = problem.q_count >= kSortedQuantilesPerWorker * sharing;
  return problem.q_count >= kLeastSortedQuantiles &&
         (bytes - (is_faster ? 2 * kPoolBytes : 0)) / kSortedBytesPerQuantile <= problem.q_count;
}

SortedSlices::SortedSlices(const QuantileProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      kernels_(quantile_kernels(problem.input, false)),
      encoding_{QuantileKey::of(problem.input, 1), problem.skipna},
      at_once_(std::min<int64_t>(problem.slices.count(), team.workers())),
      pitch_(round_up(problem.length * kernels_.key_size + kSlack, Arena::kAlignment)) {}

SortedSlices::Worker::Worker(Arena& arena, const SortedSlices& engine)
    : staging(arena, engine.problem_, 1, kLoneChunk),
      zeros(arena.take(kLoneChunk * engine.kernels_.key_size + kSlack)) {}

// Returns how many elements are present, or a negative number for a NaN that is not skipped.
int64_t SortedSlices::sort(const Offsets<3>& slice, std::byte* keys, const Worker& own) const {
  const SliceReader reader(problem_, SliceReader::Order::kByAddress);
  int64_t present = 0;
  for (int64_t first = 0; first < problem_.length; first += kLoneChunk) {
    const int64_t count = std::min(kLoneChunk, problem_.length - first);
    const int64_t more =
        kernels_.encode_along(encoding_, reader.along({slice, {1, {}}}, first, count, own.staging),
                              count, keys + first * kernels_.key_size);
    if (more < 0) return more;
    present += more;
  }
  key_kernels(kernels_.key_size).sort(keys, problem_.length);
  if (is_float(problem_.input)) order_zeros(slice, keys, own);
  return present;
}

// If both kinds of zero occur, this writes them in the order of their positions.
void SortedSlices::order_zeros(const Offsets<3>& slice, std::byte* keys, const Worker& own) const {
  const int64_t size = kernels_.key_size;
  const uint64_t zero = encoding_.key.zero;
  const auto count_below = [&](uint64_t bound) {
    return keys_below(keys, size, problem_.length, bound);
  };
  int64_t rank = count_below(zero);
  const int64_t end = count_below(zero + 2);
  if (rank == end || key_at(keys, size, rank) == key_at(keys, size, end - 1)) return;
  for_zeros_in_order(problem_, slice, kLoneChunk, own.staging, own.zeros, [&](int64_t found) {
    const int64_t count = std::min(found, end - rank);  // less only if the slice has changed
    std::memcpy(keys + rank * size, own.zeros, count * size);
    return (rank += count) < end;
  });
}

void SortedSlices::write(const Offsets<3>& slice, const std::byte* keys, int64_t present) const {
  const DType type = problem_.result.dtype;
  std::byte* out = problem_.out + slice[QuantileProblem::kOut];
  for (int64_t index = 0; index < problem_.q_count; ++index) {
    uint64_t bits = no_quantile(type);
    if (present > 0) {
      const Ranks ranks = Ranks::of(problem_.method, problem_.q_at(index), present);
      bits = quantile_between(encoding_.key, key_at(keys, kernels_.key_size, ranks.lower),
                              key_at(keys, kernels_.key_size, ranks.upper()), ranks.fraction, type);
    }
    store_bits(out + index * problem_.q_stride, type, bits);
  }
}

void SortedSlices::run() const {
  team_.for_each(at_once_, [&](int64_t first, int number) {
    Arena arena = team_.worker_arena(number);
    const Worker own(arena, *this);
    std::byte* keys = keys_ + first * pitch_;
    for (int64_t index = first; index < problem_.slices.count(); index += at_once_) {
      const Offsets<3> slice = problem_.slices.offsets(index);
      write(slice, keys, sort(slice, keys, own));
    }
  });
}

}  // namespace strida::cpu
