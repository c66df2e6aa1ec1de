// moving_quantile. A thread sorts a short window in its registers.
//
// For a longer one, the series are cut into pieces that overlap by a window, and each is sorted. A
// block then builds the wavelet matrix of a piece's ranks: level by level from the highest bit, it
// notes that bit of each rank, and moves the ranks without it to the front, keeping their order. A
// window stays one run on every level, so a thread finds any of its ranks with two counts on each.
#include <algorithm>
#include <bit>

#include "cuda/moving/items.cuh"
#include "cuda/moving/windows.cuh"
#include "cuda/runtime/collectives.cuh"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/numbers.cuh"

namespace strida::cuda {
namespace {

using enum WindowProblem::Tensor;
using LevelWord = MovingQuantiles::LevelWord;

// That of a NaN or an absent element. An integer may have it too.
uint64_t highest_key(DType type) { return size_of(type) == 8 ? UINT64_MAX : UINT32_MAX; }

bool is_short(const Windows& windows) {
  return std::min(windows.window(), windows.length) <= tuning::kMostSortedByThread;
}

struct QuantileRule {
  // select(rank) gives the window's element of that rank.
  template <class Select>
  STRIDA_DEVICE void write(int64_t offset, int64_t present, Select select) const {
    double value = NAN;
    if (present >= least) {
      const Ranks ranks = Ranks::of(method, q, present);
      value = select(ranks.lower);
      if (ranks.fraction != 0) value = interpolated(value, select(ranks.upper()), ranks.fraction);
    }
    store_real(out + offset, value, result);
  }

  QuantileMethod method;
  double q;
  int64_t least;
  std::byte* out;
  DType result;
};

struct WriteShortQuantiles : WindowItems {
  static constexpr int kMost = tuning::kMostSortedByThread;

  Windows windows;
  Indexer<2> offsets;
  Offsets<2> step;
  const std::byte* x;
  DType type;
  QuantileRule rule;

  STRIDA_DEVICE void operator()() const {
    for_each([&](int64_t series, int64_t position) {
      const Offsets<2> start = offsets(series);
      double sorted[kMost];
      STRIDA_UNROLL
      for (double& slot : sorted) slot = HUGE_VAL;
      int present = 0;
      const int64_t end = smaller(windows.tail_of(position) + 1, windows.length);
      STRIDA_NO_UNROLL
      for (int64_t at = position - smaller(windows.before, position); at < end; ++at) {
        double value = load_double(x + start[kX] + at * step[kX], type) + 0.0;
        if (is_nan(value)) continue;
        ++present;
        STRIDA_UNROLL
        for (double& slot : sorted) {
          const double own = slot;
          slot = own < value ? own : value;
          value = own < value ? value : own;
        }
      }
      rule.write(start[kOut] + position * step[kOut], present, [&](int64_t rank) {
        double value = sorted[0];
        STRIDA_UNROLL
        for (int i = 1; i < kMost; ++i) value = i <= rank ? sorted[i] : value;
        return value;
      });
    });
  }
};

// The pieces from `first` on. Each has the same length, and starts with its first result's window
// unless that would reach beyond an end of the series.
struct Pieces {
  static constexpr int kThreads = tuning::kPieceThreads;

  struct Piece {
    Offsets<2> series;
    int64_t first_result;
    int64_t start;
  };

  STRIDA_DEVICE Piece operator[](int64_t number) const {
    uint64_t series = first + number;
    const auto first_result = static_cast<int64_t>(per_series.peel(series)) * results;
    const int64_t start = smaller(windows.head_of(first_result), windows.length - length);
    return {offsets(series), first_result, start < 0 ? 0 : start};
  }

  // Calls visit(piece's number, item) for `items` of each piece.
  template <class Visit>
  STRIDA_DEVICE void for_each(const Divisor<uint64_t>& items, Visit visit) const {
    STRIDA_NO_UNROLL
    for (int64_t at = block_id() * kThreads + thread_id();
         at < count * static_cast<int64_t>(items.value()); at += block_count() * kThreads) {
      uint64_t number = at;
      const auto item = static_cast<int64_t>(items.peel(number));
      visit(static_cast<int64_t>(number), item);
    }
  }

