// Products. Those of floats carry their exponent apart: see core/folds/product-inl.hpp.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/products.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/fold/kernels/states-inl.hpp"
#include "cpu/fold/kernels/tables-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// A plain product, in which one that comes near the subnormal numbers turns into NaN. An overflow
// lasts too, so a finite total is one whose partial products all stayed in range.
template <class Number>
struct WatchedMultiply {
  using T = Number;
  using V = hn::Vec<Full<T>>;
  static constexpr bool kOrdered = true;
  static HWY_INLINE V combine(V a, V b) {
    const Full<T> d;
    const V product = hn::Mul(a, b);
    const auto is_tiny = hn::Le(hn::Abs(product), hn::Set(d, std::numeric_limits<T>::min()));
    return hn::IfThenElse(is_tiny, hn::NaN(d), product);
  }
  static HWY_INLINE V identity() { return hn::Set(Full<T>(), 1); }
};

constexpr Shortcut kShortcuts[] = {
    {kPlain<WatchedMultiply<float>>, kTotals<WatchedMultiply<float>>},
    {kPlain<WatchedMultiply<double>>, kTotals<WatchedMultiply<double>>}};

const FoldKernels* find_kernels(DType input, DType accumulator) {
  if (accumulator == DType::kUInt64) return size_of(input) == 8 ? &kPlain<Multiply> : nullptr;
  if (input != accumulator) return nullptr;
  return input == DType::kFloat32 ? &kStateFold<Product, float> : &kStateFold<Product, double>;
}

const TotalKernels& find_totals(DType accumulator) {
  if (accumulator == DType::kUInt64) return kTotals<Multiply>;
  return accumulator == DType::kFloat32 ? kStateTotals<Product, float>
                                        : kStateTotals<Product, double>;
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const FoldKernels* product_kernels(DType input, DType accumulator) {
  return STRIDA_FOR_ISA(find_kernels)(input, accumulator);
}

const Shortcut& product_shortcut(DType accumulator) {
  return STRIDA_FOR_ISA(kShortcuts)[accumulator == DType::kFloat64 ? 1 : 0];
}

const TotalKernels& product_totals(DType accumulator) {
  return STRIDA_FOR_ISA(find_totals)(accumulator);
}

}  // namespace strida::cpu
#endif
