// Quantiles of many short slices: each lane of a vector sorts a slice of its own.
#pragma once

#include "cpu/quantile/slices.hpp"
#include "cpu/sort/kernels/keys.hpp"

namespace strida::cpu {

// The steps from elements to results, for any source of panels.
class LaneQuantiles {
 public:
  LaneQuantiles(const QuantileProblem& problem, int64_t longest);

  int64_t lanes() const { return kernels_.lanes; }
  int64_t key_size() const { return kernels_.key_size; }
  int64_t panel_pitch(int64_t length) const {
    return sorted_lane_room(length) * lanes() * key_size();
  }

  // Fills the panels from rows_of(first, count), which is asked for up to `band` rows at a time.
  template <class RowsOf>
  void load(const KeyPanels& panels, int64_t band, RowsOf rows_of) const {
    if (panels.length == 0)
      std::fill_n(panels.counts, round_up(panels.width, lanes()) * key_size(), std::byte{0});
    for (int64_t first = 0; first < panels.length; first += band) {
      const int64_t count = std::min(band, panels.length - first);
      kernels_.encode_across(encoding_, rows_of(first, count), count, first, panels);
    }
  }

  void sort_and_write(const KeyPanels& panels, Lookahead ahead, std::byte* out,
                      int64_t out_stride) const;

 private:
  void write(const KeyPanels& panels, double q, std::byte* out, int64_t out_stride) const;

  const QuantileProblem& problem_;
  const QuantileKernels& kernels_;
  Encoding encoding_;
};

class ShortSlices {
 public:
  // For the problem's type, layout and q.
  static int64_t longest(const QuantileProblem& problem);
  static bool suits(const QuantileProblem& problem);
  static double work(const QuantileProblem& problem) { return quantile_work(problem); }

  ShortSlices(const QuantileProblem& problem, const Team& team);

  void slice(Arena& /*arena*/) {}
  void slice_worker(Arena& arena) const { Worker{arena, *this}; }
  void run() const;

 private:
  struct Worker {
    Worker(Arena& arena, const ShortSlices& engine);

    SliceReader::Staging staging;
    std::byte* keys;
    std::byte* counts;
  };

  const QuantileProblem& problem_;
  const Team& team_;
  LaneQuantiles steps_;
  SliceReader reader_;
  int64_t panel_pitch_;
  int64_t width_;  // of a tile
  int64_t band_;   // how many elements of each slice are read at a time
};

}  // namespace strida::cpu
