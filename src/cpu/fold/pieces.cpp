#include "cpu/fold/pieces.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/fold/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::pieces;
using tuning::memory::kStreamLead;

constexpr std::byte kAllowed{1};

int64_t columns_per_piece(int64_t size) { return std::max(kColumnBytes / size, kCacheLine); }

int64_t room_for(int64_t results, int64_t count, int64_t size) {
  const int64_t most = kLeafLength * columns_per_piece(size);
  const int64_t width = std::min(results, most);
  return std::min(most, round_up(std::min(count, most), kCacheLine) *
                            (width * size < kCacheLine ? width : round_up(width, kCacheLine)));
}

int64_t pitch_of(int64_t columns, DType type) {
  return round_up(columns * size_of(type), kCacheLine);
}

// To the same place in a later row. Any address will do for a prefetch.
int64_t lead_of(int64_t row_stride, int64_t row_bytes) {
  return static_cast<int64_t>(row_stride * (kStreamLead / row_bytes + uint64_t{1}));
}

}  // namespace

Place Place::after(int64_t leaves, int64_t length) const {
  Place next = *this;
  if (is_one_result) next.element += leaves * length;
  for (int input = 0; input < Operands::kInputs; ++input) next.start[input] += leaves * step[input];
  return next;
}

PieceLoader::Side::Side(const Operands& operands, Operands::Tensor tensor, const std::byte* data,
                        DType type, DType loaded, std::byte* buffer)
    : is_byte_swapped(operands.is_byte_swapped &&
                      (tensor == Operands::kX || tensor == Operands::kTwin)),
      tensor(tensor),
      data(data),
      type(type),
      loaded(loaded),
      buffer(buffer) {
  for (int axis = 0; axis < operands.reduced.rank; ++axis) {
    Axis<1> next{operands.reduced[axis].extent, {operands.reduced[axis].stride[tensor]}};
    if (walk.rank > 0 && continues(walk.inner().stride[0], next.stride[0], next.extent))
      next.extent *= walk[--walk.rank].extent;
    walk[walk.rank++] = next;
  }
}

void PieceLoader::Side::convert(const Block& block) const {
  (is_byte_swapped ? convert_swapped_block : convert_block)(block, type, loaded);
}

// Copies some of a result's elements, for each of the leaves. `elements` has the stride of the
// copy.
void PieceLoader::Side::gather(const std::byte* from, int64_t element, Axis<1> elements,
                               Axis<2> leaves, std::byte* to) const {
  const auto [run, stride] = walk.inner();
  const Axis<1> outer = walk.rank > 1 ? walk[walk.rank - 2] : Axis<1>{1, {}};
  const int64_t to_stride = elements.stride[0];
  for (int64_t left = elements.extent; left > 0;) {
    const Axis<2> part{std::min(left, run - element % run), {stride[0], to_stride}};
    Axis<2> runs{1, {outer.stride[0], part.extent * to_stride}};
    if (part.extent == run)
      runs.extent = std::min(left / run, outer.extent - element / run % outer.extent);
    const auto& [few, many] =
        runs.extent < leaves.extent ? std::pair(runs, leaves) : std::pair(leaves, runs);
    const std::byte* first = from + walk.offsets(element)[0];
    for (int64_t i = 0; i < few.extent; ++i)
      convert({first + i * few.stride[0], to + i * few.stride[1], many, part});
    const int64_t done = runs.extent * part.extent;
    element += done;
    left -= done;
    to += done * to_stride;
  }
}

