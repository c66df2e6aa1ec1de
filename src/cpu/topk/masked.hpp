// Selects from short rows under masks, in batches.
//
// A batch is turned into scores, with the lowest one for what is absent, and a Selector ranks
// those as integers. So no selection kernel knows about masks.
#pragma once

#include "cpu/topk/task.hpp"
#include "cpu/topk/tuning.hpp"

namespace strida::cpu {

// One worker's.
class MaskedSelector {
 public:
  // What all workers share. With skipna, the task must rank NaN last.
  struct Plan {
    // For stretches of the task's rows, of up to tuning::topk::kLongestMasked elements.
    Plan(const FilteredTask& task, int64_t length);

    // The task's rows in batches, which are narrower if there would be fewer than `wanted`.
    Tiles<Filters::kTensors> batches(int axis, int64_t wanted) const;
    // Whether the scores of these rows are laid side by side, as they are themselves.
    bool is_across(const Axis<Filters::kTensors>& rows) const;

    const FilteredTask& task;
    int64_t length;
    bool is_contiguous;
    int64_t elements;  // of a batch
    Ranking scores;
    SelectCapacity capacity;
  };

  MaskedSelector(Arena& arena, const Plan& plan);

  // Selects from `length` elements of each row, from `first` on. With a bitmask or lengths, these
  // are whole rows. Where too few are present, some winners are absent.
  const Winners& select(const FilteredTile& tile, int64_t first, int64_t length);

  // The rest is about the latest selection.
  const RowBatch& batch() const { return batch_; }
  bool may_have_absent(int64_t row) const;
  // A row's true winners. They are valid until the next call.
  Winners present_winners(int64_t row) const;

 private:
  // Runs of contiguous elements.
  struct Runs {
    const std::byte* first;
    int64_t stride;
  };

  Runs stage_mask(const FilteredTile& tile, int64_t first, bool across) const;
  void apply_row_filters(const FilteredTile& tile) const;

  uint32_t winner(int64_t row, int64_t place) const {
    return winners_.positions[row * winners_.row_step + place * winners_.winner_step];
  }
  bool has_absent_score(int64_t row, int64_t position) const {
    const int64_t place = row * score_steps_[0] + position * score_steps_[1];
    return (score_size_ == 4 ? load<int32_t>(scores_ + 4 * place)
                             : load<int64_t>(scores_ + 8 * place)) == absent_;
  }

  const Plan& plan_;
  const FilteredTask& task_;
  Selector selector_;
  int64_t score_size_;
  int64_t absent_;
  std::byte* scores_;
  std::byte* mask_;
  std::byte* gathered_;
  uint32_t* present_;

  RowBatch batch_{};
  Winners winners_{};
  // From row to row, and along a row.
  Offsets<2> score_steps_{};
  Offsets<2> mask_steps_{};
  const std::byte* allowed_ = nullptr;
  bool has_present_ties_ = false;  // with the score of the absent
};

inline bool MaskedSelector::may_have_absent(int64_t row) const {
  const int64_t k = winners_.count;
  for (int64_t place = task_.selection == Selection::kSorted ? k - 1 : 0; place < k; ++place) {
    if (has_absent_score(row, winner(row, place))) return true;
  }
  return false;
}

class MaskedBatches {
 public:
  static bool suits(const FilteredTask& task) {
    return task.line.extent <= tuning::topk::kLongestMasked;
  }
  static double work(const FilteredTask& task);

  MaskedBatches(const FilteredTask& task, const Team& team)
      : task_(task), team_(team), plan_(task, task.line.extent) {}

  static void slice(Arena& /*arena*/) {}
  void slice_worker(Arena& arena) const { MaskedSelector(arena, plan_); }
  void run() const;

 private:
  void select(MaskedSelector& selector, const FilteredTile& tile) const;

  const FilteredTask& task_;
  const Team& team_;
  MaskedSelector::Plan plan_;
};

}  // namespace strida::cpu
