// How kernels read a panel. Included once for each Highway target.
#if defined(STRIDA_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_PANEL_INL
#undef STRIDA_PANEL_INL
#else
#define STRIDA_PANEL_INL
#endif

#include "cpu/moving/kernels/windows.hpp"
#include "cpu/runtime/kernels/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Some neighbouring lanes of a panel's rows.
template <class Element>
class Column {
 public:
  HWY_INLINE Column(const PanelRows& rows, int64_t lane)
      : first_(rows.at_begin + lane * sizeof(Element)),
        pitch_(rows.pitch),
        begin_(rows.begin),
        count_(rows.end - rows.begin) {}

  HWY_INLINE const Element* operator[](int64_t row) const {
    const auto place = static_cast<uint64_t>(row - begin_);
    if (HWY_UNLIKELY(place >= count_)) return kAbsent;
    return reinterpret_cast<const Element*>(first_ + static_cast<int64_t>(place) * pitch_);
  }

 private:
  static constexpr Element kAbsent[kLeastLanes] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN,
                                                   NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};

  const std::byte* first_;
  int64_t pitch_;
  int64_t begin_;
  uint64_t count_;
};

// The share of a column of kStep lanes in what is fetched. The processor's own prefetcher does not
// follow so many rows (the cube, and 1000 series of 20,000).
template <int64_t kStep>
class Fetcher {
 public:
  HWY_INLINE Fetcher(const Ahead& ahead, int64_t lane, int64_t row)
      : step_(ahead.row_step * (ahead.is_turned ? kStep : 1)),
        next_(ahead.first + lane * ahead.lane_step + row * step_) {}

  HWY_INLINE void fetch_row() {
    prefetch_to_level_2(next_);
    next_ += step_;
  }

 private:
  uintptr_t step_;
  uintptr_t next_;
};

// Calls body(lane) for steps of kStep lanes. The last step overlaps its neighbour.
template <int64_t kStep, class Body>
HWY_INLINE void for_columns(int64_t lanes, Body body) {
  const int64_t last = HWY_MAX(lanes - kStep, 0);
  for (int64_t lane = 0; lane < lanes; lane += kStep) body(HWY_MIN(lane, last));
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
