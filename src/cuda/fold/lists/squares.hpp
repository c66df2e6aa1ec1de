// The root of the sum of the squares of a list of float tensors.
#pragma once

#include "cuda/fold/fold.hpp"
#include "cuda/runtime/list_reader.hpp"

namespace strida::cuda {

// Dense tensors share their launches: one folds all their leaves, and each of the next joins a
// level of all their trees. Any other tensor is a reduction of its own.
class ListSquares {
 public:
  // The list has at least one element. Only with `may_rescale` can write_rescaled_root be called.
  ListSquares(const TensorList& tensors, const Queue& queue, bool may_rescale);

  void slice(Arena& arena);

  // Also leaves norm_rescale's factor on the device.
  void write_root(std::byte* out, DType result) const;
  // Does it again with that factor. If it is 1, this reads no tensor and writes nothing.
  void write_rescaled_root(std::byte* out, DType result) const;

 private:
  // `factor` is null in the first round.
  void run(const double* factor, std::byte* out, DType result) const;

  template <class Visit>
  void for_each_dense(int level, Visit visit) const;
  template <class Reducer>
  void fold_leaves(const Reducer& reducer, DType type) const;
  void join_level(int level) const;
  void reduce_strided(const double* factor) const;
  void join_tensors(bool is_second_round, std::byte* out, DType result) const;

  const TensorList& tensors_;
  const ListReader reader_;
  const Queue& queue_;
  int joins_ = 0;  // the levels of the tallest tree
  bool has_strided_ = false;
  int64_t level_sizes_[2] = {};
  PassBuffers::Sizes pass_sizes_;

  double* factor_ = nullptr;
  double* totals_ = nullptr;  // one for each tensor
  double* levels_[2] = {};    // the even levels of all trees, and the odd ones
  PassBuffers pass_buffers_;
};

}  // namespace strida::cuda
