// The order of core/windows.hpp for single numbers: a CUDA thread's work, and the CPU's second try.
#pragma once

#include "ops/folds/second_try.hpp"
#include "ops/moving.hpp"

// A CUDA thread's array stays in registers only if the loops over it are unrolled.
#ifdef __CUDA_ARCH__
#define STRIDA_UNROLL_ON_DEVICE _Pragma("unroll")
#else
#define STRIDA_UNROLL_ON_DEVICE
#endif

namespace strida {

// Whether this element of 8 bytes can make plain float64 give other bits than Unbounded does.
STRIDA_FORMULA bool asks_for_second_try(double element, DType type) {
  const double size = magnitude_of(element);
  if (!is_float(type)) return size >= 0x1p53;
  return (size > 0x1p300 && size < HUGE_VAL) || (size > 0 && size < 0x1p-300);
}

// One series. Real is double or Unbounded. Element is float, double, or void for any type.
template <WindowFold kFold, class Real, class Element = void>
struct WindowSeries {
  using Run = MovingOf<kFold, Real>;
  using State = typename Run::State;

  // Of the segment that starts here.
  STRIDA_FORMULA State segment(int64_t start) const {
    Run run;
    run.start();
    for (int64_t position = start; position < start + windows.tile; ++position) add(run, position);
    return run.state();
  }

  // Calls write(position, result) for up to kCount results of the tile at `first`, from `start` on.
  // `core` is null if there is none.
  template <int kCount, class Write>
  STRIDA_FORMULA void results(int64_t first, int64_t start, const State* core, Write write) const {
    typename Run::Sums heads[kCount];
    Run run;
    run.start();
    const int64_t head = windows.head_of(start);
    const int64_t head_end = windows.core_of(first);
    for (int64_t position = head_end - 1; position >= head + kCount; --position) add(run, position);
    STRIDA_UNROLL_ON_DEVICE
    for (int i = kCount - 1; i >= 0; --i) {
      add(run, head + i < head_end ? head + i : -1);
      heads[i] = run.sums;
    }
    const Real anchor = anchor_of(run.anchor);

    run.start();
    if (core != nullptr) run.start(*core);
    for (int64_t result = first; result < start; ++result) add(run, windows.tail_of(result));
    const int64_t count = lesser(first + windows.tile, windows.length) - start;
    STRIDA_UNROLL_ON_DEVICE
    for (int i = 0; i < kCount; ++i) {
      if (i >= count) break;
      add(run, windows.tail_of(start + i));
      write(start + i, static_cast<double>(run.result(heads[i], anchor, rule)));
    }
  }

  // For the elements from `first` to before `end`.
  STRIDA_FORMULA bool needs_second_try(int64_t first, int64_t end) const {
    for (int64_t at = first < 0 ? 0 : first; at < lesser(end, windows.length); ++at) {
      if (asks_for_second_try(load_double(x + at * step, type), type)) return true;
    }
    return false;
  }

  STRIDA_FORMULA void add(Run& run, int64_t position) const {
    const bool exists = static_cast<uint64_t>(position) < static_cast<uint64_t>(windows.length);
    const std::byte* element = x + (exists ? position : 0) * step;
    if constexpr (!std::is_void_v<Element>) {
      run.add(choose<double>(exists, load<Element>(element), NAN), rule);
    } else if constexpr (std::is_same_v<Real, double>) {
      if (exists) run.add(load_double(element, type), rule);
    } else if (exists) {
      run.add(Real(load_double(element, type)), rule, Real(rest_of(load<uint64_t>(element), type)));
    }
  }

  Windows windows;
  MovingRule<Real> rule;
  const std::byte* x;
  int64_t step;
  DType type;  // of 8 bytes in a second try
};

}  // namespace strida
