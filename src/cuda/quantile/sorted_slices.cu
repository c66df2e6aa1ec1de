// Very many quantiles of slices that do not fit shared memory: each is sorted as pairs of a key and
// a place.
//
// A place holds the element's position above the bit that tells the zeros apart, so the two zeros
// can share a key and keep their order. The places of absent elements come after all others.
#include "cuda/quantile/slices.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"
#include "cuda/sort/ranks.cuh"
#include "cuda/sort/search.cuh"

namespace strida::cuda {
namespace {

// That of a NaN or an absent element.
uint64_t highest_key(DType type) { return size_of(type) == 8 ? UINT64_MAX : UINT32_MAX; }

// The slices from `first` on. A block takes a part of one, or of its results.
struct SortedBatch {
  static constexpr int kThreads = tuning::kQuantileSortedThreads;
  static constexpr int kPartLength = kThreads * tuning::kQuantileLoads;

  QuantileSlices slices;
  QuantileKey key;
  uint64_t highest;
  PairLists pairs;
  int64_t first;
  int64_t count;
  Divisor<uint64_t> parts;  // of each slice

  STRIDA_HD int64_t blocks() const { return count * static_cast<int64_t>(parts.value()); }
  STRIDA_DEVICE int64_t first_absent_place() const { return 2 * slices.length; }

  // Calls visit(slice, begin, end) for this thread's start in each of this block's parts.
  template <class Visit>
  STRIDA_DEVICE void for_parts(int64_t items, Visit visit) const {
    for (int64_t block = block_id(); block < blocks(); block += block_count()) {
      uint64_t slice = block;
      const auto begin = static_cast<int64_t>(parts.peel(slice)) * kPartLength;
      visit(static_cast<int64_t>(slice), begin + thread_id(), smaller(begin + kPartLength, items));
    }
  }
};

template <class Raw>
struct ListQuantileKeys : SortedBatch {
  STRIDA_DEVICE void operator()() const {
    const bool has_floats = is_float(key.type);
    for_parts(slices.length, [&](int64_t slice, int64_t begin, int64_t end) {
      slices.for_each<Raw>(
          slices.start(first + slice), begin, end, kThreads,
          [&](int64_t position, Raw raw, bool is_allowed) {
            const uint64_t own = key.encode<Rank<Raw>>(raw, 0);
            const int zero_bit = has_floats && own == key.zero + 1 ? 1 : 0;
            const bool is_absent = !is_allowed || (has_floats && slices.skipna && own == highest);
            pairs.put(slice * slices.length + position, is_absent ? highest : own - zero_bit,
                      2 * position + (is_absent ? first_absent_place() : zero_bit));
          });
    });
  }
};

struct WriteSortedQuantiles : SortedBatch {
  // 0 if the slice that starts here has no quantile.
  STRIDA_DEVICE int64_t present_from(int64_t start) const {
    const auto present = partition_point<int64_t>(0, slices.length, [&](int64_t rank) {
      return pairs.place(start + rank) < first_absent_place();
    });
    const bool has_nan =
        is_float(key.type) && present > 0 && pairs.key(start + present - 1) == highest;
    return has_nan ? 0 : present;
  }

  STRIDA_DEVICE uint64_t key_at(int64_t at) const { return pairs.key(at) + (pairs.place(at) & 1); }

  STRIDA_DEVICE void operator()() const {
    for_parts(slices.q.size(), [&](int64_t slice, int64_t index, int64_t end) {
      const int64_t start = slice * slices.length;
      const int64_t present = present_from(start);
      STRIDA_NO_UNROLL
      for (; index < end; index += kThreads) {
        const auto ends_of = [&](const Ranks& ranks) {
          return Pack<uint64_t, 2>{{key_at(start + ranks.lower), key_at(start + ranks.upper())}};
        };
        slices.write(first + slice, index, slices.quantile(key, index, present, ends_of));
      }
    });
  }
};

}  // namespace

bool SortedSlices::suits(const QuantileProblem& problem) {
  return problem.q_count > capacity(tuning::kQuantileMostSearched, 256);
}

SortedSlices::SortedSlices(Arena& arena, const QuantileProblem& problem)
    : slices_at_once_(std::clamp<int64_t>(
          capacity<int64_t>(tuning::kQuantileSortedElements, 5000) / problem.length, 1,
          problem.slices.count())),
      pairs_(arena, slices_at_once_, problem.length, highest_key(problem.input),
             4 * problem.length - 1) {}

void SortedSlices::run(const Queue& queue, const QuantileProblem& problem,
                       const QuantileList& q) const {
  const QuantileSlices slices(problem, q, QuantileSlices::Order::kByPosition);
  for (int64_t first = 0; first < slices.count; first += slices_at_once_) {
    const int64_t count = smaller(slices_at_once_, slices.count - first);
    const auto batch = [&](const PairLists& pairs, int64_t items) {
      return SortedBatch{slices,
                         QuantileKey::of(problem.input, 1),
                         highest_key(problem.input),
                         pairs,
                         first,
                         count,
                         Divisor<uint64_t>(ceil_div(items, SortedBatch::kPartLength))};
    };
    with_bits(problem.input, [&]<class Raw>(Raw) {
      const ListQuantileKeys<Raw> list = {batch(pairs_, slices.length)};
      launch(queue, list, list.blocks());
    });
    const WriteSortedQuantiles write = {batch(pairs_.sorted(queue, count), q.size())};
    launch(queue, write, write.blocks());
  }
}

}  // namespace strida::cuda
