// FoldKernels::across. Included once for each Highway target.
#if defined(STRIDA_FOLD_ACROSS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FOLD_ACROSS_INL
#undef STRIDA_FOLD_ACROSS_INL
#else
#define STRIDA_FOLD_ACROSS_INL
#endif

#include "cpu/fold/kernels/fold.hpp"
#include "cpu/fold/kernels/halves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

template <class Map>
HWY_FLATTEN void fold_across(const ExtremeKey& key, const RowGroups& given, std::byte* totals) {
  using D = Full<typename Map::Totals::T>;
  using Input = typename Map::Input;
  const Map map(key);
  const auto [first, width, rows, row_stride, groups, group_stride] = given;
  const int64_t whole = width / kLanes<Input> * kBytes<Input>;
  const int64_t tail = width % kLanes<Input>;
  // A small block of adjacent rows prefetches the next block as one stream (sum of 4,000,000 x 3
  // on axis 0). Otherwise each row is a stream, which goes on in the next group. Eight streams
  // gain from fetching every line on Zen 4 too (column sums of 30 to 120 MB).
  const bool is_block = groups == 1 && row_stride < whole + kBytes<Input> && whole <= kStreamLead;
  const int64_t ahead_per_row = is_block ? kBytes<Input> : row_stride;
  const int64_t ahead_per_column = is_block ? rows * kBytes<Input> : kBytes<Input>;
  const int64_t lead = is_block ? rows * row_stride : HWY_MIN(kSideBySideLead, whole);
  const int64_t turn = groups > 1 ? whole - lead : -1;
  const int64_t to_next_group = (whole < 512 ? 4 : 1) * group_stride;
  const auto fold = [rows = rows](const auto& get) HWY_ATTR {
    if (rows == 8) return fold_by_halves<Map, 8>(get);
    const auto padded = [&](int row) HWY_ATTR { return row < rows ? get(row) : Map::identity(); };
    return rows <= 4 ? fold_by_halves<Map, 4>(padded) : fold_by_halves<Map, 8>(padded);
  };
  for (int64_t group = 0; group < groups; ++group) {
    const std::byte* start = first + group * group_stride;
    int64_t ahead = lead;
    for (int64_t column = 0; column < whole; column += kBytes<Input>, ahead += ahead_per_column) {
      if (column == turn) ahead = to_next_group;
      const auto get = [&, row_stride = row_stride](int row) HWY_ATTR {
        prefetch_to_level_2(start, ahead + row * ahead_per_row);
        return map(load_vector(Input(), start + column + row * row_stride));
      };
      const auto partial = fold(get);
#pragma GCC unroll 4
      for (int part = 0; part < Map::kParts; ++part, totals += kBytes<D>) {
        store_vector(D(), Map::part(partial, part), totals);
      }
    }
    if (tail == 0) continue;
    typename Map::V tails[8];
    for (int row = 0; row < 8; ++row) {
      tails[row] = row < rows ? map(load_part(Input(), start + whole + row * row_stride, tail))
                              : Map::identity();
    }
    const auto partial = fold_by_halves<Map, 8>([&](int row) HWY_ATTR { return tails[row]; });
    for (int part = 0; part < Map::kParts && part * kLanes<D> < tail; ++part) {
      const int64_t count = HWY_MIN(tail - part * kLanes<D>, kLanes<D>);
      store_part(D(), Map::part(partial, part), totals, count);
      totals += count * sizeof(hn::TFromD<D>);
    }
  }
}

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
