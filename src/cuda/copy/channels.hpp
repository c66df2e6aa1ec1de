// Copies between pixels of 2 to 4 interleaved channels and one line for each channel, as between
// the HWC and CHW forms of an image.
#pragma once

#include "cuda/runtime/queue.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cuda {

// Queues the copy if it has that form, is large, converts nothing, has elements of up to 4 bytes,
// and has lines that start and end at multiples of 16 bytes. Otherwise returns false.
bool copy_if_few_channels(const Queue& queue, const CopyProblem& copy);

}  // namespace strida::cuda
