// The reducers of sums, and the totals of nothing.
#include "cuda/fold/totals.cuh"

#include "cuda/fold/passes.cuh"
#include "cuda/fold/second_try.cuh"

namespace strida::cuda {
namespace {

// With kMends it is a sum or mean that may overflow, and gives its own results a second try.
template <class Elements, class Accumulator, bool kMends = false>
struct Total : TotalJoiner<Accumulator> {
  using Joiner = TotalJoiner<Accumulator>;
  using Raw = typename Elements::Raw;
  using Term = Accumulator;
  static constexpr bool kOrdered = std::is_floating_point_v<Term>;
  static constexpr Kernels kKernels = Elements::kKernels;
  static constexpr bool kMayOverflow =
      kOrdered && (sizeof(Raw) == sizeof(Term) ||
                   (sizeof(Raw) == 2 && sizeof(Term) == 4 && !std::is_same_v<Elements, Float16>));
  static_assert(kMayOverflow || !kMends);

  Elements elements;
  bool squares;
  Raw padding;
  struct Nothing {};
  std::conditional_t<kMends, SecondTry<true>, Nothing> again;

  STRIDA_DEVICE void mend(int64_t first, int64_t end) const requires kMends {
    again.template mend<Tally::kSum, WiderThan<Term>>(first, end);
  }

  template <class Items>
  STRIDA_DEVICE Pack<Term, Items::kSize> terms(Items items) const {
    const auto values = elements.template values<Term>(items);
    if (kMends || !squares) return values;
    return make_pack<Items::kSize>([&](int i) { return values[i] * values[i]; });
  }

  STRIDA_DEVICE static Term add(Term a, Term b) { return a + b; }
  STRIDA_DEVICE static Term neutral() { return Joiner::identity(); }

  STRIDA_DEVICE bool write(std::byte* out, Term total) const {
    return Joiner::template write<kKernels != Kernels::kAll>(out, total);
  }

  STRIDA_DEVICE Term sum_of(Packed<Raw> pack) const {
    if (squares) return add_items(*this, terms(pack));
    // Narrow elements add up in 32 bits.
    using Integer = decltype(elements.integer(0));
    std::make_unsigned_t<Integer> sum = 0;
    STRIDA_UNROLL
    for (int i = 0; i < pack.kSize; ++i) sum += elements.integer(pack[i]);
    return static_cast<Integer>(sum);
  }
};

// Without the problem of a sum or mean, it adds squares.
AnyReducer reducer_of(FoldTypes types, const ReduceProblem* sum) {
  const uint64_t padding = is_float(types.input) ? sign_bit(types.input) : 0;
  const auto make = [&]<class Elements, class Accumulator>(Elements elements, Accumulator) {
    using Plain = Total<Elements, Accumulator>;
    const int64_t mean_of = sum != nullptr && sum->is_mean() ? sum->count : 0;
    const auto pad = static_cast<typename Elements::Raw>(padding);
    if constexpr (Plain::kMayOverflow) {
      if (sum != nullptr && sum->may_need_second_try()) {
        return AnyReducer::of(Total<Elements, Accumulator, true>{
            {types.result, mean_of, std::numeric_limits<Accumulator>::max(),
             doubt_mark(types.result)},
            elements,
            false,
            pad,
            SecondTry<true>(*sum)});
      }
    }
    return AnyReducer::of(Plain{{types.result, mean_of}, elements, sum == nullptr, pad, {}});
  };
  if (types.accumulator == DType::kFloat32)
    return with_single_float(types.input, [&](auto floats) { return make(floats, float{}); });
  if (types.accumulator == DType::kFloat64)
    return with_numbers(types.input, [&](auto numbers) { return make(numbers, double{}); });
  return with_numbers(types.input, [&](auto numbers) { return make(numbers, uint64_t{}); });
}

struct FillResults {
  static constexpr int kThreads = tuning::kFoldThreads;

  Indexer<2> kept;
  int64_t count;
  std::byte* out;
  DType type;
  uint64_t bits;

  STRIDA_DEVICE void operator()() const {
    for (int64_t i = block_id() * kThreads + thread_id(); i < count;
         i += block_count() * kThreads) {
      store_bits(out + kept(i)[1], type, bits);
    }
  }
};

}  // namespace

AnyReducer sum_reducer(FoldTypes types, const ReduceProblem& problem) {
  return reducer_of(types, &problem);
}

AnyReducer sum_of_squares_reducer(FoldTypes types) { return reducer_of(types, nullptr); }

void fill_results(const Queue& queue, std::byte* out, const Axes<2>& kept, DType type,
                  uint64_t bits) {
  launch(queue, FillResults{Indexer<2>(kept), kept.count(), out, type, bits},
         ceil_div(kept.count(), FillResults::kThreads));
}

}  // namespace strida::cuda
