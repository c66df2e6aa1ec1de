// The staged tallies of elements that are held in 64 bits.
#include "cuda/fold/staged/kernels.cuh"

namespace strida::cuda::staged {

template void fold_tiles<Tallied<Tally::kMoments>, double>(const Queue&, const Plan&);
template void fold_tiles<Tallied<Tally::kWeightedMoments>, double>(const Queue&, const Plan&);
template void fold_tiles<Tallied<Tally::kComoments>, double>(const Queue&, const Plan&);
template void join_chunks<Tallied<Tally::kWeightedSum>>(const Queue&, const Recipe&, int64_t,
                                                        int64_t, PassBuffers, const int32_t*);
template void join_chunks<Tallied<Tally::kMoments>>(const Queue&, const Recipe&, int64_t, int64_t,
                                                    PassBuffers, const int32_t*);
template void join_chunks<Tallied<Tally::kWeightedMoments>>(const Queue&, const Recipe&, int64_t,
                                                            int64_t, PassBuffers, const int32_t*);
template void join_chunks<Tallied<Tally::kComoments>>(const Queue&, const Recipe&, int64_t, int64_t,
                                                      PassBuffers, const int32_t*);

}  // namespace strida::cuda::staged
