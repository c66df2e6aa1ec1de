#include "cpu/moving/panels.hpp"

#include <cstdlib>
#include <cstring>

#include "cpu/copy/copy.hpp"
#include "cpu/moving/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::windows;
using enum WindowProblem::Tensor;

// The series that would be a panel's lanes, if the result lay as x does.
Axis<1> side_by_side(const WindowProblem& problem) {
  Axes<1> axes;
  for (int axis = 0; axis < problem.series.rank; ++axis)
    axes.push({problem.series[axis].extent, {problem.series[axis].stride[kX]}});
  axes.simplify(0);
  return axes[axis_to_tile(axes, kLeastLanes)];
}

// Unless rows are short, an odd number of cache lines, so that a column uses all of a cache's sets.
int64_t pitch_for(int64_t lanes, DType type) {
  const int64_t lines = ceil_div(lanes * size_of(type), kCacheLine);
  return (lines <= 2 ? lines : lines | 1) * kCacheLine;
}

// A multiple of kLeastLanes.
int64_t lanes_within(int64_t bytes, int64_t lane_bytes) {
  return std::max<int64_t>(bytes / lane_bytes / kLeastLanes, 1) * kLeastLanes;
}

// For tasks that each take some series, and a multiple of `unit` of their results. They take whole
// series if there are enough, and at most `most` results unless the window is too long for that.
int64_t task_length_for(const Windows& windows, int64_t tasks, int64_t most, int64_t unit,
                        const Team& team) {
  const int64_t length = windows.length;
  const auto share = [&](int64_t parts) { return ceil_div(length, ceil_div(parts, tasks)); };
  const int64_t wanted = std::min(
      share(team.workers()),
      std::max(std::min(share(team.balanced_tasks()), most), kWindowsPerTask * windows.window()));
  return round_up(ceil_div(length, ceil_div(length, wanted)), unit);
}

// All bits set are a NaN.
void make_absent(std::byte* rows, int64_t bytes) { std::memset(rows, 0xff, bytes); }

// Calls visit(first lane, lanes, first row, rows) for rectangles that cover what lies from 0 to
// before `end`, of the lanes' rows from `position` on.
template <class Visit>
void for_parts_inside(const Lanes& lanes, int64_t position, int64_t rows, int64_t end,
                      Visit visit) {
  for (int64_t lane = 0; lane < lanes.axis.extent;) {
    const int64_t start = position + lane * lanes.shift;
    const int64_t first_row = std::max<int64_t>(-start, 0);
    const int64_t end_row = std::min(rows, end - start);
    int64_t count = lanes.axis.extent - lane;
    if (lanes.shift != 0) {
      const bool is_whole = first_row == 0 && end_row == rows;
      count = is_whole ? std::min(count, (end - start - rows) / lanes.shift + 1) : 1;
    }
    if (first_row < end_row) visit(lane, count, first_row, end_row - first_row);
    lane += count;
  }
}

}  // namespace

