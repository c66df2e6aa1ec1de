#include "cpu/fold/groups/labels.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/fold/kernels/groups.hpp"

namespace strida::cpu {

const int64_t* read_labels(const Labels& labels, int64_t first, int64_t count, int64_t* buffer) {
  const bool is_wide = size_of(labels.type) == 8;
  if (is_wide && labels.stride == 8) return reinterpret_cast<const int64_t*>(labels.at(first));
  convert_block({labels.at(first),
                 reinterpret_cast<std::byte*>(buffer),
                 {1, {}},
                 {count, {labels.stride, 8}}},
                labels.type, is_wide ? labels.type : DType::kUInt64);
  return buffer;
}

bool any_is_bad(const Labels& labels, const int64_t* read, int64_t count) {
  return group_kernels().has_bad_label(read, count, labels.size, is_signed_integer(labels.type));
}

void require_good_labels(const Labels& labels) {
  for (int64_t position = 0; position < labels.count; ++position) {
    if (load_saturated(labels.at(position), labels.type) >= labels.size)
      fail_bad_index(labels.bad(position, load_integer(labels.at(position), labels.type)));
  }
}

void fail_bad_labels(const Labels& labels) {
  require_good_labels(labels);
  fail(STRIDA_ERROR_INDEX, "labels",
       "expected labels below %" PRId64 ", got one that changed during the call", labels.size);
}

}  // namespace strida::cpu
