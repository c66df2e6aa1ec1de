// Marking and listing the elements that pass a test, and scoring those under a mask.
#include "cpu/topk/kernels/filters.hpp"

#include <bit>

#include "cpu/runtime/kernels/by_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/topk/kernels/filters.cpp"
#include "cpu/runtime/kernels/targets.hpp"
// After targets.hpp:
#include "cpu/topk/kernels/scores-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::cpu::HWY_NAMESPACE {
namespace {

// `count` is positive. Lanes beyond it are zero.
template <class D>
HWY_INLINE hn::Vec<D> load_up_to(D d, const void* from, int64_t count) {
  return HWY_LIKELY(count >= kLanes<D>) ? load_vector(d, from) : load_part(d, from, count);
}

template <class Signed>
void keep(const Patterns& patterns, const MarkedRun& run, Marks& marks) {
  using D = Full<Signed>;
  constexpr int64_t kWordBytes = Marks::kPerWord * sizeof(Signed);
  // With the top bit flipped on both sides, a signed comparison orders unsigned distances.
  const auto start = hn::Set(D(), static_cast<Signed>(patterns.start ^ kLowest<Signed>));
  const auto span = hn::Set(D(), static_cast<Signed>(patterns.span ^ kLowest<Signed>));
  const auto flip = hn::Set(D(), static_cast<Signed>(patterns.negative_flip));
  const auto fails = [&](hn::Vec<D> bits) HWY_ATTR {
    const auto ordered = hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), flip));
    return hn::BitsFromMask(D(), hn::Gt(hn::Sub(ordered, start), span));
  };
  const std::byte* const first = run.first;
  const int64_t bytes = marks.length * static_cast<int64_t>(sizeof(Signed));
  // Where few words have marks, fetching ahead would load what is never read.
  const bool is_stream =
      run.next != 0 && static_cast<int64_t>(hwy::PopCount(marks.in_use)) * kWordBytes >= bytes / 2;
  const int64_t lead = is_stream ? HWY_MIN(kStreamLead, bytes) : 0;
  const auto to_next = static_cast<int64_t>(run.next - reinterpret_cast<uintptr_t>(first) - bytes);
  uint64_t in_use = 0;
  for (uint64_t rest = marks.in_use; rest != 0; rest &= rest - 1) {
    const int word = std::countr_zero(rest);
    const int64_t offset = word * kWordBytes;
    const std::byte* from = first + offset;
    uint64_t failed = 0;
    if (HWY_LIKELY(offset + kWordBytes <= bytes)) {
      const uint64_t ahead = static_cast<uint64_t>(lead) + (offset + lead < bytes ? 0 : to_next);
#pragma GCC unroll 8
      for (int64_t line = 0; line < kWordBytes; line += 64) {
        prefetch(from + line, static_cast<int64_t>(ahead));
      }
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < Marks::kPerWord; lane += kLanes<D>) {
        failed |= fails(load_vector(D(), from + lane * sizeof(Signed))) << lane;
      }
    } else {
      const int64_t count = marks.length - word * Marks::kPerWord;
      for (int64_t lane = 0; lane < count; lane += kLanes<D>) {
        failed |= fails(load_up_to(D(), from + lane * sizeof(Signed), count - lane)) << lane;
      }
    }
    const uint64_t kept = marks.words[word] &= ~failed;
    in_use |= uint64_t{kept != 0} << word;
  }
  marks.in_use = in_use;
}

template <class T>
int64_t collect(const Marks& marks, const std::byte* run, int64_t first, std::byte* values,
                int64_t* positions) {
  const Full<int64_t> d;
  const auto* from = reinterpret_cast<const T*>(run);
  auto* to = reinterpret_cast<T*>(values);
  int64_t count = 0;
  for (uint64_t rest = marks.in_use; rest != 0; rest &= rest - 1) {
    const int word = std::countr_zero(rest);
    const int64_t start = word * Marks::kPerWord;
    uint64_t bits = marks.words[word];
    if (bits == UINT64_MAX) {
      for (int64_t lane = 0; lane < Marks::kPerWord; lane += kLanes<Full<T>>) {
        hn::StoreU(hn::LoadU(Full<T>(), from + start + lane), Full<T>(), to + count + lane);
      }
      for (int64_t lane = 0; lane < Marks::kPerWord; lane += kLanes<Full<int64_t>>) {
        hn::StoreU(hn::Iota(d, first + start + lane), d, positions + count + lane);
      }
      count += Marks::kPerWord;
      continue;
    }
    for (; bits != 0; bits &= bits - 1, ++count) {
      const int64_t place = start + std::countr_zero(bits);
      to[count] = from[place];
      positions[count] = first + place;
    }
  }
  return count;
}

