// The staged folds of elements that are held in 64 bits, but for the tallies.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void fold_tiles<Mixed<double>, double>(const Queue&, const Plan&);
template void join_chunks<Mixed<double>>(const Queue&, const Recipe&, int64_t, int64_t, PassBuffers,
                                         const int32_t*);

}  // namespace strida::cuda::staged
