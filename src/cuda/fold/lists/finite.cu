#include "cuda/fold/lists/finite.hpp"

#include "cuda/fold/lists/list.cuh"
#include "cuda/runtime/indexer.cuh"
#include "ops/lists/lists.hpp"

namespace strida::cuda {
namespace {

constexpr int kSlots = tuning::kFiniteSlots;

// Works on the units of a Packed: single elements, or pairs of 16-bit ones.
template <class Floats>
struct Units {
  using Raw = typename Floats::Raw;
  using Real = typename Floats::Real;
  using Unit = typename Packed<Raw>::Unit;
  static constexpr DType kType = Floats::type;
  static constexpr Unit kEach = sizeof(Raw) == 2 ? 0x10001 : 1;
  static constexpr Unit kSigns = kEach * sign_bit(kType);

  // The sign bit of each element that is not finite. Only a full exponent field carries into it.
  STRIDA_DEVICE static Unit non_finite(Unit unit) {
    constexpr Unit kExponents = kEach * infinity_bits(kType);
    return ((unit & kExponents) + (kSigns - kExponents)) & kSigns;
  }

  // Elements that are not finite stay as they are.
  STRIDA_DEVICE static Unit times(Unit unit, Real factor) {
    if constexpr (sizeof(Raw) == 2) {
      const auto values = Floats::template values<float>(Packed<Raw, 2>{{unit}});
      uint32_t products = Floats::pair_of(values[0] * factor, values[1] * factor);
      // Only a factor that is not finite makes a NaN, and then no product is finite. The maximum
      // gives each NaN the same bits, and the mask leaves those of the canonical one.
      constexpr Unit kCanonical = kSigns | kEach * canonical_nan_bits(kType);
      products =
          Floats::larger_pair(products, products) & (factor - factor == 0 ? ~0U : kCanonical);
      const uint32_t kept = (non_finite(unit) >> 15) * 0xffff;
      return (unit & kept) | (products & ~kept);
    } else {
      return non_finite(unit) != 0 ? unit : from_real<Raw>(to_real(unit, kType) * factor, kType);
    }
  }

  template <int N>
  STRIDA_DEVICE static void scale(Packed<Raw, N>& items, Real factor) {
    STRIDA_UNROLL
    for (Unit& unit : items.units) unit = times(unit, factor);
  }

  template <int N>
  STRIDA_DEVICE static Unit non_finite(const Packed<Raw, N>& items) {
    Unit found = 0;
    STRIDA_UNROLL
    for (const Unit unit : items.units) found |= non_finite(unit);
    return found;
  }
};

// What the kernels share. A warp checks, and scales, a tile of one tensor.
struct Check {
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kThreadsPerTile = kWarpSize;
  static constexpr int kBlocksPerSm = tuning::kFoldUsualBlocksPerSm;

  ListScale scale;
  uint32_t* flag;

  template <class Floats>
  STRIDA_DEVICE auto factor() const {
    return static_cast<typename Floats::Real>(
        scale.on_device != nullptr ? load_double(scale.on_device, scale.type) : scale.on_host);
  }

  // Checks up to N elements, `step` bytes apart.
  template <class Floats, int N>
  STRIDA_DEVICE bool check_elements(std::byte* first, int64_t step, int count) const {
    using Raw = typename Floats::Raw;
    if (count <= 0) return false;
    // The first element stands in for absent ones. A zero could turn into NaN.
    auto items =
        Packed<Raw, N>::of([&](int i) { return load<Raw>(first + (i < count ? i * step : 0)); });
    if (scale.is_given) {
      Units<Floats>::scale(items, factor<Floats>());
      STRIDA_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i < count) store(first + i * step, items[i]);
      }
    }
    return Units<Floats>::non_finite(items) != 0;
  }

