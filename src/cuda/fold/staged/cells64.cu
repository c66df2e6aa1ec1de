// The staged folds of elements that are held in 64 bits, but for the tallies.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void run_plan<Mixed<double>, double>(const Queue&, const Recipe&, Plan, PassBuffers);

}  // namespace strida::cuda::staged
