// The second try of group_reduce.
#pragma once

#include <span>

#include "cpu/fold/groups/tables.hpp"

namespace strida::cpu {

// Replaces each doubt_mark among the tile's results. With more scratch memory it reads the labels
// less often, and it needs 128 bytes.
void try_marked_groups_again(const GroupReduceProblem& problem, const GroupTile& tile,
                             std::span<std::byte> scratch);

}  // namespace strida::cpu