  // The same for up to kSlots 8-bit floats.
  STRIDA_DEVICE bool check_float8(DType type, std::byte* first, int64_t step, int count) const {
    const auto is_finite = [mask = non_finite_bits(type)](uint8_t bits) {
      return (bits & mask) != mask;
    };
    const auto items = make_pack<kSlots>(
        [&](int i) -> uint32_t { return i < count ? load<uint8_t>(first + i * step) : 0; });
    bool found = false;
    STRIDA_UNROLL
    for (int i = 0; i < kSlots; ++i) {
      auto bits = static_cast<uint8_t>(items[i]);
      if (scale.is_given && i < count && is_finite(bits)) {
        const float product = to_real(bits, type) * factor<Float8>();
        found = found || (type == DType::kFloat8E4M3 && fabsf(product) > kMostE4M3Product);
        bits = from_real<uint8_t>(product, type);
        store(first + i * step, bits);
      }
      found = found || !is_finite(bits);
    }
    return found;
  }

  // The whole warp calls this.
  STRIDA_DEVICE void report(bool found) const {
    if (ballot(found) != 0 && lane_id() == 0) atomic_or(flag, 1);
  }
};

struct CheckDense : Check {
  static constexpr int kPacksPerTurn = kSlots * kWarpSize;
  static constexpr int kBytesPerTurn = kPacksPerTurn * kPackBytes;
  struct Entry {
    Entry() = default;
    explicit Entry(const Elements& elements)
        : data(elements.data),
          bytes(elements.axes.count() * size_of(elements.dtype)),
          type(elements.dtype) {}

    std::byte* data;
    int64_t bytes;
    DType type;
  };

  int turns;

  int64_t tiles(const Entry& entry) const { return ceil_div(entry.bytes, turns * kBytesPerTurn); }

  STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const {
    report(with_float(entry.type,
                      [&]<class Floats>(Floats) { return check_tile<Floats>(entry, tile); }));
  }

  template <class Floats>
  STRIDA_DEVICE bool check_tile(const Entry& entry, int64_t tile) const {
    const int64_t head = smaller(bytes_to_boundary(entry.data, kPackBytes), entry.bytes);
    const int64_t packs = (entry.bytes - head) / kPackBytes;
    const int64_t first = tile * turns * kPacksPerTurn;
    const auto count = static_cast<int>(smaller(packs - first, turns * kPacksPerTurn));
    const bool found = check_packs<Floats>(entry.data + head + (first + lane_id()) * kPackBytes,
                                           count - lane_id());
    if (tile != 0) return found;

    // The elements before and after the packs, one for each lane.
    int64_t offset = lane_id() * sizeof(typename Floats::Raw);
    if (offset >= head) offset += packs * kPackBytes;
    if (offset >= entry.bytes) return found;
    return check_elements<Floats, 2>(entry.data + offset, 0, 1) || found;
  }

  // One lane's share, every 32nd, of the `rest` packs from `own` on.
  template <class Floats>
  STRIDA_DEVICE bool check_packs(std::byte* own, int rest) const {
    using Loaded = Packed<typename Floats::Raw>;
    const auto by = factor<Floats>();
    typename Loaded::Unit found = 0;
    STRIDA_NO_UNROLL
    for (; rest > 0; rest -= kPacksPerTurn, own += kBytesPerTurn) {
      Loaded slots[kSlots] = {};
      STRIDA_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        const int pack = slot * kWarpSize;
        if (pack < rest) slots[slot] = load<Loaded>(own + pack * kPackBytes);
      }
      if (scale.is_given) {
        STRIDA_UNROLL
        for (int slot = 0; slot < kSlots; ++slot) {
          // An absent pack's zeros turn into NaN only if the first pack is not finite either.
          Units<Floats>::scale(slots[slot], by);
          const int pack = slot * kWarpSize;
          if (pack < rest) store(own + pack * kPackBytes, slots[slot]);
        }
      }
      STRIDA_UNROLL
      for (const Loaded& items : slots) found |= Units<Floats>::non_finite(items);
    }
    return found != 0;
  }
};

struct InOneBlock : CheckDense {
  static constexpr int kThreads = tuning::kFiniteFewThreads;
  static constexpr int kBlocksPerSm = 1;
};

// With one block in all, a barrier is enough between clearing the flag and raising it.
struct CheckFew : OverTable<InOneBlock, tuning::kFiniteFewTensors> {
  STRIDA_DEVICE void operator()() const {
    if (thread_id() == 0) *flag = 0;
    sync_block();
    OverTable::operator()();
  }
};