Panels::Layout Panels::layout_for(const WindowProblem& problem, const Windows& windows,
                                  int64_t state_bytes, const Team& team) {
  const Axis<1> across = side_by_side(problem);
  const int64_t series = problem.series.count();
  const int64_t size = size_of(panel_type(problem.input));
  const int64_t length = windows.length;
  const int64_t tile = windows.tile;
  const int64_t halo = windows.head_length();
  const bool has_cores = windows.segments > 0;
  const bool is_turned = memory_rank(problem.step[kX]) < memory_rank(across.stride[0]);
  // The rows before a panel's first result cost a copy, or else work unless there are states.
  const int64_t least_rows = std::max(kHalosPerPanel * halo, kLeastRows);
  const int64_t turned_rows = std::max(kTurnedPanelBytes / (kLeastLanes * size), least_rows);
  const auto whole_tiles = [&](int64_t rows) { return round_up(std::min(rows, length), tile); };
  const auto task_length = [&](int64_t width, int64_t unit) {
    const int64_t most = has_cores ? kCoreBytes / (state_bytes * width) * tile : length;
    return task_length_for(windows, ceil_div(series, width), most, unit, team);
  };

  const int64_t least_stretch = has_cores ? tile : std::max(least_rows / 2, kLeastStretch);
  const bool has_few = across.extent < (is_turned ? kLeastLanes : kLeastInterleavedBytes / size);
  if (has_few ? length > across.extent * tile
              : is_turned && length / kLeastLanes >= least_stretch) {
    // Neighbouring lanes' states must be neighbours, so with cores a stretch is one tile.
    const int64_t panels = std::max<int64_t>(length / (turned_rows * kLeastLanes), 1);
    const int64_t rows = has_cores ? tile : whole_tiles(ceil_div(length, panels * kLeastLanes));
    const int64_t width = has_cores ? lanes_within(kTurnedPanelBytes, tile * size) : kLeastLanes;
    return {true, width, rows, task_length(1, rows * kLeastLanes)};
  }

  int64_t rows = whole_tiles(length < 2 * turned_rows ? length : turned_rows);
  int64_t width = lanes_within(kTurnedPanelBytes, rows * size);
  if (!is_turned) {
    const bool is_in_place = across.stride[0] == size && size_of(problem.input) == size;
    rows = whole_tiles(is_in_place && state_bytes > 0 ? kLeastRows : least_rows);
    width = std::min(kRunBytes / size, lanes_within(kPanelBytes, (rows + halo) * size));
  }
  if (has_cores) {
    const int64_t reach = std::min(kWindowsPerTask * windows.window(), length) + windows.window();
    width = std::min(width, lanes_within(kCoreBytes, reach / tile * state_bytes));
  }
  width = std::min(width, round_up(ceil_div(series, team.workers()), kLeastLanes));
  width = even_width(across.extent, width, kLeastLanes);
  return {false, width, rows, task_length(width, tile)};
}

Panels::Panels(const WindowProblem& problem, const Windows& windows, int64_t state_bytes,
               const Team& team)
    : Panels(problem, windows, layout_for(problem, windows, state_bytes, team)) {}

Panels::Panels(const WindowProblem& problem, const Windows& windows, const Layout& layout)
    : problem_(problem),
      windows_(windows),
      in_type_(panel_type(problem.input)),
      out_type_(is_float(problem.result.dtype) ? in_type_ : problem.result.dtype),
      has_stretches_(layout.has_stretches),
      width_(layout.width),
      rows_(layout.rows),
      task_length_(layout.task_length),
      ranges_(ceil_div(windows.length, task_length_)),
      in_pitch_(pitch_for(width_, in_type_)),
      out_pitch_(pitch_for(width_, out_type_)),
      tiles_(problem.series, axis_to_tile(problem.series, kLeastLanes), task_series()) {}

Panels::Buffers Panels::slice_worker(Arena& arena) const {
  return {arena.take(head_rows(rows_) + rows_, in_pitch_), arena.take(rows_, out_pitch_)};
}

// Series that share cache lines come in turn.
WindowTask Panels::task(int64_t number) const {
  const bool share_lines = has_stretches_ && problem_.series.inner().stride[kX] < kCacheLine;
  const int64_t count = tiles_.count();
  const int64_t first = (share_lines ? number / count : number % ranges_) * task_length_;
  return {tiles_[share_lines ? number % count : number / ranges_], first,
          std::min(first + task_length_, windows_.length)};
}

bool Panels::can_use_in_place(const Lanes& lanes, int tensor, DType type, DType staged) const {
  return type == staged && lanes.shift == 0 && lanes.axis.extent >= kLeastLanes &&
         lanes.axis.stride[tensor] == size_of(type);
}

// Of the rows from `position` on. Where long rows are used in place, that is a few columns ahead.
// Otherwise it is the next panel's place, or the destination to which this one will be copied.
Ahead Panels::ahead(const Lanes& lanes, int tensor, int64_t position, bool is_in_place) const {
  const auto step = static_cast<uintptr_t>(problem_.step[tensor]);
  const auto apart = static_cast<uintptr_t>(lanes.axis.stride[tensor]);
  const bool is_turned =
      memory_rank(problem_.step[tensor]) < memory_rank(lanes.axis.stride[tensor]);
  uintptr_t first = reinterpret_cast<uintptr_t>(tensor == kX ? problem_.x : problem_.out) +
                    lanes.series[tensor] + position * step;
  if (is_in_place && lanes.axis.extent * apart >= 8 * kColumnLead) {
    first += kColumnLead;
  } else if (is_in_place || tensor == kX) {
    first += is_turned ? lanes.axis.extent * apart : rows_ * step;
  }
  return {first, step, apart, is_turned};
}

