#include "cpu/fold/tallies.hpp"

#include <cstring>

#include "core/formulas.hpp"

namespace strida::cpu {

TallyFold::TallyFold(const FoldMethod& method, Arena& arena, int64_t leaves)
    : method_(method), pending_(arena.take(leaves + kCacheLine / 4, TallyKernels::kPendingBytes)) {}

void TallyFold::fold(const Piece& piece, std::byte* states) const {
  const TallyPiece whole{piece.elements, piece.weights,  piece.rows,
                         piece.columns,  method_.absent, piece.is_staged};
  const TallyKernels& kernels = *method_.tally;
  if (piece.across ? kernels.across(whole, pending_, states) : kernels.along(whole, states))
    shrink_wide_leaves(piece, states);
}

// Step 3 of core/folds/moments-inl.hpp. The elements are float64, and a NaN keeps its mark.
void TallyFold::shrink_wide_leaves(const Piece& piece, std::byte* states) const {
  using State = Moments<double>::State;
  constexpr double kShrink = Moments<double>::kShrink;
  const Axis<1> leaves = piece.leaves(sizeof(double));
  const auto [length, step] = piece.leaf(sizeof(double));
  for (int64_t leaf = 0; leaf < leaves.extent; ++leaf) {
    State& state = reinterpret_cast<State*>(states)[leaf];
    if (state.scale != 0) continue;
    const std::byte* first = piece.elements.first + leaf * leaves.stride[0];
    double shrunk[kLeafLength];
    for (int64_t i = 0; i < length; ++i) shrunk[i] = load<double>(first + i * step[0]) * kShrink;
    State vector_of_states[kCacheLine / sizeof(double)];
    method_.tally->along(
        {{reinterpret_cast<std::byte*>(shrunk)}, {}, 1, length, method_.absent, true, kShrink},
        reinterpret_cast<std::byte*>(vector_of_states));
    state = vector_of_states[0];
  }
}

}  // namespace strida::cpu