  // The last level, above the bits of the ranks, marks the NaNs.
  STRIDA_DEVICE LevelWord* level(int64_t number, int bit) const {
    return levels + (number * (rank_bits + 1) + bit) * (length / kWarpSize + 1);
  }

  // How many of the ranks, which are all numbers below the length, lack this bit.
  STRIDA_DEVICE int64_t without(int bit) const {
    return (length >> (bit + 1) << bit) +
           smaller(length & ((int64_t{2} << bit) - 1), int64_t{1} << bit);
  }

  Windows windows;
  Indexer<2> offsets;
  Offsets<2> step;
  Divisor<uint64_t> per_series;
  int64_t results;
  int64_t length;
  int64_t first;
  int64_t count;
  QuantileKey key;
  uint64_t highest;
  PairLists pairs;
  int rank_bits;
  LevelWord* levels;
};

template <class Raw>
struct ListPieceKeys : Pieces {
  using Key = std::conditional_t<sizeof(Raw) == 8, uint64_t, uint32_t>;

  const std::byte* x;
  Divisor<uint64_t> elements;

  STRIDA_DEVICE void operator()() const {
    for_each(elements, [&](int64_t number, int64_t place) {
      const Piece piece = (*this)[number];
      const auto raw = load_input<Raw>(x + piece.series[kX] + (piece.start + place) * step[kX]);
      pairs.put(number * length + place, key.encode<Key>(raw, 0), place);
    });
  }
};

// A thread takes the ranks of one word at a time.
struct BuildLevels : Pieces {
  using Shared = BlockSums<uint32_t>;

  int64_t* ranks;  // twice the length for each piece

  int threads() const {
    return static_cast<int>(smaller(round_up(length / kWarpSize + 1, kWarpSize), kThreads));
  }

  STRIDA_DEVICE void operator()() const {
    for (int64_t number = block_id(); number < count; number += block_count()) {
      int64_t* from = ranks + 2 * number * length;
      int64_t* to = from + length;
      // The top bit is that of the last level.
      for (int64_t rank = thread_id(); rank < length; rank += thread_count()) {
        const bool is_nan = is_float(key.type) && pairs.key(number * length + rank) == highest;
        from[pairs.place(number * length + rank)] = rank | int64_t{is_nan} << rank_bits;
      }
      STRIDA_NO_UNROLL
      for (int bit = rank_bits; bit >= 0; --bit) {
        int64_t before = 0;
        STRIDA_NO_UNROLL
        for (int64_t word = thread_id(); word - thread_id() <= length / kWarpSize;
             word += thread_count()) {
          sync_block();
          const int64_t start = word * kWarpSize;
          const int64_t end = smaller(start + kWarpSize, length);
          uint32_t bits = 0;
          for (int64_t at = start; at < end; ++at)
            bits |= static_cast<uint32_t>(from[at] >> bit & 1) << (at - start);
          const auto sums = shared_memory<Shared>()->of(popcount(bits));
          int64_t set = before + sums.before;
          before += sums.all;
          if (start <= length) level(number, bit)[word] = {set, bits};
          for (int64_t at = start; at < end && bit < rank_bits; ++at, bits >>= 1)
            to[(bits & 1) != 0 ? without(bit) + set++ : at - set] = from[at];
        }
        if (bit == rank_bits) continue;
        int64_t* spare = from;
        from = to;
        to = spare;
      }
    }
  }
};

struct WriteMovingQuantiles : Pieces {
  Divisor<uint64_t> results_of_piece;
  QuantileRule rule;

  STRIDA_DEVICE int64_t set_before(int64_t number, int bit, int64_t at) const {
    const auto word = load_input<LevelWord>(level(number, bit) + at / kWarpSize);
    return word.before + popcount(word.bits & ((1U << at % kWarpSize) - 1));
  }

