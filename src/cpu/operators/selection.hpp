// The choice of an engine that topk shares with argmin and argmax.
#pragma once

#include "cpu/topk/task.hpp"

namespace strida::cpu {

// For a task with any filter. With skipna, it must rank NaN last.
void select_present(const SelectTask& task, const Filters& filters, Call& call);

}  // namespace strida::cpu
