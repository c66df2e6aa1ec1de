// Takes a tile's rows one at a time, and makes the passes along them.
#pragma once

#include "cpu/draw/kernels/draw.hpp"
#include "cpu/draw/plan.hpp"

namespace strida::cpu {

// Elements in a line, with a stride in bytes.
struct TokenLine {
  std::byte* first;
  int64_t stride;
  DType dtype;
};

template <class Real>
class LongRows {
 public:
  LongRows(const TokenPlan& plan, Arena& arena);

  // Call for each tile, before its rows are opened.
  void stage(const TokenTile& tile);

  // The row's place in the copy of the tile, if the plan stages the logits.
  TokenLine staged(int64_t row) const;

  // The first pass. Returns the largest logit, and makes the row the one that `run` gives.
  Real open(const TileRow& row);
  const TokenRun<Real>& run() const { return run_; }

  // The second pass, over the row or over a list of its tokens: what the kept ones weigh.
  Mass weigh(const TokenRun<Real>& run, const Softmax<Real>& softmax,
             const Cut<Real>& cut = {-kLargestFinite<Real>});

  // The same for the whole row, with its surprise.
  Totals weigh_with_surprise(const Softmax<Real>& softmax) const;

  // How many of the row's present tokens the cut keeps. Unless `words` is null, it gets their bits.
  int64_t mark(const Cut<Real>& cut, uint64_t* words) const;

  // The token at `point`. The other arguments must be those of the latest `weigh`.
  PickedToken<Real> pick(const TokenRun<Real>& run, const Softmax<Real>& softmax,
                         const Cut<Real>& cut, Mass point) const;

  // Writes SoftmaxGradient::of_other for the whole row.
  void write_gradient(const SoftmaxGradient<Real>& gradient, TokenLine out) const;

 private:
  void load_presence(const TileRow& row);

  const TokenPlan& plan_;
  std::byte* logits_;
  std::byte* where_;
  uint64_t* present_;
  Real* bests_;
  Mass* totals_;
  TokenRun<Real> run_;
  // The masks' offsets for which `present_` holds, since many rows often share a mask.
  bool has_presence_ = false;
  int64_t where_offset_ = 0;
  int64_t bitmask_offset_ = 0;
};

}  // namespace strida::cpu