  // The element of a window that has `below` others under it.
  STRIDA_DEVICE double select(int64_t number, int64_t begin, int64_t end, int64_t below) const {
    int64_t rank = 0;
    STRIDA_NO_UNROLL
    for (int bit = rank_bits - 1; bit >= 0; --bit) {
      const int64_t at_begin = set_before(number, bit, begin);
      const int64_t at_end = set_before(number, bit, end);
      const int64_t clear = (end - begin) - (at_end - at_begin);
      const bool is_set = below >= clear;
      begin = is_set ? without(bit) + at_begin : begin - at_begin;
      end = is_set ? without(bit) + at_end : end - at_end;
      below -= is_set ? clear : 0;
      rank |= int64_t{is_set} << bit;
    }
    const uint64_t bits = key.decode(pairs.key(number * length + rank));
    return load_double(&bits, key.type) + 0.0;
  }

  STRIDA_DEVICE void operator()() const {
    for_each(results_of_piece, [&](int64_t number, int64_t item) {
      const Piece piece = (*this)[number];
      const int64_t position = piece.first_result + item;
      if (position >= windows.length) return;
      const int64_t head = windows.head_of(position);
      const int64_t begin = (head < 0 ? 0 : head) - piece.start;
      const int64_t end = smaller(windows.tail_of(position) + 1, windows.length) - piece.start;
      const int64_t present = (end - set_before(number, rank_bits, end)) -
                              (begin - set_before(number, rank_bits, begin));
      rule.write(piece.series[kOut] + position * step[kOut], present,
                 [&](int64_t rank) { return select(number, begin, end, rank); });
    });
  }
};

}  // namespace

MovingQuantiles::MovingQuantiles(Arena& arena, const MovingQuantileProblem& problem) {
  const Windows& windows = problem.windows;
  if (is_short(windows)) return;
  length_ =
      std::min(std::max(capacity<int64_t>(tuning::kLeastPieceLength, 100), 2 * windows.window()),
               windows.length);
  results_ = length_ == windows.length ? length_ : length_ - windows.window() + 1;
  pieces_at_once_ =
      std::clamp<int64_t>(capacity<int64_t>(tuning::kPieceElementsAtOnce, 5000) / length_, 1,
                          problem.series.count() * ceil_div(windows.length, results_));
  rank_bits_ = static_cast<int>(std::bit_width<uint64_t>(length_ - 1));
  pairs_ = {arena, pieces_at_once_, length_, highest_key(problem.input), length_ - 1};
  ranks_ = arena.take<int64_t>(pieces_at_once_, 2 * length_);
  levels_ = arena.take<LevelWord>(pieces_at_once_, (rank_bits_ + 1) * (length_ / kWarpSize + 1));
}

void MovingQuantiles::run(const Queue& queue, const MovingQuantileProblem& problem) const {
  const QuantileRule rule{problem.method, problem.q, problem.least, problem.out,
                          problem.result.dtype};
  if (is_short(problem.windows)) {
    return launch_items(queue, WriteShortQuantiles{{problem, problem.windows.length, nullptr},
                                                   problem.windows,
                                                   Indexer<2>(problem.series),
                                                   problem.step,
                                                   problem.x,
                                                   problem.input,
                                                   rule});
  }
  const int64_t per_series = ceil_div(problem.windows.length, results_);
  const int64_t total = problem.series.count() * per_series;
  for (int64_t first = 0; first < total; first += pieces_at_once_) {
    Pieces pieces{problem.windows,
                  Indexer<2>(problem.series),
                  problem.step,
                  Divisor<uint64_t>(per_series),
                  results_,
                  length_,
                  first,
                  std::min(pieces_at_once_, total - first),
                  QuantileKey::of(problem.input, 1),
                  highest_key(problem.input),
                  pairs_,
                  rank_bits_,
                  levels_};
    const auto blocks = [&](int64_t items) {
      return ceil_div(pieces.count * items, Pieces::kThreads);
    };
    with_bits(problem.input, [&]<class Raw>(Raw) {
      launch(queue, ListPieceKeys<Raw>{pieces, problem.x, Divisor<uint64_t>(length_)},
             blocks(length_));
    });
    pieces.pairs = pairs_.sorted(queue, pieces.count);
    launch(queue, BuildLevels{pieces, ranks_}, pieces.count);
    launch(queue, WriteMovingQuantiles{pieces, Divisor<uint64_t>(results_), rule},
           blocks(results_));
  }
}

}  // namespace strida::cuda
