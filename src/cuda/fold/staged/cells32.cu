// The staged folds of elements that are held in 32 bits.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void run_plan<Mixed<float>, float>(const Queue&, const Recipe&, Plan, PassBuffers);
template void run_plan<Tallied<Tally::kMoments>, float>(const Queue&, const Recipe&, Plan,
                                                        PassBuffers);

}  // namespace strida::cuda::staged
