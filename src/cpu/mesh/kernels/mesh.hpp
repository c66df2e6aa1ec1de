// Kernels that move or add runs of elements between lists of resolved offsets.
#pragma once

#include "ops/mesh.hpp"

namespace strida::cpu {

// Byte offsets in x, the tensor whose elements lie scattered, and in the other one.
struct OffsetList {
  const int64_t* x;
  const int64_t* other;  // null for multiples of other_step
  int64_t other_step;
  int64_t count;
};

// The bytes [first, first + bytes) from some origin.
struct Reach {
  static constexpr int64_t kUnknown = INT64_MAX;

  int64_t first = 0;
  int64_t bytes = kUnknown;
};

// For each row, for each entry, for each element of the run, in that order.
struct Move {
  struct Run {
    int64_t length;
    int64_t x_stride;
    int64_t other_stride;
  };

  std::byte* x;
  std::byte* other;
  OffsetList rows;
  OffsetList entries;
  Run run;
  // The rest only guides prefetching.
  Reach reach;                // where the entries lie in one row of x
  int64_t upcoming = 0;       // further entries in the arrays, for the next call on a single row
  bool was_upcoming = false;  // the first entries were so in an earlier call
};

using MeshKernel = void (*)(const Move& move);

struct MeshCopyKernels {
  MeshKernel by_size[5];  // by log_size_of the element
  // For runs of adjacent elements, a cache line or more. It writes past the cache.
  MeshKernel streamed;
};

const MeshCopyKernels& mesh_copy_kernels(bool into_x);

// For integers, bool, float32 and float64.
MeshKernel add_kernel(DType type);

// The steps that add narrower floats. "Other" holds the float32 sums.
struct NarrowAddKernels {
  MeshKernel begin_sums;
  MeshKernel add_to_sums;  // the values take the place of x
  MeshKernel store_sums;
  MeshKernel add_to_wide_x;  // but here x holds the sums, and the other tensor the values
};

const NarrowAddKernels& narrow_add_kernels(DType type);

// Single elements along one indexed axis, for `items` items of a batch. The pointers and the index
// vector have been advanced to the first item and entry.
struct Lookups {
  const MeshProblem& problem;
  std::byte* x;
  std::byte* other;
  const std::byte* entries;
  int64_t items;
  int64_t length;  // of each item's entries
};

using LookupKernel = void (*)(const Lookups& lookups);

// Null for an unusual type of index. An addition of narrow floats needs all of an item's entries in
// one call, and takes up to tuning::mesh::kMostDirectNarrowEntries, on an axis of int32 positions.
LookupKernel lookup_kernel(MeshOp op, DType type, DType index_type);

}  // namespace strida::cpu
