// Add. A thread owns a few elements of x and adds their sources in the contract's order, in
// registers. Its elements lie along a whole axis, so they share their runs of duplicates.
#include <cstring>
#include <utility>

#include "cuda/mesh/block_tables.cuh"
#include "cuda/mesh/mesh.cuh"
#include "cuda/mesh/sums.cuh"
#include "cuda/mesh/walk.cuh"
#include "cuda/runtime/launch.cuh"

namespace strida::cuda::meshing {
namespace {

// A thread's place, and for one choice among the duplicates on the outer indexed levels, its run of
// duplicates on the innermost one.
struct Sources {
  int64_t x_offset;        // kNowhere unless this place is a writer
  int64_t base;            // in the values
  const int64_t* offsets;  // from the base, for each of the run; null if no level is indexed
  int64_t count;
  int64_t choices;
  int strips;  // that have a unit at this thread's step
};

// What all the kernels of an add have in common.
struct Destinations {
  Walk walk;
  Indices indices;
  Tables tables;
  std::byte* x;
  const std::byte* values;  // null if the constant is added everywhere

  // Choices count in the row-major order of the values.
  STRIDA_DEVICE Sources find_sources(std::byte* memory, int64_t item, uint64_t within_item,
                                     int64_t choice) const {
    Sources found = {item * walk.items.x_stride, item * walk.items.other_stride, nullptr, 1, 1, 0};
    bool is_writer = true;
    const int64_t cut_step =
        walk.for_each_level(within_item, [&](const Level& level, int64_t step) {
          if (!level.is_indexed()) {
            found.x_offset += step * level.x_stride;
            found.base += step * level.other_stride;
            return;
          }
          const Table& table = tables.of_axis[level.axis];
          const int64_t own = item * table.item_stride + step;
          const int64_t end = table.run_ends.in(memory)[own];
          const int64_t first = table.run_firsts.exists() ? table.run_firsts.in(memory)[own] : own;
          const int64_t x_offset =
              table.x_offsets.exists() ? table.x_offsets.in(memory)[own] : step * level.x_stride;
          const int64_t count = end - first;
          is_writer = is_writer && count > 0;
          if (!is_writer) return;
          found.x_offset += x_offset;
          const int64_t* run = table.value_offsets.in(memory) + first;
          if (found.offsets == nullptr) {
            found.offsets = run;
            found.count = count;
            return;
          }
          // Only duplicates on two outer levels at once need a division.
          const int64_t rest = choice < count ? 0 : (count == 1 ? choice : choice / count);
          found.base += run[choice - rest * count];
          found.choices *= count;
          choice = rest;
        });
    found.strips = walk.strips_with(cut_step);
    found.base += cut_step * walk.cut_level().other_stride;
    found.x_offset = is_writer ? found.x_offset + cut_step * walk.cut_level().x_stride : kNowhere;
    return found;
  }
};

// A thread owns one unit, a pack or else an element, in each of kStrips strips. The additions of a
// run cannot be reordered, but the loads of kAhead duplicates overlap.
template <class Numbers, bool kPacks, int kStrips, int kAhead>
struct Add : Destinations {
  static constexpr int kThreads = tuning::kMeshThreads;
  static_assert(kAhead <= kMostAhead);
  using Raw = typename Numbers::Raw;
  // A narrow element stays in a whole register until it is used, as in Packed.
  using Lone = std::conditional_t<sizeof(Raw) < 4, uint32_t, Raw>;
  using Unit = std::conditional_t<kPacks, Packed<Raw>, Lone>;
  using Stored = std::conditional_t<kPacks, Packed<Raw>, Raw>;
  using Units = Pack<Unit, kStrips>;
  static constexpr int kPerUnit = kPacks ? kPackBytes / sizeof(Raw) : 1;
  using Sums = Pack<typename Numbers::Sum, kStrips * kPerUnit>;
  static constexpr bool kHasDearLoads =
      sizeof(Raw) == 8 || (kStrips == 1 && requires(Numbers given) { given.value_type; });
  static constexpr int kBlocksPerSm =
      tuning::mesh_add_blocks_per_sm(kPerUnit, kHasDearLoads && !kPacks ? kStrips * kAhead : 0);

  Numbers numbers;
  Stored constant;

  STRIDA_DEVICE static Raw element(const Units& units, int i) {
    if constexpr (kPacks) {
      return units[i / kPerUnit][i % kPerUnit];
    } else {
      return static_cast<Raw>(units[i]);
    }
  }

  // Each trip also loads the offsets for the next, so that it waits for memory only once.
  STRIDA_DEVICE void add_run(Sums& sums, const Sources& sources) const {
    const int64_t* next = sources.offsets;
    const auto load_offsets = [&] { return make_pack<kAhead>([&](int i) { return next[i]; }); };
    auto offsets = next != nullptr ? load_offsets() : Pack<int64_t, kAhead>{};
    const int64_t strip_step = walk.strip() * walk.cut_level().other_stride;
    const int loaded_strips = values == nullptr ? 0 : sources.strips;
    const std::byte* from = values == nullptr ? nullptr : values + sources.base;
    STRIDA_NO_UNROLL
    for (int64_t left = sources.count; left > 0; left -= kAhead) {
      const auto count = static_cast<int>(smaller(left, kAhead));
      const auto ahead = make_pack<kAhead>([&](int i) {
        return make_pack<kStrips>([&](int strip) -> Unit {
          if (i >= count || strip >= loaded_strips) return constant;
          const std::byte* source = from + offsets[i] + strip * strip_step;
          if constexpr (requires { numbers.value_type; }) {
            return static_cast<Unit>(load_bits(source, numbers.value_type));
          } else {
            return load_input<Stored>(source);
          }
        });
      });
      if (left > kAhead) {
        next += kAhead;
        offsets = load_offsets();
      }
      STRIDA_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        if (i >= count) break;
        STRIDA_UNROLL
        for (int j = 0; j < Sums::kSize; ++j) sums[j] = numbers.add(sums[j], element(ahead[i], j));
      }
    }
  }

