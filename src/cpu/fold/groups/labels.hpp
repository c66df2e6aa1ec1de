// Reads and checks labels of any type and stride.
#pragma once

#include "ops/labels.hpp"

namespace strida::cpu {

// As int64: where they lie, or else in `buffer`. A uint64 keeps its bits.
const int64_t* read_labels(const Labels& labels, int64_t first, int64_t count, int64_t* buffer);

// Of some that have been read.
bool any_is_bad(const Labels& labels, const int64_t* read, int64_t count);

// Fails at the first bad label, if there is one.
void require_good_labels(const Labels& labels);

// After an engine has met one.
[[noreturn]] void fail_bad_labels(const Labels& labels);

}  // namespace strida::cpu