PanelRows Panels::read(const Lanes& lanes, int64_t position, int64_t rows,
                       std::byte* buffer) const {
  const int64_t length = windows_.length;
  const int64_t step = problem_.step[kX];
  const int64_t size = size_of(in_type_);
  const int64_t last = position + (lanes.axis.extent - 1) * lanes.shift;
  const int64_t begin = std::max<int64_t>(-last, 0);
  const int64_t end = std::min(rows, length - position);
  const bool is_in_place = can_use_in_place(lanes, kX, problem_.input, in_type_);
  const Ahead next = ahead(lanes, kX, position, is_in_place);
  if (begin >= end) return {buffer, 0, 0, 0, next};
  const std::byte* x = problem_.x + lanes.series[kX];
  if (is_in_place) return {x + (position + begin) * step, step, begin, end, next};

  if (lanes.axis.extent < kLeastLanes ||
      (lanes.shift != 0 && (position < 0 || last + rows > length)))
    make_absent(buffer + begin * in_pitch_, (end - begin) * in_pitch_);
  const int64_t apart = lanes.axis.stride[kX];
  for_parts_inside(lanes, position, rows, length,
                   [&](int64_t lane, int64_t count, int64_t row, int64_t height) {
                     convert_block({x + ((position + row) * step + lane * apart),
                                    buffer + row * in_pitch_ + lane * size,
                                    {height, {step, in_pitch_}},
                                    {count, {apart, size}}},
                                   problem_.input, in_type_);
                   });
  return {buffer + begin * in_pitch_, in_pitch_, begin, end, next};
}

// The last tile's head is whole, even if its tail is not.
int64_t Panels::head_rows(int64_t rows) const {
  return round_up(rows, windows_.tile) - windows_.tile + windows_.head_length();
}

Panel Panels::open(const Lanes& lanes, int64_t position, int64_t rows,
                   const Buffers& buffers) const {
  const bool is_in_place = can_use_in_place(lanes, kOut, problem_.result.dtype, out_type_);
  Panel panel{{},
              {},
              buffers.out,
              out_pitch_,
              rows,
              lanes.axis.extent,
              ahead(lanes, kOut, position, is_in_place)};
  const int64_t halo = windows_.window() - 1;
  const int64_t heads = head_rows(rows);
  if (halo <= heads) {
    panel.heads = read(lanes, windows_.head_of(position), halo + rows, buffers.in);
    panel.tails = panel.heads.from_row(halo);
  } else {
    panel.heads = read(lanes, windows_.head_of(position), heads, buffers.in);
    panel.tails = read(lanes, windows_.tail_of(position), rows, buffers.in + heads * in_pitch_);
  }
  if (is_in_place) {
    panel.out_pitch = problem_.step[kOut];
    panel.out = problem_.out + lanes.series[kOut] + position * panel.out_pitch;
  }
  return panel;
}

void Panels::write(const Panel& panel, const Lanes& lanes, int64_t position, int64_t end) const {
  const int64_t step = problem_.step[kOut];
  const int64_t apart = lanes.axis.stride[kOut];
  const int64_t size = size_of(out_type_);
  std::byte* out = problem_.out + lanes.series[kOut] + position * step;
  for_parts_inside(lanes, position, panel.rows, end,
                   [&](int64_t lane, int64_t count, int64_t /*row*/, int64_t height) {
                     convert_block({panel.out + lane * size,
                                    out + lane * apart,
                                    {height, {out_pitch_, step}},
                                    {count, {size, apart}}},
                                   out_type_, problem_.result.dtype);
                   });
}

}  // namespace strida::cpu
