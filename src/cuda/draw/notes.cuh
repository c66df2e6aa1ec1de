// What the stages of a draw note about a row, and where.
#pragma once

#include "cuda/draw/masses.cuh"
#include "cuda/draw/peaks.cuh"

namespace strida::cuda::drawing {

// The logits among which a cut is expected, with both ends. The tokens in it are the candidates.
// Those above it are expected to be kept, and those below it to be dropped.
template <class Real>
struct Window {
  STRIDA_DEVICE bool is_open_above() const { return high == kInfinite<Real>; }

  Real low;
  Real high;
};

template <class Real>
struct Guesses {
  Window<Real> first;    // for top_k if there is one, else for top_p
  Window<Real> nucleus;  // for top_p, if it cuts above the first
};

template <class Real>
struct TileSums {
  SmallMass<Real> above;    // what its tokens above the window weigh
  SmallMass<Real> for_cut;  // for top_k, their number; for top_p, what all its tokens weigh
};

// A row's notes begin with this.
template <class Real>
struct Summary {
  DrawSettings settings;  // only for a split row, as are the guesses
  Guesses<Real> guesses;
  uint32_t listed;  // above the list's room, if the candidates do not fit
};

// Offsets in bytes, and the sizes that they follow from.
struct NotesLayout {
  int64_t part_ranks;
  int64_t counts;
  int64_t peaks;
  int64_t tile_sums;
  int64_t logits;
  int64_t positions;
  int64_t end;
  uint32_t room;
};

// In shared memory if one block does all the stages and they fit, and otherwise in the workspace.
template <class Real>
class Notes {
 public:
  // `start` stays in shared memory, where it costs no registers.
  STRIDA_DEVICE Notes(std::byte* const& start, const NotesLayout& layout)
      : start_(start), layout_(layout) {}

  STRIDA_DEVICE Summary<Real>& summary() const { return *at<Summary<Real>>(0); }
  STRIDA_DEVICE uint32_t& listed() const { return summary().listed; }
  // Only for a split row: the rank of each part's largest logit, and the sums of the parts' bins.
  STRIDA_DEVICE Rank<Real>* part_ranks() const { return at<Rank<Real>>(layout_.part_ranks); }
  STRIDA_DEVICE uint32_t* counts() const { return at<uint32_t>(layout_.counts); }
  // The largest logit of each slice.
  STRIDA_DEVICE Real* peaks() const { return at<Real>(layout_.peaks); }
  STRIDA_DEVICE TileSums<Real>* tile_sums() const { return at<TileSums<Real>>(layout_.tile_sums); }
  // The list of the candidates, in any order.
  STRIDA_DEVICE Real* logits() const { return at<Real>(layout_.logits); }
  STRIDA_DEVICE int64_t* positions() const { return at<int64_t>(layout_.positions); }
  STRIDA_DEVICE uint32_t room() const { return layout_.room; }

 private:
  template <class T>
  STRIDA_DEVICE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(start_ + offset);
  }

  std::byte* const& start_;
  const NotesLayout& layout_;
};

}  // namespace strida::cuda::drawing
