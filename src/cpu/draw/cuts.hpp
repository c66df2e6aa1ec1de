// Finds where top_k and top_p cut a row, without sorting it.
//
// A guess gives a band of logits that should hold the cut. The band's tokens are listed, and a
// quickselect finds the cut among them. A guess that misses only costs more passes. If no token
// lies above the band, the list takes the row's place for all that follows.
#pragma once

#include "cpu/draw/long_rows.hpp"

namespace strida::cpu {

template <class Real>
class CutFinder {
 public:
  // Without `is_used` it takes no memory, and serves only rows that are not cut.
  CutFinder(LongRows<Real>& rows, bool is_used, Arena& arena);

  // Makes all the cuts of the row that is open, whose largest logit is above -inf.
  Cut<Real> cut(const DrawSettings& settings, Real largest);

  // The row, or a list of its best tokens in their order. Cuts refer to places in this.
  const TokenRun<Real>& tokens() const { return is_listed_ ? listed_ : rows_.run(); }

  // The same tokens, by their places in the row.
  Cut<Real> in_row(const Cut<Real>& cut) const;

  // The row's index of one of `tokens`.
  int64_t index_in_row(PickedToken<Real> token) const;

 private:
  using Band = LogitBand<Real>;

  struct Goal {
    const Softmax<Real>* weights;  // null if tokens are counted
    Mass amount;                   // what the run must reach
    Mass whole;                    // of the row; 0 if it has not been weighed whole
  };

  Cut<Real> best(int64_t k);
  // Among the tokens that an earlier cut keeps, if there was one.
  Cut<Real> nucleus(double top_p, const Cut<Real>& earlier);
  Cut<Real> find(const Goal& goal);
  RunEnd<Real> end_in_row(const Goal& goal);
  Band first_guess(const Goal& goal);
  Band sampled_guess(const Goal& goal, double spread);
  Mass dropped_by(const Goal& goal);
  Mass amount_above(const Goal& goal, Real logit);
  Mass unit_at(const Goal& goal, Real logit) const;
  RunEnd<Real> end_in_list(const Goal& goal, Mass amount) const;

  LongRows<Real>& rows_;
  int64_t room_;
  Real* list_;
  Real* scratch_;
  TokenRun<Real> listed_;
  Softmax<Real> softmax_{};
  bool is_listed_ = false;
};

}  // namespace strida::cpu
