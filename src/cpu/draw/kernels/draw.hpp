// Kernels that weigh tokens, with the bits of core/softmax.hpp.
#pragma once

#include "core/draw.hpp"

namespace strida::cpu {

// A row is cut into groups of tokens, whose presence fits one word.
inline constexpr int64_t kGroupTokens = 64;

// Weights are added up in two limbs as wide as a Real, which hold the sum of this many groups.
inline constexpr int64_t kBlockGroups = 8;
template <class Real>
inline constexpr int kLimbBits = kWeightBits<Real> / 2;
template <class Real>
using Limb = std::make_signed_t<typename FloatFormat<Real>::Bits>;

template <class Real>
inline Mass mass_of_limbs(int64_t high, int64_t low) {
  constexpr int64_t kUnit = int64_t{1} << kLimbBits<Real>;
  if constexpr (sizeof(Real) == 4) return static_cast<uint64_t>(high * kUnit + low);
  return static_cast<Mass>(high) * kUnit + static_cast<Mass>(low);
}

// A pass may be shared out at multiples of this many groups: a block, and a vector of bests.
inline constexpr int64_t kAlignedGroups = 16;

struct GroupRange {
  int64_t begin;
  int64_t end;
};

// The logits from `low` to `high`, both included.
template <class Real>
struct LogitBand {
  Real low;
  Real high;
  int64_t enough = INT64_MAX;  // after so many tokens, later ones at `low` may be left out
};

template <class Real>
struct TokenKernels;

// Adjacent logits: a row, or a list of some of its tokens.
template <class Real>
struct TokenRun {
  int64_t groups() const { return (count + kGroupTokens - 1) / kGroupTokens; }

  const TokenKernels<Real>* kernels;  // for the logits' type
  const std::byte* logits;
  int64_t count;
  const uint64_t* present = nullptr;  // a word for each group; null if all are present
  const Real* bests = nullptr;        // each group's largest logit, which lets kernels skip it
  int64_t upcoming = 0;               // the distance to the next row, for `weigh` to prefetch
};

// Where a run of the best tokens ends: after `ties` of those at `logit`.
template <class Real>
struct RunEnd {
  bool is_found() const { return above >= 0; }

  Real logit;
  int64_t above;  // how many tokens are better; -1 if all together fall short
  Mass rest;      // what the ties must add
};

template <class Real>
struct PickedToken {
  int64_t index;  // -1 if there is none
  Real logit;
};

// Lists and bests lie in scratch memory, with room for a group more than they hold.
template <class Real>
struct TokenKernels {
  // The largest logit, or NaN. Writes the groups' bests, unless `bests` is null.
  Real (*scan)(const TokenRun<Real>& run, GroupRange range, Real* bests);

  // What the kept tokens weigh. Writes a total for every `block` groups, at most kBlockGroups.
  Mass (*weigh)(const TokenRun<Real>& run, GroupRange range, const Softmax<Real>& softmax,
                const Cut<Real>& cut, int64_t block, Mass* totals);

  // Both totals of all the tokens.
  Totals (*weigh_with_surprise)(const TokenRun<Real>& run, GroupRange range,
                                const Softmax<Real>& softmax);

  // Counts the present tokens that the cut keeps. Unless `words` is null, it sets their bits there,
  // in a word for each of the run's groups.
  int64_t (*mark)(const TokenRun<Real>& run, GroupRange range, const Cut<Real>& cut,
                  uint64_t* words);

  // The group's first kept token whose running weight exceeds `point`.
  PickedToken<Real> (*pick)(const TokenRun<Real>& run, int64_t group, const Softmax<Real>& softmax,
                            const Cut<Real>& cut, Mass point);

  // Counts the tokens in the band, and lists the first `room` of them. The list may be the run.
  int64_t (*collect)(const TokenRun<Real>& run, LogitBand<Real> band, Real* list, int64_t room);

  // The index of the n-th token with this logit, counting from 1; or -1.
  int64_t (*find)(const TokenRun<Real>& run, Real logit, int64_t nth);

  // The logits of a whole group.
  void (*unpack)(const TokenRun<Real>& run, int64_t group, Real* logits);

  // Writes SoftmaxGradient::of_other in the logits' type, with the range's first token at `out`.
  // That may be the token's own place.
  void (*gradient)(const TokenRun<Real>& run, GroupRange range,
                   const SoftmaxGradient<Real>& gradient, std::byte* out);
};

// For floats of 16 bits or more.
template <class Real>
const TokenKernels<Real>& token_kernels(DType dtype);

// Clears the bits of the tokens whose byte is 0.
void clear_absent(const std::byte* where, int64_t count, uint64_t* present);

// The shortest run of a list's best that weighs `goal`, which is positive. Without a softmax every
// token weighs 1. The scratch has room for two such lists.
template <class Real>
RunEnd<Real> shortest_run(const Real* list, int64_t count, const Softmax<Real>* softmax, Mass goal,
                          Real* scratch);

// Short rows side by side, one in each lane. Token i of row r is at [i * width + r].
template <class Real>
struct TokenColumns {
  static constexpr int64_t kAlignedRows = 64;
  static constexpr int64_t kMostLength = 256;

  Real* values;
  int64_t length;
  int64_t width;  // a multiple of kAlignedRows; each array of the kernels is as long
};

// What token_scores needs beside the weights.
template <class Real>
struct ColumnScores {
  Real* surprises;   // laid out as the values are
  Limb<Real>* high;  // their total
  Limb<Real>* low;
  Real* bars;         // a logit for each row, above -inf
  Limb<Real>* ranks;  // how many tokens reach it
  Real* slopes;       // of the gradient
};

template <class Real>
struct ColumnKernels {
  // Turns the logits into relative weights, as if every row were plain. Gives each row's largest
  // logit or NaN, and its total. `scores` may be null, here and below.
  void (*weigh)(const TokenColumns<Real>& columns, const Real* scales, Real* largest,
                Limb<Real>* high, Limb<Real>* low, const ColumnScores<Real>* scores);

  // Takes each row's point in two limbs, and replaces the high one with the drawn token.
  void (*pick)(const TokenColumns<Real>& columns, Limb<Real>* high, const Limb<Real>* low);

  // Turns the weights into SoftmaxGradient::of_other.
  void (*gradient)(const TokenColumns<Real>& columns, const Real* factors,
                   const ColumnScores<Real>* scores);
};

template <class Real>
const ColumnKernels<Real>& column_kernels();

}  // namespace strida::cpu
