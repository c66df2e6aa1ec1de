// logsumexp, as a reducer of two passes. Its arithmetic is in core/folds/logsumexp-inl.hpp.
#include "core/folds/folds.hpp"
#include "core/ordered_key.hpp"
#include "cuda/fold/elements.cuh"
#include "cuda/fold/passes.cuh"

namespace strida::cuda {
namespace {

template <class Elements, class Real>
struct Largest {
  using Term = Real;

  Elements elements;

  template <class Items>
  STRIDA_DEVICE Pack<Real, Items::kSize> terms(Items items) const {
    return elements.template values<Real>(items);
  }
  STRIDA_DEVICE Real sum_of(Packed<typename Elements::Raw> pack) const {
    return Elements::largest(pack, 0);
  }
  STRIDA_DEVICE static Real add(Real a, Real b) { return larger_or_nan(a, b); }
  STRIDA_DEVICE static Real neutral() { return static_cast<Real>(-HUGE_VAL); }
};

template <class Real>
struct LogSumExpJoiner : LogSumExp<Real> {
  DType result;

  STRIDA_DEVICE void write(std::byte* out, typename LogSumExp<Real>::State state) const {
    store_float(out, LogSumExp<Real>::finish(state), result);
  }
};

template <class Elements, class Real = typename Elements::Real>
struct Exponentials : LogSumExpJoiner<Real> {
  using Joiner = LogSumExpJoiner<Real>;
  using Raw = typename Elements::Raw;
  using Term = Real;
  static constexpr bool kOrdered = true;
  static constexpr Kernels kKernels = Elements::kKernels;

  Largest<Elements, Real> anchor;
  Raw padding;

  template <class Items>
  STRIDA_DEVICE auto terms(Items items, Pack<Real, Items::kSize> largest) const {
    const auto values = anchor.terms(items);
    return make_pack<Items::kSize>([&](int i) { return Joiner::term(values[i], largest[i]); });
  }
  STRIDA_DEVICE static Real add(Real a, Real b) { return a + b; }
  STRIDA_DEVICE static Real neutral() { return 0; }
};

}  // namespace

AnyReducer logsumexp_reducer(FoldTypes types) {
  return with_float(types.input, [&]<class Elements>(Elements floats) {
    const auto lowest = static_cast<typename Elements::Raw>(worst_bits(types.input, true));
    return AnyReducer::of(Exponentials<Elements>{{{}, types.result}, {floats}, lowest});
  });
}

}  // namespace strida::cuda
