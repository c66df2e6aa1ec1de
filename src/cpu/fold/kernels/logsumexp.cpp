// logsumexp, whose arithmetic is in core/folds/logsumexp-inl.hpp.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels/logsumexp.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/fold/kernels/states-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

const TwoPassKernels& find_kernels(DType accumulator) {
  return accumulator == DType::kFloat32 ? kTwoPassKernels<LogSumExp, float, Fold::kMax>
                                        : kTwoPassKernels<LogSumExp, double, Fold::kMax>;
}

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const TwoPassKernels& logsumexp_kernels(DType accumulator) {
  return STRIDA_FOR_ISA(find_kernels)(accumulator);
}

}  // namespace strida::cpu
#endif
