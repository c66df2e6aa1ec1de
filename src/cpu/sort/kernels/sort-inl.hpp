// Sorts places by their scores: highest first, and the lower place first among equals. Included
// once for each Highway target.
#if defined(STRIDA_SCORE_SORT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_SCORE_SORT_INL
#undef STRIDA_SCORE_SORT_INL
#else
#define STRIDA_SCORE_SORT_INL
#endif

#include <bit>

#include "core/axes.hpp"
#include "cpu/runtime/kernels/numbers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {

// Highway's quicksort, which is slow to compile. So each width has a file of its own, and a file
// that calls these must define STRIDA_ZEN4_KERNELS as those do.
void sort_ascending(uint32_t* items, int64_t count);
void sort_ascending(uint64_t* items, int64_t count);

// An item packs a score's distance from the highest, above its place. Sorting plain integers is
// several times as fast as sorting pairs, so a distance that does not fit loses its low bits, and
// the runs that then tie are sorted again.
template <class Score, class Item>
class ScoreSort {
 public:
  ScoreSort(const Score* scores, int64_t count)
      : scores_(scores), count_(count), place_bits_(std::bit_width<uint64_t>(count - 1)) {}

  // `scores` and `items` have room for a vector more than `count`.
  HWY_NOINLINE void sort(Item* items) const {
    using D = Full<Score>;
    auto highest = hn::Set(D(), scores_[0]);
    auto lowest = highest;
    for (int64_t place = 0; place < count_; place += kLanes<D>) {
      const auto scores = hn::IfThenElse(hn::FirstN(D(), HWY_MIN(count_ - place, kLanes<D>)),
                                         hn::LoadU(D(), scores_ + place), highest);
      highest = hn::Max(highest, scores);
      lowest = hn::Min(lowest, scores);
    }
    const Score top = hn::ReduceMax(D(), highest);
    const int shift = shift_for(top, hn::ReduceMin(D(), lowest));

    const Full<Item> d;
    const hn::Rebind<Unsigned, Full<Item>> narrow;
    auto places = hn::Iota(d, 0);
    for (int64_t place = 0; place < count_; place += kLanes<Full<Item>>) {
      const auto distance = hn::Sub(hn::Set(narrow, top), load_vector(narrow, scores_ + place));
      const auto kept = hn::ShiftRightSame(extend(d, distance), shift);
      hn::StoreU(hn::Or(hn::ShiftLeftSame(kept, place_bits_), places), d, items + place);
      places = hn::Add(places, hn::Set(d, kLanes<Full<Item>>));
    }
    sort_items(items, count_, shift);
  }

  int64_t place_of(Item item) const { return item & ((Item{1} << place_bits_) - 1); }

 private:
  using Unsigned = std::make_unsigned_t<Score>;

  int shift_for(Score highest, Score lowest) const {
    const int bits = std::bit_width(static_cast<Unsigned>(highest) - static_cast<Unsigned>(lowest));
    return HWY_MAX(bits + place_bits_ - 8 * static_cast<int>(sizeof(Item)), 0);
  }

  void sort_items(Item* items, int64_t count, int shift) const {
    sort_ascending(items, count);
    if (shift == 0) return;
    const Full<Item> d;
    const auto ties = [&](Item a, Item b) { return ((a ^ b) >> place_bits_) == 0; };
    for (int64_t first = 0; first + 1 < count;) {
      const auto differences =
          hn::Xor(hn::LoadU(d, items + first), hn::LoadU(d, items + first + 1));
      const intptr_t lane =
          hn::FindFirstTrue(d, hn::Eq(hn::ShiftRightSame(differences, place_bits_), hn::Zero(d)));
      first += lane < 0 ? kLanes<Full<Item>> : lane;
      if (lane < 0 || first + 1 >= count) continue;
      int64_t end = first + 2;
      while (end < count && ties(items[first], items[end])) ++end;
      sort_run(items + first, end - first);
      first = end;
    }
  }

  // The items are in the order of their places.
  void sort_run(Item* items, int64_t count) const {
    const auto score = [&](Item item) { return scores_[place_of(item)]; };
    if (count <= 8) return sort_descending(items, static_cast<int>(count), score);
    Score highest = score(items[0]);
    Score lowest = highest;
    for (int64_t index = 1; index < count; ++index) {
      highest = HWY_MAX(highest, score(items[index]));
      lowest = HWY_MIN(lowest, score(items[index]));
    }
    if (highest == lowest) return;
    const int shift = shift_for(highest, lowest);
    for (int64_t index = 0; index < count; ++index) {
      const Item distance =
          static_cast<Unsigned>(highest) - static_cast<Unsigned>(score(items[index]));
      items[index] = (distance >> shift << place_bits_) | static_cast<Item>(place_of(items[index]));
    }
    sort_items(items, count, shift);
  }

  const Score* scores_;
  int64_t count_;
  int place_bits_;
};

}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