template <class Scores>
bool masked_scores(const RankKey& key, const RowsUnderMask& masked, int64_t absent,
                   std::byte* out) {
  using D = typename Scores::D;
  using Input = typename Scores::Input;
  using Score = typename Scores::Score;
  constexpr int64_t kSize = sizeof(hn::TFromD<Input>);
  constexpr bool kMayTie = std::is_same_v<hn::TFromD<Input>, std::make_unsigned_t<Score>>;
  const hn::Rebind<uint8_t, D> bools;
  const Scores score_of(key);
  const auto [rows, mask, mask_stride] = masked;
  const auto filler = hn::Set(D(), static_cast<Score>(absent));
  // Columns go on in the next batch, and rows further on in this one.
  const int64_t lead = rows.count == 1 ? kStreamLead / kSize : rows.length;
  auto ties = hn::Zero(D());
  auto* scores = reinterpret_cast<Score*>(out);
  for (int64_t row = 0; row < rows.count; ++row, scores += rows.length) {
    const std::byte* elements = rows.first + row * rows.stride;
    const std::byte* allowed = mask + row * mask_stride;
    for (int64_t place = 0; place < rows.length; place += kLanes<D>) {
      prefetch_to_level_2(reinterpret_cast<uintptr_t>(elements) + (place + lead) * kSize);
      prefetch_to_level_2(reinterpret_cast<uintptr_t>(allowed) + place + lead);
      const int64_t rest = rows.length - place;
      const auto own = score_of(load_up_to(Input(), elements + place * kSize, rest));
      const auto present = extend(D(), load_up_to(bools, allowed + place, rest));
      hn::StoreU(hn::IfThenElse(hn::Eq(present, hn::Zero(D())), filler, own), D(), scores + place);
      if constexpr (kMayTie) ties = hn::Or(ties, hn::IfThenElseZero(hn::Eq(own, filler), present));
    }
  }
  return !hn::AllTrue(D(), hn::Eq(ties, hn::Zero(D())));
}

// The number of ids that are not negative, or -1 unless they come first.
HWY_NOINLINE int64_t count_filled(const int64_t* ids, int64_t k) {
  using D = Full<int64_t>;
  int64_t filled = 0;
  for (int64_t place = 0; place < k; place += kLanes<D>) {
    const auto is_empty = hn::Lt(load_up_to(D(), ids + place, k - place), hn::Zero(D()));
    const auto valid = hn::FirstN(D(), HWY_MIN(k - place, kLanes<D>));
    const uint64_t bits = hn::BitsFromMask(D(), hn::AndNot(is_empty, valid));
    if (bits != 0 && (filled != place || (bits & (bits + 1)) != 0)) return -1;
    filled += static_cast<int64_t>(hwy::PopCount(bits));
  }
  return filled;
}

// A bit for each of `count` ids that is below the next.
HWY_NOINLINE uint64_t rising_ids(const int64_t* ids, int64_t count) {
  using D = Full<int64_t>;
  uint64_t bits = 0;
  for (int64_t place = 0; place < count; place += kLanes<D>) {
    const auto rises = hn::Lt(load_up_to(D(), ids + place, count - place),
                              load_up_to(D(), ids + place + 1, count - place));
    bits |= hn::BitsFromMask(D(), rises) << place;
  }
  return bits;
}

template <class Scores>
int64_t count_in_order(const RankKey& key, const std::byte* values, const int64_t* ids, int64_t k) {
  using D = typename Scores::D;
  using Input = typename Scores::Input;
  const auto* slots = reinterpret_cast<const hn::TFromD<Input>*>(values);
  const Scores score_of(key);
  const int64_t filled = count_filled(ids, k);
  for (int64_t place = 0; place < filled - 1; place += kLanes<D>) {
    const int64_t pairs = HWY_MIN(filled - 1 - place, kLanes<D>);
    const auto own = score_of(load_up_to(Input(), slots + place, pairs));
    const auto next = score_of(load_up_to(Input(), slots + place + 1, pairs));
    const uint64_t open = hn::BitsFromMask(D(), hn::MaskedLe(hn::FirstN(D(), pairs), own, next));
    if (HWY_LIKELY(open == 0)) continue;
    const uint64_t tied = hn::BitsFromMask(D(), hn::Eq(own, next));
    if ((open & ~(tied & rising_ids(ids + place, pairs))) != 0) return -1;
  }
  return filled;
}

constexpr auto kKernels = by_type([]<DType kType>() -> FilterKernels {
  if constexpr (!is_complex(kType)) {
    using Signed = hwy::SignedFromSize<size_of(kType)>;
    using Scores = ScoresOf<kType>;
    return {&keep<Signed>, &collect<Signed>, &masked_scores<Scores>, &count_in_order<Scores>};
  }
  return {};
});

}  // namespace
}  // namespace strida::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::cpu {

const FilterKernels& filter_kernels(DType dtype) { return STRIDA_FOR_ISA(kKernels)[dtype]; }

}  // namespace strida::cpu
#endif
