#include "cuda/quantile/slices.cuh"

#include "cuda/runtime/launch.cuh"

namespace strida::cuda {
namespace {

struct UploadQuantiles {
  static constexpr int kThreads = 256;

  double* to;
  int count;
  double q[tuning::kQuantilesInUpload];

  STRIDA_DEVICE void operator()() const {
    for (int i = thread_id(); i < count; i += kThreads) to[i] = q[i];
  }
};

}  // namespace

QuantileList::QuantileList(Arena& arena, const QuantileProblem& problem)
    : size_(problem.q_count), many_(arena.take<double>(is_long() ? size_ : 0)), few_{} {}

void QuantileList::fill(const Queue& queue, const QuantileProblem& problem) {
  if (!is_long()) {
    for (int64_t index = 0; index < size_; ++index) few_[index] = problem.q_at(index);
    return;
  }
  UploadQuantiles upload = {};
  for (int64_t first = 0; first < size_; first += upload.count) {
    upload.to = many_ + first;
    upload.count = static_cast<int>(smaller(size_ - first, tuning::kQuantilesInUpload));
    for (int i = 0; i < upload.count; ++i) upload.q[i] = problem.q_at(first + i);
    launch(queue, upload, 1);
  }
}

int log_slices_per_sector(const QuantileProblem& problem) {
  return ceil_log2(problem.slices_within(kSectorBytes));
}

QuantileSlices::QuantileSlices(const QuantileProblem& problem, const QuantileList& q, Order order)
    : q(q),
      count(problem.slices.count()),
      length(problem.length),
      result(problem.result.dtype),
      skipna(problem.skipna),
      method_(problem.method),
      slices_(problem.slices),
      out_(problem.out),
      q_stride_(problem.q_stride) {
  const bool by_address = order == Order::kByAddress;
  const Axes<2>& elements = by_address ? problem.by_address : problem.by_position;
  const Offsets<2> start = by_address ? problem.lowest_address : Offsets<2>{};
  is_line_ = elements.rank == 1;
  stride_ = elements.inner().stride;
  elements_ = Indexer<2>(length == 0 ? Axes<2>{} : elements);
  x_ = problem.x + start[QuantileProblem::kX];
  where_ = problem.where + start[QuantileProblem::kWhere];
}

}  // namespace strida::cuda