Plane PieceLoader::Side::load(const Piece& piece, const Place& place, bool dense) const {
  const int64_t size = size_of(loaded);
  const int64_t length = piece.across ? piece.rows : piece.columns;
  const int64_t count = piece.across ? piece.columns : piece.rows;
  const std::byte* start = data + place.start[tensor];

  // Whether two strides describe the piece.
  const auto [run, run_stride] = walk.inner();
  const int64_t room_in_run = run - place.element % run;
  bool is_regular = length <= room_in_run;
  int64_t leaf_stride = place.step[tensor];
  if (place.is_one_result && count > 1 && is_regular) {
    if (length * count <= room_in_run) {
      leaf_stride = length * run_stride[0];
    } else {
      const auto [lines, line_stride] = walk[walk.rank - 2];
      is_regular = length == run && count <= lines - place.element / run % lines;
      leaf_stride = line_stride[0];
    }
  }

  // What repeats is staged only once.
  const bool leaves_repeat = leaf_stride == 0 && (is_regular || !place.is_one_result) && !dense;
  const bool elements_repeat = run_stride[0] == 0 && is_regular && !dense;
  const bool rows_repeat = piece.across ? elements_repeat : leaves_repeat;
  const bool columns_repeat = piece.across ? leaves_repeat : elements_repeat;
  const int64_t repeats = tensor == Operands::kWhere ? 1 : kCacheLine / size;
  const int64_t columns = columns_repeat ? repeats : piece.columns;
  const Plane staged{buffer, rows_repeat ? 0 : pitch_of(columns, loaded), columns_repeat ? 0 : 1};
  const Axis<1> down{rows_repeat ? 1 : piece.rows, {staged.row_stride}};
  const Axis<1> adjacent{columns, {size}};
  const Axis<1>& elements = piece.across ? down : adjacent;
  const Axis<1>& to_leaves = piece.across ? adjacent : down;
  const Axis<2> leaves{to_leaves.extent, {leaf_stride, to_leaves.stride[0]}};

  if (is_regular) {
    const std::byte* first = start + walk.offsets(place.element)[0];
    const bool is_adjacent = columns == 1 || (piece.across ? leaf_stride : run_stride[0]) == size;
    if (type == loaded && !dense && is_adjacent)
      return {first, piece.across ? run_stride[0] : leaf_stride, staged.column_step};
    convert({first, buffer, leaves, {elements.extent, {run_stride[0], elements.stride[0]}}});
  } else if (place.is_one_result) {
    for (int64_t leaf = 0; leaf < count; ++leaf)
      gather(start, place.element + leaf * length, elements, {1, {}},
             buffer + leaf * leaves.stride[1]);
  } else {
    gather(start, place.element, elements, leaves, buffer);
  }
  return staged;
}

PieceLoader::PieceLoader(const Loading& loading, Arena& arena, int64_t results, int64_t count)
    : loading_(loading),
      size_(size_of(loading.loaded)),
      room_(room_for(results, count, size_)),
      staged_(arena.take(room_ * size_ + kSlack)) {
  const Operands& operands = loading.problem->operands;
  const auto add = [&](std::optional<Side>& side, Operands::Tensor tensor, const std::byte* data,
                       DType type, DType loaded) {
    side.emplace(operands, tensor, data, type, loaded,
                 arena.take(room_ * size_of(loaded) + kSlack));
  };
  if (operands.is_byte_swapped) {
    swapped_.emplace(operands, Operands::kX, loading.problem->x, loading.problem->input,
                     loading.loaded, staged_);
  }
  if (operands.has_where) add(mask_, Operands::kWhere, operands.where, DType::kBool, DType::kBool);
  if (operands.has_second)
    add(second_, Operands::kSecond, operands.second, operands.second_type, loading.accumulator);
  if (operands.has_twin)
    add(twin_, Operands::kTwin, operands.twin, loading.problem->input, loading.loaded);
}

