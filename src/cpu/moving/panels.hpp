// Deals the series of a moving window to tasks, and a task's results to the lanes of panels.
//
// Where many series lie side by side, each lane takes one. Otherwise each takes a stretch of the
// same series.
#pragma once

#include "cpu/moving/kernels/windows.hpp"
#include "cpu/runtime/team.hpp"
#include "cpu/runtime/tiles.hpp"

namespace strida::cpu {

// The type in which kernels read an input's elements.
inline DType panel_type(DType input) { return input == DType::kFloat32 ? input : DType::kFloat64; }

// The results from `first` to before `end` of some series.
struct WindowTask {
  Tile<2> series;
  int64_t first;
  int64_t end;
};

// The lanes of one panel.
struct Lanes {
  Offsets<2> series;  // the first lane's
  Axis<2> axis;
  int64_t shift;  // how much further along its series each lane is than the one before
};

class Panels {
 public:
  // `windows` may have other tiles than the problem's. Each of their segments takes `state_bytes`.
  Panels(const WindowProblem& problem, const Windows& windows, int64_t state_bytes,
         const Team& team);

  struct Buffers {
    std::byte* in;
    std::byte* out;
  };
  Buffers slice_worker(Arena& arena) const;

  int64_t task_count() const { return tiles_.count() * ranges_; }
  WindowTask task(int64_t number) const;
  int64_t task_length() const { return task_length_; }
  int64_t task_series() const { return has_stretches_ ? 1 : width_; }

  // Calls visit(lanes, position, rows) for panels that cover the task's series from `first` to
  // before `end`, in order. A stretch may reach past the end.
  template <class Visit>
  void for_each(const WindowTask& task, int64_t first, int64_t end, Visit visit) const {
    const Offsets<2>& step = problem_.step;
    while (first < end) {
      Lanes lanes{task.series.start, task.series.axis, 0};
      if (has_stretches_) {
        lanes.axis = {std::min(width_, ceil_div(end - first, rows_)),
                      {step[0] * rows_, step[1] * rows_}};
        lanes.shift = rows_;
      }
      visit(lanes, first, std::min(rows_, end - first));
      first += has_stretches_ ? rows_ * width_ : rows_;
    }
  }

  // The rows from `position` on, where they lie or in the buffer.
  PanelRows read(const Lanes& lanes, int64_t position, int64_t rows, std::byte* buffer) const;

  // Calls compute(panel, position) for each panel of the task, and stores the results.
  template <class Compute>
  void run(const WindowTask& task, const Buffers& buffers, Compute compute) const {
    for_each(task, task.first, task.end, [&](const Lanes& lanes, int64_t position, int64_t rows) {
      const Panel panel = open(lanes, position, rows, buffers);
      compute(panel, position);
      if (panel.out == buffers.out) write(panel, lanes, position, task.end);
    });
  }

 private:
  bool can_use_in_place(const Lanes& lanes, int tensor, DType type, DType staged) const;
  Ahead ahead(const Lanes& lanes, int tensor, int64_t position, bool is_in_place) const;
  int64_t head_rows(int64_t rows) const;
  Panel open(const Lanes& lanes, int64_t position, int64_t rows, const Buffers& buffers) const;
  void write(const Panel& panel, const Lanes& lanes, int64_t position, int64_t end) const;

  // These follow x alone, so that the scratch memory does.
  struct Layout {
    bool has_stretches;
    int64_t width;
    int64_t rows;
    int64_t task_length;
  };
  Panels(const WindowProblem& problem, const Windows& windows, const Layout& layout);
  static Layout layout_for(const WindowProblem& problem, const Windows& windows,
                           int64_t state_bytes, const Team& team);

  const WindowProblem& problem_;
  Windows windows_;
  DType in_type_;
  DType out_type_;
  bool has_stretches_;
  int64_t width_;  // the most lanes in a panel
  int64_t rows_;   // and the most rows of results: whole tiles
  int64_t task_length_;
  int64_t ranges_;  // tasks along the axis
  int64_t in_pitch_;
  int64_t out_pitch_;
  Tiles<2> tiles_;
};

}  // namespace strida::cpu
