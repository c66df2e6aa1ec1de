// An index out of range. A back end finds it, and on CUDA it is reported by a later call.
#pragma once

#include <cstdint>

namespace strida {

struct BadIndex {
  enum Kind : uint8_t { kMeshIndex, kTokenId, kLabel, kElementId, kHistoryId, kBiasId };

  int32_t axis;      // of a mesh index
  bool is_unsigned;  // how to read `entry`
  int64_t item;      // in a mesh's batch; -1 unless batched
  int64_t position;  // in the index vector; of a token id, in row-major order
  int64_t entry;     // as load_integer gives it
  int64_t extent;
  Kind kind = kMeshIndex;
};

[[noreturn]] void fail_bad_index(const BadIndex& bad);

}  // namespace strida