  STRIDA_DEVICE void add_to(std::byte* memory, int64_t item, uint64_t within_item) const {
    Sources sources = find_sources(memory, item, within_item, 0);
    if (sources.x_offset == kNowhere) return;
    std::byte* destination = x + sources.x_offset;
    const int strips = kStrips == 1 ? 1 : sources.strips;
    const auto address = [&](int strip) {
      return destination + strip * walk.strip() * walk.cut_level().x_stride;
    };
    const Units old = make_pack<kStrips>([&](int strip) -> Unit {
      return strip < strips ? load<Stored>(address(strip)) : Stored{};
    });
    Sums sums = make_pack<Sums::kSize>([&](int i) { return numbers.widen(element(old, i)); });
    STRIDA_NO_UNROLL
    for (int64_t choice = 1;; ++choice) {
      const bool is_last = choice == sources.choices;
      add_run(sums, sources);
      if (is_last) break;
      sources = find_sources(memory, item, within_item, choice);
    }

    STRIDA_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      if (strip >= strips) break;
      const auto result = [&](int i) { return numbers.narrow(sums[strip * kPerUnit + i]); };
      if constexpr (kPacks) {
        store(address(strip), Stored::of(result));
      } else {
        store(address(strip), result(0));
      }
    }
  }

  STRIDA_DEVICE void operator()() const {
    std::byte* memory = open_tables<true>(indices, tables);
    if (memory == nullptr) return;
    walk.for_each_place(
        [&](int64_t item, uint64_t within_item) { add_to(memory, item, within_item); });
  }
};

// The host's choice of a kernel.
class Adder {
 public:
  Adder(const Queue& queue, const MeshProblem& problem, const Indices& indices,
        const Tables& tables)
      : queue_(queue), problem_(problem), indices_(indices), tables_(tables) {
    bool is_innermost = true;
    for (int number = problem.rank - 1; number >= 0; --number) {
      MeshAxis& axis = problem_.axes[number];
      if (!axis.indexed) continue;
      if (std::exchange(is_innermost, false)) repeats_ = axis.length / 2 >= axis.extent;
      if (!tables.of_axis[indices.number_of(axis)].x_offsets.exists()) axis.length = axis.extent;
    }
  }

  template <class ByElements, class ByPacks>
  void add() const {
    const DType type = problem_.result.dtype;
    if (problem_.other_dtype != type) {
      return add_with<false, tuning::kMeshAddLoneElements>(
          OfNarrowerValues<ByElements>(type, problem_.other_dtype),
          Walk(problem_, indices_, false));
    }
    const Walk by_runs(problem_, indices_, true);
    if (by_runs.unit_bytes() == kPackBytes) {
      if (repeats_) return add_with<true, tuning::kMeshAddRepeatedPacks>(ByPacks(type), by_runs);
      return add_with<true, tuning::kMeshAddPacks>(ByPacks(type), by_runs);
    }
    const Walk by_elements(problem_, indices_, false);
    if (by_elements.longest_whole_level() >= tuning::kMeshAddElements.strips) {
      return add_with<false, tuning::kMeshAddElements>(ByElements(type), by_elements);
    }
    add_with<false, tuning::kMeshAddLoneElements>(ByElements(type), by_elements);
  }

 private:
  template <bool kPacks, tuning::MeshAddShape kShape, class Numbers>
  void add_with(Numbers numbers, Walk walk) const {
    using Kernel = Add<Numbers, kPacks, kShape.strips, kShape.ahead>;
    walk.cut(kShape.strips, false);
    const DType type = problem_.result.dtype;
    Kernel kernel = {{walk, indices_, tables_, problem_.x, problem_.other}, numbers, {}};
    std::memcpy(&kernel.constant, repeated(problem_.element, type).bytes, sizeof kernel.constant);
    launch(queue_, kernel, walk.blocks<Kernel>(queue_, tables_.are_in_block), tables_.shared_bytes);
  }

  const Queue& queue_;
  MeshProblem problem_;  // with the steps of each table for the length of its axis
  const Indices& indices_;
  const Tables& tables_;
  bool repeats_ = false;  // the innermost index has at least two entries for each position
};

}  // namespace

void add_elements(const Queue& queue, const MeshProblem& problem, const Indices& indices,
                  const Tables& tables) {
  const Adder adder(queue, problem, indices, tables);
  with_bits(problem.result.dtype, [&]<class Raw>(Raw) {
    if (is_float(problem.result.dtype)) return adder.add<Floats<Raw>, Floats<Raw>>();
    adder.add<Integers<Raw>, IntegerWords>();
  });
}

}  // namespace strida::cuda::meshing
