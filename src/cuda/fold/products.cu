// Products of floats, which carry their exponent apart: see core/folds/product-inl.hpp.
#include "core/folds/folds.hpp"
#include "cuda/fold/elements.cuh"
#include "cuda/fold/passes.cuh"

namespace strida::cuda {
namespace {

template <class Real>
struct ProductJoiner : Product<Real> {
  DType result;

  STRIDA_DEVICE void write(std::byte* out, typename Product<Real>::State state) const {
    store_float(out, Product<Real>::finish(state), result);
  }
};

template <class Elements, class Real>
struct Factors : ProductJoiner<Real> {
  using Joiner = ProductJoiner<Real>;
  using Raw = typename Elements::Raw;
  using Term = typename Joiner::State;
  static constexpr bool kOrdered = true;
  // Products of narrower elements are rare, and get little code.
  static constexpr Kernels kKernels =
      sizeof(Raw) == sizeof(Real) ? Kernels::kAcrossAndAlong : Kernels::kAcross;

  Elements elements;
  Raw padding;

  template <class Items>
  STRIDA_DEVICE Pack<Term, Items::kSize> terms(Items items) const {
    const auto values = elements.template values<Real>(items);
    return make_pack<Items::kSize>([&](int i) { return Joiner::of_element(values[i]); });
  }
  STRIDA_DEVICE static Term add(Term a, Term b) { return Joiner::combine(a, b); }
};

template <class Real, class Elements>
AnyReducer reducer_of(Elements elements, DType result) {
  const auto one = static_cast<typename Elements::Raw>(
      is_float(elements.type) ? round_to_bits(1, elements.type) : 1);
  return AnyReducer::of(Factors<Elements, Real>{{{}, result}, elements, one});
}

}  // namespace

AnyReducer float_product_reducer(FoldTypes types) {
  if (types.accumulator == DType::kFloat64) {
    return with_numbers(types.input,
                        [&](auto numbers) { return reducer_of<double>(numbers, types.result); });
  }
  return with_single_float(types.input,
                           [&](auto floats) { return reducer_of<float>(floats, types.result); });
}

}  // namespace strida::cuda
