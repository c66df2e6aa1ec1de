#include "cpu/fold/tallies.hpp"

#include "cpu/fold/second_try.hpp"

namespace strida::cpu {

TallyFold::TallyFold(const FoldMethod& method, Arena& arena, int64_t leaves)
    : method_(method), pending_(arena.take(leaves + kCacheLine / 4, method.tally->pending_bytes)) {}

void TallyFold::fold(const Piece& piece, std::byte* states) const {
  const TallyPiece whole{piece.elements, piece.second,    piece.rows,       piece.columns,
                         method_.absent, piece.is_staged, method_.tolerance};
  const TallyKernels& kernels = *method_.tally;
  if (piece.across ? kernels.across(whole, pending_, states) : kernels.along(whole, states))
    move_anchors(piece, states);
}

// Few leaves start with an outlier, so these are copied and folded one by one.
void TallyFold::move_anchors(const Piece& piece, std::byte* states) const {
  const int64_t size = size_of(method_.input);
  const Axis<1> leaves = piece.leaves(size);
  const auto [length, step] = piece.leaf(size);
  const Plane& second = piece.second;
  const Absent of_second =
      method_.tally_kind == Tally::kComoments ? absent_in_y(method_.absent) : Absent::kNone;
  for (int64_t leaf = 0; leaf < leaves.extent; ++leaf, states += method_.total_size) {
    if (!std::isnan(load<double>(states))) continue;
    Observation elements[kLeafLength];
    for (int64_t i = 0; i < length; ++i) {
      const std::byte* from = piece.elements.first + leaf * leaves.stride[0] + i * step[0];
      const int64_t at = (piece.across ? i : leaf) * second.row_stride +
                         (piece.across ? leaf : i) * second.column_step * 8;
      const double x = size == 4 ? load<float>(from) : load<double>(from);
      const double y = second.first == nullptr ? 1 : load<double>(second.first + at);
      elements[i] = {is_present(x, method_.absent) && is_present(y, of_second), {x, y}, {}};
    }
    fold_leaf(method_.tally_kind, {elements, elements + length}, method_.tolerance, states);
  }
}

}  // namespace strida::cpu
