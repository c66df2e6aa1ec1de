// topk, topk_update and kth_value: checks, shapes, and the normal form that the back ends take.
#pragma once

#include "core/scalar.hpp"
#include "ops/bad_index.hpp"
#include "ops/checks.hpp"

namespace strida {

enum class Selection : uint8_t {
  kSorted,    // the k best, best first
  kUnsorted,  // the same, by ascending index
  kKthValue,  // only the value of the last of kSorted
};

// What leaves elements out of a selection, other than `lengths`. Only the flags are known in a
// query.
struct Filters {
  // The first four are those of SelectProblem.
  enum Tensor { kX, kValues, kIndices, kLengths, kWhere, kBitmask, kIds, kTensors };

  // With a filter, and in an update, a row of x has no more winners than this.
  static constexpr int64_t kMostWinners = int64_t{1} << 28;

  STRIDA_HD bool has_mask() const { return has_where || has_bitmask; }
  STRIDA_HD bool any() const { return has_mask() || skipna; }

  bool has_where = false;
  bool has_bitmask = false;
  bool has_ids = false;  // only in an update; an id that is negative as an int64 is absent
  bool skipna = false;   // only for floats
  DType ids_dtype = DType::kInt64;
  const std::byte* where = nullptr;
  const std::byte* bitmask = nullptr;
  const std::byte* ids = nullptr;
  Offsets<kTensors> stride{};  // along the axis; for the bitmask, from word to word
  // The problem's rows, merged only where these tensors allow it too. Set if there is any filter,
  // and in an update.
  Axes<kTensors> rows{};
};

// Elements are ranked by RankKey::for_selection, then by the lower index.
struct SelectProblem {
  enum Tensor { kX, kValues, kIndices, kLengths };

  Result result;  // of `values`
  Selection selection;
  bool largest;
  int64_t k;  // at most `length`; 0 only for an empty top-k
  int64_t length;
  const std::byte* x;
  std::byte* values;
  std::byte* indices;        // null for kKthValue
  const std::byte* lengths;  // null when whole rows compete
  bool has_lengths;          // known in a query too
  DType index_dtype;         // kInt64 or kInt32; a query may not know which
  DType lengths_dtype;
  Offsets<3> stride;  // along the axis, by Tensor; of any sign
  Axes<4> rows;       // strides by Tensor, in x's memory order; rank >= 1
  Filters filters{};
};

// `values` and `indices` hold the best so far, and k is their extent, whatever the length. Slots
// and elements are ranked by RankKey::for_selection, then by the lower id, and then by the lower
// bits, so that the order in which they came never shows.
struct TopkUpdateProblem : SelectProblem {
  // An id above INT64_MAX would read as padding, so it is a fault unless `where` leaves it out.
  bool must_check_ids() const {
    return filters.has_ids && filters.ids_dtype == DType::kUInt64 && length > 0;
  }
  // A walk over the ids and, if it is asked for, `where`, without the axes along which they repeat.
  Axes<2> ids_to_check(bool with_where) const;

  int64_t first_id = 0;
};

STRIDA_HD inline BadIndex bad_element_id(int64_t id) {
  return {0, true, -1, 0, id, 0, BadIndex::kElementId};
}

inline Results results_of(const SelectProblem& problem) {
  const Result& values = problem.result;
  return {problem.selection == Selection::kKthValue ? 1 : 2,
          {values, {values.shape, problem.index_dtype, values.device}}};
}

inline Results results_of(const TopkUpdateProblem& problem) {
  return results_of(static_cast<const SelectProblem&>(problem));
}

SelectProblem plan_topk(const strida_tensor* x, int64_t k, int32_t axis,
                        const strida_tensor* values, const strida_tensor* indices,
                        const strida_topk_options& options, Step step);

TopkUpdateProblem plan_topk_update(const strida_tensor* values, const strida_tensor* ids,
                                   const strida_tensor* x,
                                   const strida_topk_update_options& options, Step step);

SelectProblem plan_kth_value(const strida_tensor* x, int64_t k, int32_t axis,
                             const strida_tensor* out, const strida_kth_value_options& options,
                             Step step);

// One entry of `lengths`, clamped to [0, length].
STRIDA_HD inline int64_t competing_length(const void* entry, DType dtype, int64_t length) {
  const int64_t given = load_saturated(entry, dtype);
  if (given < 0) return 0;
  return given < length ? given : length;
}

}  // namespace strida