// Any other layout. A group of lanes takes a segment of a line, kSlots elements for each lane.
struct CheckStrided : Check {
  struct Entry {
    Entry() = default;
    explicit Entry(Elements elements)
        : data(elements.data),
          type(elements.dtype),
          line(elements.axes.remove(elements.axes.rank - 1)),
          log_lanes(std::min(ceil_log2(ceil_div(line.extent, kSlots)), kLogWarpSize)),
          segments_per_line(ceil_div(line.extent, kSlots << log_lanes)),
          segments(elements.axes.count() * static_cast<int64_t>(segments_per_line.value())),
          lines(elements.axes) {}

    int64_t tiles() const { return ceil_div(segments, kWarpSize >> log_lanes); }

    std::byte* data;
    DType type;
    Axis<1> line;
    int log_lanes;
    Divisor<uint64_t> segments_per_line;
    int64_t segments;
    Indexer<1> lines;
  };

  STRIDA_DEVICE void run(const Entry& entry, int64_t tile) const {
    const int log_lanes = entry.log_lanes;
    uint64_t place = tile * (kWarpSize >> log_lanes) + (lane_id() >> log_lanes);
    const bool exists = static_cast<int64_t>(place) < entry.segments;
    const int64_t first = (entry.segments_per_line.peel(place) * kSlots << log_lanes) +
                          (lane_id() & ((1 << log_lanes) - 1));
    const int64_t own = ((entry.line.extent - first - 1) >> log_lanes) + 1;
    const int count = exists ? static_cast<int>(smaller(own, kSlots)) : 0;
    const int64_t stride = entry.line.stride[0];
    std::byte* start = entry.data + entry.lines(place)[0] + first * stride;
    if (size_of(entry.type) == 1)
      return report(check_float8(entry.type, start, stride << log_lanes, count));
    report(with_float(entry.type, [&]<class Floats>(Floats) {
      return check_elements<Floats, kSlots>(start, stride << log_lanes, count);
    }));
  }
};

// Elements that repeat are checked once. Such axes come first.
Elements distinct_elements(const ListReader& reader, int64_t item) {
  Elements elements = reader.elements(item);
  Axes<1>& axes = elements.axes;
  while (elements.count > 1 && axes.rank > 0 && axes[0].stride[0] == 0) axes.remove(0);
  if (axes.rank == 0) axes.simplify(0);
  return elements;
}

// False if the list is too large for it, or has a tensor that is not dense.
bool check_in_one_block(const Queue& queue, const TensorList& tensors, const Check& check) {
  if (tensors.size() > capacity(tuning::kFiniteFewTensors, 1) ||
      tensors.total_bytes() > capacity(tuning::kFiniteFewTiles, 1) * CheckDense::kBytesPerTurn) {
    return false;
  }
  const ListReader reader(tensors);
  CheckFew few{};
  static_cast<CheckDense&>(few) = {check, 1};
  for (int64_t item = 0; item < tensors.size(); ++item) {
    const Elements elements = distinct_elements(reader, item);
    if (elements.count == 0) continue;
    if (!is_dense(elements)) return false;
    const auto& entry = few.entries[few.size] = CheckDense::Entry(elements);
    few.first_tiles[few.size + 1] = few.first_tiles[few.size] + few.tiles(entry);
    ++few.size;
  }
  launch(queue, few, 1);
  return true;
}

}  // namespace

void scale_and_check(const Queue& queue, const TensorList& tensors, const ListScale& scale,
                     uint32_t* flag) {
  const Check check{scale, flag};
  if (check_in_one_block(queue, tensors, check)) return;

  queue.fill(flag, 0, sizeof *flag);
  const CheckDense check_dense{
      check, turns_per_tile(tensors.total_bytes() / CheckDense::kBytesPerTurn, queue.limits)};
  Batch<CheckDense> dense(queue, check_dense);
  Batch<CheckStrided> strided(queue, {check});
  const ListReader reader(tensors);
  for (int64_t item = 0; item < tensors.size(); ++item) {
    const Elements elements = distinct_elements(reader, item);
    if (elements.count == 0) continue;
    if (is_dense(elements)) {
      const CheckDense::Entry entry(elements);
      dense.add(entry, check_dense.tiles(entry));
    } else {
      const CheckStrided::Entry entry(elements);
      strided.add(entry, entry.tiles());
    }
  }
  dense.flush();
  strided.flush();
}

}  // namespace strida::cuda
