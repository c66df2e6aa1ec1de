// The engine that copies between a list of tensors and a flat one.
#pragma once

#include "cpu/runtime/list_work.hpp"
#include "ops/lists/lists.hpp"

namespace strida::cpu {

class ListCopy {
 public:
  ListCopy(const FlattenProblem& problem, const ListWork& work, const Team& team)
      : problem_(problem), work_(work), team_(team) {}

  static void slice(Arena& /*arena*/) {}
  void slice_worker(Arena& arena) const { buffer_in(arena); }
  void run() const;

 private:
  std::byte* buffer_in(Arena& arena) const;

  const FlattenProblem& problem_;
  const ListWork& work_;
  const Team& team_;
};

}  // namespace strida::cpu
