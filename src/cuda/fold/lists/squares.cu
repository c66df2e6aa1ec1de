#include "cuda/fold/lists/squares.hpp"

#include "cuda/fold/lists/list.cuh"
#include "cuda/fold/passes.cuh"
#include "cuda/fold/totals.cuh"
#include "ops/lists/lists.hpp"

namespace strida::cuda {
namespace {

using SumJoiner = TotalJoiner<double>;

// The most totals that join_totals takes.
int join_fan_in() { return capacity(tuning::kFoldListJoinedTotals * kWarpSize, 4); }

template <int kCount>
STRIDA_DEVICE double join_in_lane(const double* totals, int first, int count) {
  if constexpr (kCount == 1) {
    return first < count ? totals[first] : SumJoiner::identity();
  } else {
    const double left = join_in_lane<kCount / 2>(totals, first, count);
    return left + join_in_lane<kCount / 2>(totals, first + kCount / 2, count);
  }
}

// The whole warp calls this, and the first lane gets the sum.
STRIDA_DEVICE double join_totals(const double* totals, int count) {
  constexpr int kOwn = tuning::kFoldListJoinedTotals;
  return join_lanes(SumJoiner{}, join_in_lane<kOwn>(totals, lane_id() * kOwn, count), kLogWarpSize);
}

// For LeafInRegisters alone.
template <class Floats>
struct Squares {
  using Raw = typename Floats::Raw;
  using Term = double;
  static constexpr Raw padding = 0;

  // An element is squared in its first addition.
  struct SquareOf {
    double root;
  };

  template <class Items>
  STRIDA_DEVICE static auto terms(Items items) {
    const auto values = Floats::template values<double>(items);
    return make_pack<Items::kSize>([&](int i) { return SquareOf{values[i]}; });
  }

  // The square of a narrower float is exact, so fusing it changes no bit.
  STRIDA_DEVICE static double add(SquareOf a, SquareOf b) {
    const double second = b.root * b.root;
    return sizeof(Raw) < 8 ? std::fma(a.root, a.root, second) : a.root * a.root + second;
  }
  STRIDA_DEVICE static double add(double a, double b) { return a + b; }
};

// The reducer of the second round.
template <class Floats>
struct RescaledSquares : SumJoiner {
  using Joiner = SumJoiner;
  using Raw = typename Floats::Raw;
  using Term = double;
  static constexpr Raw padding = 0;
  static constexpr bool kOrdered = true;
  static constexpr Kernels kKernels = Kernels::kAcross;

  const double* factor;
  Floats floats;

  static RescaledSquares of(const double* factor, Floats floats = {}) {
    return {{DType::kFloat64, 0}, factor, floats};
  }

  STRIDA_DEVICE bool is_needed() const { return *factor != 1; }

  template <class Items>
  STRIDA_DEVICE auto terms(Items items) const {
    const auto values = floats.template values<double>(items);
    return make_pack<Items::kSize>([&](int i) {
      const double scaled = values[i] * load_input<double>(factor);
      return scaled * scaled;
    });
  }
  STRIDA_DEVICE static double add(double a, double b) { return a + b; }
};

// Leaves one total for each leaf of a dense tensor.
template <class Reducer>
struct SquareLeaves {
  using Raw = typename Reducer::Raw;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kThreadsPerTile = kWarpSize;
  static constexpr int kBlocksPerSm =
      sizeof(Raw) == 8 ? tuning::kFoldHeavyBlocksPerSm : tuning::kFoldUsualBlocksPerSm;
  struct Entry {
    const std::byte* data;
    int64_t count;
    double* totals;
  };

  Reducer reducer;
  int leaves_per_tile;

  STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const {
    if (is_called_off(reducer)) return;
    const int64_t first_leaf = tile * leaves_per_tile;
    const std::byte* start = entry.data + first_leaf * kLeafLength * sizeof(Raw);
    double* total = entry.totals + first_leaf;
    auto rest = static_cast<int>(
        smaller(entry.count - first_leaf * kLeafLength, leaves_per_tile * kLeafLength));
    // An empty tensor has one leaf too.
    STRIDA_NO_UNROLL
    do {
      const int length = rest < kLeafLength ? rest : kLeafLength;
      const double sum = LeafInRegisters<Reducer>(reducer, kLogWarpSize, start, length).state();
      if (lane_id() == 0) *total = sum;
      ++total;
      start += length * sizeof(Raw);
      rest -= length;
    } while (rest > 0);
  }
};

struct JoinTotals {
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kThreadsPerTile = kWarpSize;
  struct Entry {
    const double* from;
    int64_t count;
    double* to;
  };

  int fan_in;

  STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const {
    const int64_t first = tile * fan_in;
    const auto count = static_cast<int>(smaller(entry.count - first, fan_in));
    const double total = join_totals(entry.from + first, count);
    if (lane_id() == 0) entry.to[tile] = total;
  }
};

struct WriteRoot {
  static constexpr int kThreads = kWarpSize;

  const double* totals;
  int count;
  bool is_second_round;
  double* factor;  // the first round leaves it for the second
  std::byte* out;
  DType result;

