#include "cpu/mesh/index.hpp"

#include "cpu/mesh/tuning.hpp"

#include <algorithm>
#include <atomic>
#include <type_traits>

namespace strida::cpu {
namespace {

using namespace tuning::mesh;

// The vector kernels for `count` entries of a vector, or null if they do not apply or pay.
template <class T>
const IndexKernels* kernels_for(const IndexVector& index, int64_t count) {
  const bool applies = std::is_signed_v<T> && sizeof(T) >= 4 && index.stride == sizeof(T);
  return applies && count >= kLeastVectorEntries ? &index_kernels(sizeof(T) == 8) : nullptr;
}

// Calls visit(T{}) with the C++ type of an integer type.
template <class Visit>
auto with_integer_type(DType type, Visit visit) {
  switch (type) {
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kUInt8:
      return visit(uint8_t{});
    case DType::kUInt16:
      return visit(uint16_t{});
    case DType::kUInt32:
      return visit(uint32_t{});
    case DType::kUInt64:
      return visit(uint64_t{});
    default:
      return visit(int64_t{});
  }
}

// Sign- or zero-extended. The atomic load keeps the compiler from reading again after the check.
template <class T>
uint64_t read_entry(const std::byte* address) {
  return static_cast<uint64_t>(
      __atomic_load_n(reinterpret_cast<const T*>(address), __ATOMIC_RELAXED));
}

// The first bad one among the entries of all items, laid end to end, or INT64_MAX.
template <class T>
int64_t find_bad(const IndexVector& index, int64_t length, uint64_t extent, Range range) {
  const uint64_t lowest = std::is_signed_v<T> ? -extent : 0;
  const uint64_t valid = extent - lowest;
  const int64_t stride = index.stride;
  const IndexKernels* const kernels = kernels_for<T>(index, length);
  int64_t item = range.begin / length;
  for (int64_t place = range.begin; place < range.end; ++item) {
    const std::byte* const entries = index.data + item * index.batch_stride;
    const int64_t first = item * length;
    const int64_t end = std::min(length, range.end - first);
    int64_t entry = place - first;
    if (kernels != nullptr)
      entry +=
          kernels->pass_good(entries + entry * stride, end - entry, static_cast<int64_t>(extent));
#pragma GCC unroll 4
    for (; entry < end; ++entry) {
      if (read_entry<T>(entries + entry * stride) - lowest >= valid) return first + entry;
    }
    place = first + end;
  }
  return INT64_MAX;
}

void check_axis(const MeshProblem& problem, const MeshAxis& axis, const Team& team) {
  const IndexVector& index = axis.index;
  const bool all_are_valid =
      size_of(index.dtype) < 4 && axis.extent >> (8 * size_of(index.dtype)) != 0;
  if (all_are_valid) return;
  const int64_t length = index.stride == 0 ? 1 : axis.length;
  const int64_t count = length * (index.batch_stride == 0 ? 1 : problem.batch.length);
  // The items' vectors are checked as one if they lie evenly spaced, as single entries always do.
  IndexVector all = index;
  if (length == 1) all.stride = index.batch_stride;
  const bool is_one_vector = continues(all.batch_stride, all.stride, length);

  std::atomic<int64_t> first_bad = INT64_MAX;
  const auto check = [&](int64_t begin, int64_t end, int /*worker*/) {
    const int64_t bad = with_integer_type(index.dtype, [&]<class T>(T) {
      return find_bad<T>(all, is_one_vector ? count : length, axis.extent, {begin, end});
    });
    int64_t known = first_bad.load();
    while (bad < known && !first_bad.compare_exchange_weak(known, bad)) {
    }
  };
  if (count < kLeastSharedEntries) {
    check(0, count, 0);
  } else {
    team.for_ranges(count, check);
  }
  if (first_bad == INT64_MAX) return;

  const int64_t item = first_bad / length;
  const int64_t position = first_bad % length;
  const std::byte* entry = index.data + item * index.batch_stride + position * index.stride;
  fail_bad_index({axis.given_axis, !is_signed_integer(index.dtype), problem.batched ? item : -1,
                  position, load_integer(entry, index.dtype), axis.extent});
}

// Everything is taken by value, so that the stores cannot alias it.
template <class T>
Places expand_indexed(const Places parents, const MeshAxis axis, const Range range, const bool skip,
                      const Owner owner, Places children) {
  const auto extent = static_cast<uint64_t>(axis.extent);
  const uint64_t wrap = std::is_signed_v<T> && !skip ? extent : 0;
  const int64_t length = range.length();
  const IndexKernels* const kernels = kernels_for<T>(axis.index, length);
  for (int64_t parent = 0; parent < parents.count; ++parent) {
    const int64_t first_child = children.count;
    const int64_t item = parents.item[parent];
    const int64_t x = parents.x[parent];
    const int64_t other = parents.other[parent] + range.begin * axis.other_stride;
    const std::byte* const entries =
        axis.index.data + item * axis.index.batch_stride + range.begin * axis.index.stride;

    int64_t entry = 0;
    if (kernels != nullptr) {
      Places appended = children;  // a copy, so that `children` can stay in registers
      entry = kernels->resolve(
          {entries, length, extent, wrap, x, axis.x_stride, other, axis.other_stride, owner},
          appended);
      children = appended;
    }
    if (entry == 0 &&
        owner.count == 1) {  // the usual entries, which need neither wrapping nor dropping
#pragma GCC unroll 4
      for (; entry < length; ++entry) {
        const uint64_t position = read_entry<T>(entries + entry * axis.index.stride);
        if (position >= extent) break;
        children.x[first_child + entry] = x + static_cast<int64_t>(position) * axis.x_stride;
        children.other[first_child + entry] = other + entry * axis.other_stride;
      }
      children.count += entry;
    }
    for (; entry < length; ++entry) {  // without branches on the data
      uint64_t position = read_entry<T>(entries + entry * axis.index.stride);
      position += wrap & -(position >> 63);
      const int64_t inside = position < extent ? 1 : 0;
      children.x[children.count] = static_cast<int64_t>(x + position * axis.x_stride);
      children.other[children.count] = other + entry * axis.other_stride;
      if (children.padding != nullptr) {
        children.padding[children.padding_count] = other + entry * axis.other_stride;
        children.padding_count += 1 - inside;
      }
      children.count += inside & (owner.owns(position) ? 1 : 0);
    }
    if (children.item != nullptr) {
      std::fill(children.item + first_child, children.item + children.count, item);
    }
  }
  return children;
}

Places expand_whole(const Places parents, const MeshAxis axis, const Range range, Places children) {
  for (int64_t parent = 0; parent < parents.count; ++parent) {
    const int64_t x = parents.x[parent];
    const int64_t other = parents.other[parent];
    if (children.item != nullptr) {
      std::fill_n(children.item + children.count, range.length(), parents.item[parent]);
    }
    for (int64_t position = range.begin; position < range.end; ++position, ++children.count) {
      children.x[children.count] = x + position * axis.x_stride;
      children.other[children.count] = other + position * axis.other_stride;
    }
  }
  return children;
}

}  // namespace

void check_indices(const MeshProblem& problem, const Team& team) {
  if (problem.skip || problem.batch.length == 0) return;
  for (int given = 0; given < problem.result.shape.rank; ++given) {
    for (int place = 0; place < problem.rank; ++place) {
      const MeshAxis& axis = problem.axes[place];
      if (axis.indexed && axis.given_axis == given && axis.length > 0) {
        check_axis(problem, axis, team);
      }
    }
  }
}

void expand(const Places& parents, const MeshAxis& axis, Range range, bool skip, Owner owner,
            Places& children) {
  children.count = children.padding_count = 0;
  if (!axis.indexed) {
    children = expand_whole(parents, axis, range, children);
    return;
  }
  children = with_integer_type(axis.index.dtype, [&]<class T>(T) {
    return expand_indexed<T>(parents, axis, range, skip, owner, children);
  });
}

}  // namespace strida::cpu
