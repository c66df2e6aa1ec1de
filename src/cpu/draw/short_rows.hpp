// Weighs all the rows of a tile at once, one in each lane.
#pragma once

#include "cpu/draw/kernels/draw.hpp"
#include "cpu/draw/plan.hpp"
#include "cpu/draw/tuning.hpp"

namespace strida::cpu {

// Only the rows for which `serves` holds get right results. The others need LongRows.
template <class Real>
class ShortRows {
 public:
  // With `has_scores` it also finds the surprises and the ranks.
  ShortRows(const TokenPlan& plan, Arena& arena, bool has_scores = false);

  bool suits(const TokenTile& tile) const {
    return plan_.may_go_across && tile.axis.extent >= tuning::draw::kFewestAcross;
  }

  void weigh(const TokenTile& tile, const Setting& temperature);

  Softmax<Real> softmax(int64_t row) const {
    return {largest_[row], temperatures_[row], scales_[row], 1, 1, false};
  }
  bool serves(int64_t row) const {
    return magnitude_of(largest_[row]) < kInfinite<Real> && scales_[row] > 0;
  }
  Mass total(int64_t row) const { return mass_of_limbs<Real>(high_[row], low_[row]); }
  Totals totals(int64_t row) const {
    return {total(row), has_scores_ ? mass_of_limbs<Real>(scores_.high[row], scores_.low[row]) : 0};
  }

  // How many tokens reach a logit above -inf, which is set before the tile is weighed.
  void set_bar(int64_t row, Real logit) { scores_.bars[row] = logit; }
  int64_t rank(int64_t row) const { return scores_.ranks[row]; }

  // A draw: `aim` replaces a row's total with its point, and `pick` all points with the tokens.
  void aim(int64_t row, Mass point) {
    high_[row] = static_cast<Limb<Real>>(point >> kLimbBits<Real>);
    low_[row] = static_cast<Limb<Real>>(point % (Mass{1} << kLimbBits<Real>));
  }
  void pick() { kernels_.pick(columns_, high_, low_); }
  int64_t picked(int64_t row) const { return high_[row]; }

  // A gradient: each row gets a finite one, and then SoftmaxGradient::of_other is written.
  void set_gradient(int64_t row, const SoftmaxGradient<Real>& gradient) {
    factors_[row] = gradient.factor;
    if (has_scores_) scores_.slopes[row] = gradient.slope;
  }
  void write_gradient(const TokenTile& tile, std::byte* gradient, int64_t stride);

 private:
  void load_logits(const TokenTile& tile);
  const ColumnScores<Real>* scores() const { return has_scores_ ? &scores_ : nullptr; }

  const TokenPlan& plan_;
  const ColumnKernels<Real>& kernels_;
  TokenColumns<Real> columns_;
  Real* temperatures_;
  Real* scales_;  // 0 where the temperature is bad or extreme
  Real* largest_;
  Real* factors_;
  Limb<Real>* high_;
  Limb<Real>* low_;
  bool has_scores_;
  ColumnScores<Real> scores_{};
};

}  // namespace strida::cpu
