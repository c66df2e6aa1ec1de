#include "cpu/operators/masks.hpp"

#include <bit>

#include "cpu/bools/kernels/bools.hpp"
#include "cpu/runtime/team.hpp"

namespace strida::cpu {
namespace {

// Each worker takes one stretch of the mask. Calls body(first, length, true before, true inside).
template <class Body>
void for_stretches(const std::byte* mask, int64_t length, int64_t element_size, int64_t count,
                   const Body& body) {
  if (count == 0) return;
  Call call{{}, nullptr, nullptr, nullptr, Workspace(Step::kRun, nullptr, 0)};
  const int64_t lines_touched = std::min(count * kCacheLine, length * element_size);
  const Team team(call, static_cast<double>(length + lines_touched + count * element_size));
  const int64_t step = ceil_div(length, team.workers());
  const int64_t stretches = ceil_div(length, step);
  int64_t starts[STRIDA_MAX_THREADS + 1] = {};
  team.for_each(stretches - 1, [&](int64_t stretch, int /*worker*/) {
    starts[stretch + 1] = count_true(mask + stretch * step, step);
  });
  for (int64_t stretch = 1; stretch < stretches; ++stretch) {
    starts[stretch] = std::min(count, starts[stretch - 1] + starts[stretch]);
  }
  starts[stretches] = count;
  team.for_each(stretches, [&](int64_t stretch, int /*worker*/) {
    const int64_t first = stretch * step;
    body(first, std::min(step, length - first), starts[stretch],
         starts[stretch + 1] - starts[stretch]);
  });
}

}  // namespace

int64_t count_true(const std::byte* mask, int64_t length) {
  return bool_kernels().count_true(mask, length);
}

void compress(const std::byte* mask, int64_t length, const std::byte* x, int64_t element_size,
              std::byte* out, int64_t count) {
  const auto kernel = bool_kernels().compress[std::countr_zero<uint64_t>(element_size)];
  for_stretches(mask, length, element_size, count,
                [&](int64_t first, int64_t places, int64_t before, int64_t inside) {
                  kernel({mask + first, places, x == nullptr ? nullptr : x + first * element_size,
                          first, out + before * element_size, inside});
                });
}

void expand(const std::byte* mask, int64_t length, std::byte* x, int64_t element_size,
            const std::byte* values, bool repeats, int64_t count) {
  const auto kernel = bool_kernels().expand[std::countr_zero<uint64_t>(element_size)];
  for_stretches(mask, length, element_size, count,
                [&](int64_t first, int64_t places, int64_t before, int64_t inside) {
                  kernel({mask + first, places, x + first * element_size,
                          values + (repeats ? 0 : before * element_size), repeats, inside});
                });
}

}  // namespace strida::cpu
