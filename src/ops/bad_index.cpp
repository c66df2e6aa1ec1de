#include "ops/bad_index.hpp"

#include <cstdio>

#include "core/error.hpp"

namespace strida {

void fail_bad_index(const BadIndex& bad) {
  char entry[24];
  if (bad.is_unsigned) {
    std::snprintf(entry, sizeof entry, "%" PRIu64, static_cast<uint64_t>(bad.entry));
  } else {
    std::snprintf(entry, sizeof entry, "%" PRId64, bad.entry);
  }
  if (bad.kind == BadIndex::kElementId) {
    fail(STRIDA_ERROR_VALUE, "x_ids", "expected ids below 2^63, as the results are int64, got %s",
         entry);
  }
  if (bad.kind != BadIndex::kMeshIndex) {
    const bool is_label = bad.kind == BadIndex::kLabel;
    const char* argument = is_label ? "labels" : "ids";
    if (bad.kind == BadIndex::kHistoryId) argument = "history";
    if (bad.kind == BadIndex::kBiasId) argument = "bias_ids";
    fail(STRIDA_ERROR_INDEX, argument, "expected %s below %" PRId64 ", got %s at position %" PRId64,
         is_label ? "a label" : "an id", bad.extent, entry, bad.position);
  }
  char item[40] = "";
  if (bad.item >= 0) std::snprintf(item, sizeof item, " of item %" PRId64, bad.item);
  fail(STRIDA_ERROR_INDEX, {"index", bad.axis},
       "expected an index in [%" PRId64 ", %" PRId64 ") for axis %d of extent %" PRId64
       ", got %s at position %" PRId64 "%s",
       -bad.extent, bad.extent, bad.axis, bad.extent, entry, bad.position, item);
}

}  // namespace strida
