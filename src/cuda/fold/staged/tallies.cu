// The staged tallies of elements that are held in 64 bits.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void run_plan<Tallied<Tally::kMoments>, double>(const Queue&, const Recipe&, Plan,
                                                         PassBuffers);
template void run_plan<Tallied<Tally::kWeightedMoments>, double>(const Queue&, const Recipe&, Plan,
                                                                 PassBuffers);
template void run_plan<Tallied<Tally::kComoments>, double>(const Queue&, const Recipe&, Plan,
                                                           PassBuffers);

}  // namespace strida::cuda::staged
