// The staged folds of elements that are held in 32 bits.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void fold_tiles<Mixed<float>, float>(const Queue&, const Plan&);
template void fold_tiles<Tallied<Tally::kMoments>, float>(const Queue&, const Plan&);
template void join_chunks<Mixed<float>>(const Queue&, const Recipe&, int64_t, int64_t, PassBuffers,
                                        const int32_t*);

}  // namespace strida::cuda::staged
