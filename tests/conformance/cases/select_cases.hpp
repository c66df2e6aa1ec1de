// The cases of selections that leave elements out, and of topk_update.
#pragma once

#include "conformance/harness/case.hpp"
#include "conformance/oracle/topk_update.hpp"

namespace conformance {

// With at least one of `where`, `bitmask` and `skipna`.
Case any_filtered_topk(Tensor x, int64_t k, int32_t axis);

// The slots get a random layout, which is dense half of the time.
Case topk_update(const oracle::Selected& best, Tensor x, const TopkUpdateOptions& options = {});

// Draws the options and the slots: empty, left by an earlier call, or in disorder.
Case any_topk_update(Tensor x, int64_t k);

}  // namespace conformance