  STRIDA_DEVICE void operator()() const {
    const double total = join_totals(totals, count);
    if (lane_id() != 0) return;
    const double applied = is_second_round ? *factor : 1.0;
    if (is_second_round && applied == 1) return;
    *factor = norm_rescale(total);
    store_bits(out, result, finish_norm(total, applied, result));
  }
};

// The nodes at one level of a dense tensor's tree. Level 0 has the leaves.
int64_t nodes(const Elements& elements, int level) {
  int64_t count = std::max<int64_t>(leaves_in_line(elements.count), 1);
  for (; level > 0 && count > 1; --level) count = ceil_div(count, join_fan_in());
  return count;
}

// The root goes straight to the tensor's total.
int64_t stored_nodes(const Elements& elements, int level) {
  const int64_t count = nodes(elements, level);
  return count == 1 ? 0 : count;
}

Slices whole_tensor(const Elements& elements, double* total) {
  return {elements.data,
          reinterpret_cast<std::byte*>(total),
          {1, {{1, {}}}},
          without_positions(elements.axes)};
}

AnyReducer first_reducer(DType type) {
  return sum_of_squares_reducer({type, DType::kFloat64, DType::kFloat64});
}

AnyReducer second_reducer(DType type, const double* factor) {
  if (size_of(type) == 1) return AnyReducer::of(RescaledSquares<Float8>::of(factor, {type}));
  return with_float(type, [&]<class Floats>(Floats) {
    return AnyReducer::of(RescaledSquares<Floats>::of(factor));
  });
}

}  // namespace

ListSquares::ListSquares(const TensorList& tensors, const Queue& queue, bool may_rescale)
    : tensors_(tensors), reader_(tensors), queue_(queue) {
  for (int64_t item = 0; item < tensors_.size(); ++item) {
    const Elements elements = reader_.elements(item);
    if (is_dense(elements)) {
      for (int level = 0; level < 2; ++level) level_sizes_[level] += stored_nodes(elements, level);
      while (stored_nodes(elements, joins_) != 0) ++joins_;
      continue;
    }
    has_strided_ = true;
    const Slices whole = whole_tensor(elements, nullptr);
    pass_sizes_.include(first_reducer(elements.dtype).buffer_sizes(whole, queue.limits));
    if (!may_rescale) continue;
    pass_sizes_.include(second_reducer(elements.dtype, nullptr).buffer_sizes(whole, queue.limits));
  }
  level_sizes_[0] = std::max(level_sizes_[0], ceil_div(tensors_.size(), join_fan_in()));
}

void ListSquares::slice(Arena& arena) {
  factor_ = arena.take<double>(1);
  totals_ = arena.take<double>(tensors_.size());
  for (int i = 0; i < 2; ++i) levels_[i] = arena.take<double>(level_sizes_[i]);
  pass_buffers_.slice(arena, pass_sizes_);
}

// Calls visit(elements, where this level's nodes go) for each dense tensor.
template <class Visit>
void ListSquares::for_each_dense(int level, Visit visit) const {
  double* next = levels_[level % 2];
  for (int64_t item = 0; item < tensors_.size(); ++item) {
    const Elements elements = reader_.elements(item);
    if (!is_dense(elements)) continue;
    const int64_t count = stored_nodes(elements, level);
    visit(elements, count == 0 ? totals_ + item : next);
    next += count;
  }
}

template <class Reducer>
void ListSquares::fold_leaves(const Reducer& reducer, DType type) const {
  const int leaves_per_tile = turns_per_tile(tensors_.total_count() / kLeafLength, queue_.limits);
  Batch<SquareLeaves<Reducer>> batch(queue_, {reducer, leaves_per_tile});
  for_each_dense(0, [&](const Elements& elements, double* to) {
    if (elements.dtype != type) return;
    batch.add({elements.data, elements.count, to}, ceil_div(nodes(elements, 0), leaves_per_tile));
  });
  batch.flush();
}

void ListSquares::join_level(int level) const {
  Batch<JoinTotals> batch(queue_, {join_fan_in()});
  const double* from = levels_[(level - 1) % 2];
  for_each_dense(level, [&](const Elements& elements, double* to) {
    const int64_t count = stored_nodes(elements, level - 1);
    if (count != 0) batch.add({from, count, to}, nodes(elements, level));
    from += count;
  });
  batch.flush();
}

void ListSquares::reduce_strided(const double* factor) const {
  for (int64_t item = 0; item < tensors_.size(); ++item) {
    const Elements elements = reader_.elements(item);
    if (is_dense(elements)) continue;
    const AnyReducer reducer =
        factor == nullptr ? first_reducer(elements.dtype) : second_reducer(elements.dtype, factor);
    reducer.run(queue_, whole_tensor(elements, totals_ + item), pass_buffers_);
  }
}

void ListSquares::join_tensors(bool is_second_round, std::byte* out, DType result) const {
  const int fan_in = join_fan_in();
  double* from = totals_;
  double* to = levels_[0];
  int64_t count = tensors_.size();
  for (; count > fan_in; count = ceil_div(count, fan_in), std::swap(from, to)) {
    Batch<JoinTotals> batch(queue_, {fan_in});
    batch.add({from, count, to}, ceil_div(count, fan_in));
    batch.flush();
  }
  launch(queue_, WriteRoot{from, static_cast<int>(count), is_second_round, factor_, out, result},
         1);
}

void ListSquares::run(const double* factor, std::byte* out, DType result) const {
  for (const TypeFacts& facts : kTypes) {
    if (!tensors_.has(facts.type)) continue;
    with_float(facts.type, [&]<class Floats>(Floats) {
      if (factor == nullptr) return fold_leaves(Squares<Floats>{}, facts.type);
      fold_leaves(RescaledSquares<Floats>::of(factor), facts.type);
    });
  }
  for (int level = 1; level <= joins_; ++level) join_level(level);
  if (has_strided_) reduce_strided(factor);
  join_tensors(factor != nullptr, out, result);
}

void ListSquares::write_root(std::byte* out, DType result) const { run(nullptr, out, result); }

void ListSquares::write_rescaled_root(std::byte* out, DType result) const {
  run(factor_, out, result);
}

}  // namespace strida::cuda
