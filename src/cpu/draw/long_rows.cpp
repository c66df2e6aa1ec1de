#include "cpu/draw/long_rows.hpp"

#include <functional>
#include <numeric>

#include "cpu/copy/copy.hpp"
#include "cpu/draw/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::draw;

constexpr int kMostParts = STRIDA_MAX_THREADS;

// How many groups share a total.
int64_t block_for(int64_t groups) { return groups <= kMostSingleGroups ? 1 : kBlockGroups; }

// The place of the total that holds `point`, which loses those before it. It stays below `count`
// even if another thread has changed the logits.
int64_t locate(const Mass* totals, int64_t count, Mass& point) {
  int64_t place = 0;
  while (place < count - 1 && totals[place] <= point) point -= totals[place++];
  return place;
}

// Calls body(groups) on parts that cover the run, and joins the results.
template <class Real, class Body, class Join>
auto over_parts(const TokenPlan& plan, const TokenRun<Real>& run, Body body, Join join) {
  const int64_t groups = run.groups();
  if (!plan.shares_rows || run.count < kLeastSharedTokens) return body(GroupRange{0, groups});
  const int most = std::min(plan.team.workers() * kPartsPerWorker, kMostParts);
  const int64_t step = round_up(ceil_div(groups, most), kAlignedGroups);
  const int64_t parts = ceil_div(groups, step);
  decltype(body(GroupRange{})) results[kMostParts] = {};
  plan.team.for_each(parts, [&](int64_t part, int /*worker*/) {
    results[part] = body(GroupRange{part * step, std::min((part + 1) * step, groups)});
  });
  return std::accumulate(results + 1, results + parts, results[0], join);
}

}  // namespace

template <class Real>
LongRows<Real>::LongRows(const TokenPlan& plan, Arena& arena)
    : plan_(plan), run_{&token_kernels<Real>(plan.run_dtype), nullptr, plan.logits.length} {
  const Logits& logits = plan.logits;
  const int64_t groups = run_.groups();
  const bool is_masked = logits.length > 0 && (logits.has_where || logits.has_bitmask);
  logits_ =
      arena.take(logits.length, plan.stages_logits ? plan.tile_rows * size_of(plan.run_dtype) : 0);
  where_ = arena.take(logits.length, plan.stages_where ? plan.tile_rows : 0);
  present_ = is_masked ? arena.take<uint64_t>(groups) : nullptr;
  bests_ = logits.length >= kLeastGrouped ? arena.take<Real>(groups + kGroupTokens) : nullptr;
  totals_ = arena.take<Mass>(std::max(ceil_div(groups, kBlockGroups), kMostSingleGroups));
  run_.present = present_;
}

template <class Real>
void LongRows<Real>::stage(const TokenTile& tile) {
  const Logits& logits = plan_.logits;
  const auto block = [&](int tensor, const std::byte* from, int64_t stride, std::byte* to,
                         int64_t size) {
    return Block{from + tile.start[tensor],
                 to,
                 {tile.axis.extent, {tile.axis.stride[tensor], logits.length * size}},
                 {logits.length, {stride, size}}};
  };
  if (plan_.stages_logits) {
    convert_block(
        block(TokenTensor::kLogits, logits.data, logits.stride, logits_, size_of(plan_.run_dtype)),
        logits.dtype, plan_.run_dtype);
  }
  if (plan_.stages_where) {
    copy_block(block(TokenTensor::kWhere, logits.where, logits.where_stride, where_, 1),
               DType::kBool);
  }
}

template <class Real>
TokenLine LongRows<Real>::staged(int64_t row) const {
  const int64_t size = size_of(plan_.run_dtype);
  return {logits_ + row * run_.count * size, size, plan_.run_dtype};
}

template <class Real>
void LongRows<Real>::load_presence(const TileRow& row) {
  const Logits& logits = plan_.logits;
  const int64_t where = row[TokenTensor::kWhere];
  const int64_t bitmask = row[TokenTensor::kBitmask];
  if (has_presence_ && where == where_offset_ && bitmask == bitmask_offset_) return;
  has_presence_ = true;
  where_offset_ = where;
  bitmask_offset_ = bitmask;

  if (logits.has_bitmask) {
    present_[run_.groups() - 1] = 0;
    copy_block({logits.bitmask + bitmask,
                reinterpret_cast<std::byte*>(present_),
                {1, {}},
                {ceil_div(logits.length, 32), {logits.bitmask_stride, 4}}},
               DType::kInt32);
  } else {
    std::fill_n(present_, run_.groups(), ~uint64_t{0});
  }
  if (!logits.has_where) return;
  clear_absent(plan_.stages_where ? where_ + row.number * logits.length : logits.where + where,
               logits.length, present_);
}

