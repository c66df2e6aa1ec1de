#include "cpu/draw/plan.hpp"

#include "cpu/draw/kernels/draw.hpp"
#include "cpu/draw/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::draw;

constexpr int64_t kAlignedRows = TokenColumns<float>::kAlignedRows;
static_assert(kLongestAcross <= TokenColumns<float>::kMostLength);

double work_of_row(const Logits& logits) {
  return static_cast<double>(logits.length) * kWorkPerToken + kWorkPerRow;
}

}  // namespace

double TokenPlan::work(const Logits& logits, const TokenRows& rows) {
  return static_cast<double>(rows.count()) * work_of_row(logits);
}

TokenPlan::TokenPlan(const Logits& logits, const TokenRows& rows, const Team& team)
    : logits(logits),
      team(team),
      run_dtype(size_of(logits.dtype) == 1 ? DType::kFloat32 : logits.dtype),
      last_offset(rows.offsets(rows.count() - 1)[TokenTensor::kLogits]) {
  const int64_t length = logits.length;
  const int64_t count = rows.count();
  const int64_t size = size_of(run_dtype);
  stages_logits =
      length > 0 && (run_dtype != logits.dtype || (length > 1 && logits.stride != size));
  stages_where = logits.has_where && length > 1 && logits.where_stride != 1;
  may_go_across = length > 0 && length <= kLongestAcross && count >= kFewestAcross;

  const int64_t rows_each = ceil_div(count, team.workers());
  const double row_work = work_of_row(logits);
  shares_rows = static_cast<double>(count) * (kUnsharedWork + row_work / team.workers()) <
                static_cast<double>(rows_each) * row_work;

  tiled_axis = may_go_across ? axis_to_tile(rows, kAlignedRows) : rows.rank - 1;
  const auto rows_in = [&](int64_t bytes) { return bytes / size / std::max<int64_t>(length, 1); };
  if (may_go_across) {
    tile_rows = std::max(rows_in(kAcrossBytes) / kAlignedRows, int64_t{1}) * kAlignedRows;
  } else {
    const Offsets<TokenTensor::kCount>& apart = rows.inner().stride;
    const bool is_transposed =
        (stages_logits && memory_rank(apart[TokenTensor::kLogits]) < memory_rank(logits.stride));
    const int64_t per_line = std::min(kCacheLine / size, rows_in(kMostTransposedBytes));
    tile_rows = std::max({rows_in(kTileBytes), is_transposed ? per_line : 1, int64_t{1}});
  }
  tile_rows = std::min({tile_rows, kMostTileRows, shares_rows ? count : rows_each});
}

}  // namespace strida::cpu
