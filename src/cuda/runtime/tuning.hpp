// The tuned numbers of lists of tensors. Each names the measurement that set it, on an H200, or
// says "Reasoned".
#pragma once

#include <cstddef>

namespace strida::cuda::tuning {

// Reasoned: about the size of any other kernel's argument, with room for one layer's tensors. With
// a table of 32 KB, flatten of 4 small tensors took 2.8 us on an H200 for a kernel of 1.5 us.
inline constexpr size_t kBatchShortTableBytes = 2048;
// Reasoned: a table that holds fewer entries is seldom enough, and not worth a second kernel.
inline constexpr int kBatchLeastShortTableEntries = 32;

}  // namespace strida::cuda::tuning
