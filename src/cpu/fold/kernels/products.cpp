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

template <class T>
bool all_are_normal(const std::byte* totals, int64_t count) {
  const Full<T> d;
  for (; count > 0; count -= kLanes<Full<T>>, totals += kVectorBytes) {
    const auto total = load_vector(d, totals);
    const auto is_normal = hn::And(
        hn::IsFinite(total), hn::Ge(hn::Abs(total), hn::Set(d, std::numeric_limits<T>::min())));
    if (!hn::AllFalse(d, hn::AndNot(is_normal, hn::FirstN(d, HWY_MIN(count, kLanes<Full<T>>)))))
      return false;
  }
  return true;
}

// Under FlushToZero, a partial product that leaves the range becomes 0 or infinite, and no later
// factor makes it normal again.
template <class T>
constexpr Shortcut kShortcut{kPlain<Multiply<T>>, kTotals<Multiply<T>>, &all_are_normal<T>};

constexpr Shortcut kShortcuts[] = {kShortcut<float>, kShortcut<double>};

const FoldKernels* find_kernels(DType input, DType accumulator) {
  if (accumulator == DType::kUInt64)
    return size_of(input) == 8 ? &kPlain<Multiply<uint64_t>> : nullptr;
  if (input != accumulator) return nullptr;
  return input == DType::kFloat32 ? &kStateFold<Product, float> : &kStateFold<Product, double>;
}

const TotalKernels& find_totals(DType accumulator) {
  if (accumulator == DType::kUInt64) return kTotals<Multiply<uint64_t>>;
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