template <class Real>
Real LongRows<Real>::open(const TileRow& row) {
  if (run_.count == 0) return -kInfinite<Real>;
  const int64_t offset = row[TokenTensor::kLogits];
  run_.logits = plan_.stages_logits ? staged(row.number).first : plan_.logits.data + offset;
  const bool has_next = !plan_.stages_logits && !plan_.shares_rows && offset != plan_.last_offset;
  run_.upcoming = has_next ? row.tile.axis.stride[TokenTensor::kLogits] : 0;
  if (present_ != nullptr) load_presence(row);

  const Real largest = over_parts(
      plan_, run_, [&](GroupRange range) { return run_.kernels->scan(run_, range, bests_); },
      [](Real a, Real b) { return is_nan(a) || a > b ? a : b; });
  run_.bests = is_nan(largest) ? nullptr : bests_;  // a NaN may have hidden a group's best
  return largest;
}

template <class Real>
Mass LongRows<Real>::weigh(const TokenRun<Real>& run, const Softmax<Real>& softmax,
                           const Cut<Real>& cut) {
  const int64_t block = block_for(run.groups());
  const auto weigh_part = [&](GroupRange range) {
    static_assert(kLeastSharedTokens > kMostSingleGroups * kGroupTokens);
    Mass* totals = totals_ + range.begin / kBlockGroups;
    return run.kernels->weigh(run, range, softmax, cut, block, totals);
  };
  return over_parts(plan_, run, weigh_part, std::plus());
}

template <class Real>
Totals LongRows<Real>::weigh_with_surprise(const Softmax<Real>& softmax) const {
  const auto weigh_part = [&](GroupRange range) {
    return run_.kernels->weigh_with_surprise(run_, range, softmax);
  };
  return over_parts(plan_, run_, weigh_part, std::plus());
}

template <class Real>
int64_t LongRows<Real>::mark(const Cut<Real>& cut, uint64_t* words) const {
  const auto mark_part = [&](GroupRange range) {
    return run_.kernels->mark(run_, range, cut, words);
  };
  return over_parts(plan_, run_, mark_part, std::plus());
}

template <class Real>
PickedToken<Real> LongRows<Real>::pick(const TokenRun<Real>& run, const Softmax<Real>& softmax,
                                       const Cut<Real>& cut, Mass point) const {
  const int64_t groups = run.groups();
  int64_t group = 0;
  if (block_for(groups) == 1) {
    group = locate(totals_, groups, point);
  } else {
    const int64_t first = locate(totals_, ceil_div(groups, kBlockGroups), point) * kBlockGroups;
    const int64_t count = std::min(groups - first, kBlockGroups);
    Mass of_groups[kBlockGroups];
    run.kernels->weigh(run, {first, first + count}, softmax, cut, 1, of_groups);
    group = first + locate(of_groups, count, point);
  }
  return run.kernels->pick(run, group, softmax, cut, point);
}

template <class Real>
void LongRows<Real>::write_gradient(const SoftmaxGradient<Real>& gradient, TokenLine out) const {
  const int64_t size = size_of(plan_.run_dtype);
  const auto place_of = [&](int64_t group) {
    return out.first + group * kGroupTokens * out.stride;
  };
  const auto write_part = [&](GroupRange range) {
    if (out.dtype == plan_.run_dtype && out.stride == size) {
      return run_.kernels->gradient(run_, range, gradient, place_of(range.begin));
    }
    alignas(kCacheLine) std::byte piece[kAlignedGroups * kGroupTokens * sizeof(Real)];
    for (int64_t group = range.begin; group < range.end; group += kAlignedGroups) {
      const int64_t end = std::min(group + kAlignedGroups, range.end);
      run_.kernels->gradient(run_, {group, end}, gradient, piece);
      const int64_t count = std::min(end * kGroupTokens, run_.count) - group * kGroupTokens;
      convert_block({piece, place_of(group), {1, {}}, {count, {size, out.stride}}}, plan_.run_dtype,
                    out.dtype);
    }
  };
  over_parts(
      plan_, run_, [&](GroupRange range) { return write_part(range), 0; }, std::plus());
}

template class LongRows<float>;
template class LongRows<double>;

}  // namespace strida::cpu