Piece PieceLoader::shape_of(Axis<1> elements, Axis<1> leaves, const Place& place) const {
  const int64_t length = elements.extent;
  const bool across = leaves.extent * size_ >= kCacheLine &&
                      length <= std::min(kLeafLength, room_ / kCacheLine) &&
                      (leaves_are_nearer(elements, leaves) || length <= kTransposedLine);
  const bool is_staged = loading_.stand_ins || twin_ || swapped_ ||
                         loading_.problem->input != loading_.loaded ||
                         (across ? leaves : elements).stride[0] != size_;
  const bool second_varies = second_ && (place.is_one_result || place.step[Operands::kSecond] != 0);
  int64_t count = leaves.extent;
  if (across && (is_staged || second_varies)) {
    const int64_t wanted =
        leaves_are_nearer(elements, leaves) ? columns_per_piece(size_) : kCacheLine;
    const int64_t most = std::min(std::max(kBytes / size_ / length, wanted), room_ / length);
    count = std::min(count, most - most % kCacheLine);
  } else if (is_staged || second_varies) {
    const int64_t fitting = std::min(kBytes / size_, room_) / round_up(length, kCacheLine);
    // Narrow columns are transposed together, so that they are read once.
    const int64_t together = leaves_are_nearer(elements, leaves) ? kCacheLine / size_ : 1;
    count = std::min({count, std::max(fitting, together), room_ / round_up(length, kCacheLine)});
  }
  return {across, across ? length : count, across ? count : length, {}, {}, is_staged};
}

// Rows far apart are fetched a band ahead.
Plane PieceLoader::stage(const std::byte* x, Axis<1> rows, Axis<1> columns) const {
  const int64_t pitch = pitch_of(columns.extent, loading_.loaded);
  const int64_t row_bytes = columns.extent * size_of(loading_.problem->input);
  const bool fetches = columns.stride[0] == size_of(loading_.problem->input) &&
                       rows.stride[0] > row_bytes + kCacheLine && row_bytes < kStreamLead;
  const int64_t band = fetches ? kStreamLead / row_bytes : rows.extent;
  for (int64_t first = 0; first < rows.extent; first += band) {
    for (int64_t row = first + band; row < std::min(first + 2 * band, rows.extent); ++row) {
      for (int64_t at = 0; at < row_bytes; at += kCacheLine)
        __builtin_prefetch(x + row * rows.stride[0] + at);
    }
    convert_block({x + first * rows.stride[0],
                   staged_ + first * pitch,
                   {std::min(band, rows.extent - first), {rows.stride[0], pitch}},
                   {columns.extent, {columns.stride[0], size_}}},
                  loading_.problem->input, loading_.loaded);
  }
  return {staged_, pitch};
}

Piece PieceLoader::load(const std::byte* x, Axis<1> elements, Axis<1> leaves,
                        const Place& place) const {
  Piece piece = shape_of(elements, leaves, place);
  const Axis<1> rows{piece.rows, (piece.across ? elements : leaves).stride};
  const Axis<1> columns{piece.columns, (piece.across ? leaves : elements).stride};
  const AbsentKernels& kernels = absent_kernels(loading_.loaded);
  const int64_t pitch = pitch_of(piece.columns, loading_.loaded);

  const bool is_direct = loading_.problem->input == loading_.loaded && columns.stride[0] == size_ &&
                         !twin_ && !swapped_;
  piece.elements = is_direct  ? Plane{x, rows.stride[0]}
                   : swapped_ ? swapped_->load(piece, place, true)
                              : stage(x, rows, columns);
  if (twin_) kernels.share_nans(twin_->load(piece, place, true).first, staged_, piece.rows * pitch);
  if (second_) piece.second = second_->load(piece, place);
  if (!loading_.stand_ins) return piece;

  const Plane mask = mask_ ? mask_->load(piece, place) : Plane{&kAllowed, 0, 0};
  const int64_t row_bytes = piece.columns * size_;
  kernels.fill(
      {piece.elements, mask, piece.rows, piece.columns, loading_.loaded, *loading_.stand_ins,
       is_direct ? lead_of(rows.stride[0], row_bytes) : 0, lead_of(mask.row_stride, row_bytes)},
      staged_, pitch);
  piece.elements = {staged_, pitch};
  return piece;
}

}  // namespace strida::cpu
