#include "cpu/mesh/groups.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "cpu/mesh/converting.hpp"
#include "cpu/mesh/tuning.hpp"

namespace strida::cpu {
namespace {

using namespace tuning::mesh;

static_assert((sizeof(int64_t) << kMostDigitBits) <= kTileSums * sizeof(float));

struct Pairs {
  int64_t* keys;
  int64_t* values;
};

// A stable sort by keys below `limit`. It may exchange `pairs` with `spare`.
void sort_pairs(Pairs& pairs, Pairs& spare, int64_t count, int64_t limit, int64_t* counters) {
  if (count <= kFewEntries) {
    for (int64_t next = 1; next < count; ++next) {
      for (int64_t at = next; at > 0 && pairs.keys[at - 1] > pairs.keys[at]; --at) {
        std::swap(pairs.keys[at - 1], pairs.keys[at]);
        std::swap(pairs.values[at - 1], pairs.values[at]);
      }
    }
    return;
  }
  if (std::is_sorted(pairs.keys, pairs.keys + count)) return;
  const int64_t key_bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  const int64_t most_bits =
      std::min<int64_t>(kMostDigitBits, std::bit_width(static_cast<uint64_t>(count)) + 1);
  const int64_t digit_bits = ceil_div(key_bits, ceil_div(key_bits, most_bits));
  const int64_t mask = (int64_t{1} << digit_bits) - 1;
  for (int64_t shift = 0; shift < key_bits; shift += digit_bits) {
    const Pairs from = pairs;
    const Pairs to = spare;
    std::fill_n(counters, mask + 1, 0);
    for (int64_t at = 0; at < count; ++at) ++counters[from.keys[at] >> shift & mask];
    std::exclusive_scan(counters, counters + mask + 1, counters, int64_t{0});
    for (int64_t at = 0; at < count; ++at) {
      const int64_t key = from.keys[at];
      const int64_t place = counters[key >> shift & mask]++;
      to.keys[place] = key;
      to.values[place] = from.values[at];
    }
    std::swap(pairs, spare);
  }
}

Groups group_entries(MeshAxis axis, int64_t item, bool skip, int64_t sum_bytes, int64_t* words,
                     int64_t* counters) {
  const int64_t room = Groups::words_for(axis.length) / 4;
  Pairs pairs{words, words + room};
  Pairs spare{words + 2 * room, words + 3 * room};
  const int64_t x_stride = std::exchange(axis.x_stride, 1);  // the offsets are then the positions
  int64_t zero = 0;
  Places entries{pairs.keys, pairs.values, nullptr, nullptr, 0, 0};
  expand({&zero, &zero, &item, nullptr, 1, 0}, axis, {0, axis.length}, skip, {}, entries);
  sort_pairs(pairs, spare, entries.count, axis.extent, counters);

  // Every entry is written as a group's first, and stays if it is one: no branch on the data.
  int64_t count = 0;
  int64_t previous = -1;
  for (int64_t entry = 0; entry < entries.count; ++entry) {
    const int64_t position = pairs.keys[entry];
    spare.keys[count] = entry;
    count += position != previous ? 1 : 0;
    previous = position;
    pairs.keys[count - 1] = position * x_stride;
    spare.values[entry] = (count - 1) * sum_bytes;
  }
  spare.keys[count] = entries.count;
  return {count, pairs.keys, spare.keys, pairs.values, spare.values};
}

// Adds the values of one item. Its steps are numbered like the nest: by a position or a group on
// each axis, but by a tile on the tiled one, and by a piece on the run.
class Adder {
 public:
  Adder(const GroupPlan& plan, const Groups* const* groups, int64_t item, std::byte* sums)
      : plan_(plan),
        nest_(plan.nest),
        groups_(groups),
        first_axis_(nest_.per_item ? 1 : 0),
        kernels_(narrow_add_kernels(plan.problem.result.dtype)),
        x_(plan.problem.x + item * plan.problem.batch.x_stride),
        values_(plan.problem.constant
                    ? const_cast<std::byte*>(plan.problem.element.bytes)
                    : plan.problem.other + item * plan.problem.batch.other_stride),
        sums_(sums) {}

  void add_part(int64_t part, int64_t parts) {
    const int run = nest_.list + 1;
    int64_t limits[Nest::kMostAxes];
    int64_t steps = limits[run] = ceil_div(nest_.run().length, plan_.piece);
    for (int axis = first_axis_; axis < run; ++axis) {
      limits[axis] = nest_.axes[axis].indexed ? groups_[axis]->count : nest_.axes[axis].length;
      steps *= limits[axis];
    }
    if (steps == 0) return;
    tile_ =
        std::min(plan_.piece == 1 ? kTileSums : kRunTileSums / plan_.piece, ceil_div(steps, parts));
    steps /= limits[plan_.tiled];
    steps *= limits[plan_.tiled] = ceil_div(limits[plan_.tiled], tile_);

    const Range range = part_of(steps, part, parts);
    int64_t rest = range.begin;
    for (int axis = run; axis >= first_axis_; --axis) {
      at_[axis] = rest % limits[axis];
      rest /= limits[axis];
    }
    for (int64_t step = range.begin; step < range.end; ++step) {
      add_tile();
      for (int axis = run; axis >= first_axis_ && ++at_[axis] == limits[axis]; --axis)
        at_[axis] = 0;
    }
  }

 private:
  void add_tile() {
    const MeshAxis& run = nest_.run();
    const MeshAxis& tiled = nest_.axes[plan_.tiled];
    const int64_t begin = at_[nest_.list + 1] * plan_.piece;
    const int64_t length = std::min(plan_.piece, run.length - begin);
    int64_t x = begin * run.x_stride;
    int64_t value = begin * run.other_stride;
    for (int axis = first_axis_; axis <= nest_.list; ++axis) {
      if (!nest_.axes[axis].indexed) {
        x += at_[axis] * nest_.axes[axis].x_stride;
        value += at_[axis] * nest_.axes[axis].other_stride;
      } else if (axis != plan_.tiled) {
        x += groups_[axis]->x[at_[axis]];
      }
    }

    const Groups& groups = *groups_[plan_.tiled];
    const int64_t group = at_[plan_.tiled] * tile_;
    const int64_t count = std::min(tile_, groups.count - group);
    const int64_t entry = groups.first[group];
    const int64_t zero = 0;
    const int64_t to_tile = -group * plan_.sum_bytes;
    const int64_t x_first = groups.x[group];
    const int64_t x_last = groups.x[group + count - 1];
    const Move destinations{x_ + x,
                            sums_,
                            {&zero, &zero, 0, 1},
                            {groups.x + group, nullptr, plan_.sum_bytes, count},
                            {length, run.x_stride, sizeof(float)},
                            {std::min(x_first, x_last), std::abs(x_last - x_first) + 2},
                            groups.count - group - count,
                            group > 0};
    const Move sources{
        values_ + value,
        sums_,
        {&zero, &to_tile, 0, 1},
        {groups.value + entry, groups.sum + entry, 0, groups.first[group + count] - entry},
        {length, run.other_stride, sizeof(float)},
        reach_of(tiled.length, tiled.other_stride, size_of(plan_.problem.other_dtype)),
        groups.first[groups.count] - groups.first[group + count],
        group > 0};
    kernels_.begin_sums(destinations);
    add_sources(first_axis_, sources);
    kernels_.store_sums(destinations);
  }

  // Adds every combination of the duplicates on the outer axes, in row-major order.
  void add_sources(int axis, const Move& sources) const {
    while (!nest_.axes[axis].indexed) ++axis;
    if (axis == plan_.tiled)
      return ConvertingKernel(kernels_.add_to_sums, plan_.problem, true)(sources);
    const Groups& groups = *groups_[axis];
    Move moved = sources;
    for (int64_t entry = groups.first[at_[axis]]; entry < groups.first[at_[axis] + 1]; ++entry) {
      moved.x = sources.x + groups.value[entry];
      add_sources(axis + 1, moved);
    }
  }

  const GroupPlan& plan_;
  const Nest& nest_;
  const Groups* const* groups_;  // by axis of the nest
  int first_axis_;
  const NarrowAddKernels& kernels_;
  std::byte* x_;
  std::byte* values_;
  std::byte* sums_;
  int64_t tile_ = 0;
  int64_t at_[Nest::kMostAxes] = {};
};

// A worker's memory: the sums of a tile, or the counters of a sort.
std::byte* take_tile(Arena& arena) { return arena.take(kTileSums, sizeof(float)); }

}  // namespace

GroupPlan::GroupPlan(const MeshProblem& problem) : problem(problem), nest(problem) {
  for (int axis = 0; axis <= nest.list; ++axis) {
    if (nest.axes[axis].indexed) tiled = axis;
  }
  const int64_t run = nest.run().length;
  piece = ceil_div(run, ceil_div(run, std::min(nest.piece, kRunTileSums)));
  sum_bytes = piece * static_cast<int64_t>(sizeof(float));
  if (nest.axes[tiled].indexed) return;
  // Without any index, one that selects the only position of a new axis stands in.
  static constexpr std::byte kZero{};
  nest.axes[nest.list + 2] = nest.run();
  tiled = ++nest.list;
  nest.axes[tiled] = {1, 1, 0, 0, true, 0, {&kZero, DType::kUInt8, 0, 0}};
}

GroupedAdd::GroupedAdd(const MeshProblem& problem, const Team& team) : plan_(problem), team_(team) {
  int64_t item_entries = 0;
  for (int axis = 0; axis <= plan_.nest.list; ++axis) {
    if (!plan_.nest.axes[axis].indexed) continue;
    axes_[vectors_++] = axis;
    item_entries += std::min(plan_.nest.axes[axis].length + 1, kWaveEntries);
  }
  if (plan_.nest.per_item) {
    wave_size_ = std::clamp<int64_t>(kWaveEntries / item_entries, 1, problem.batch.length);
  }
}

void GroupedAdd::slice(Arena& arena) {
  for (int vector = 0; vector < vectors_; ++vector) {
    const int64_t items = is_shared(vector) ? 1 : wave_size_;
    groups_[vector] = arena.take<Groups>(items);
    words_[vector] = arena.take<int64_t>(axis_of(vector).length + 1, 4 * items);
  }
}

void GroupedAdd::slice_worker(Arena& arena) { take_tile(arena); }

void GroupedAdd::group(int64_t item, int vector, int64_t* counters) const {
  if (is_shared(vector) && item != 0) return;
  const MeshAxis& axis = axis_of(vector);
  const int64_t slot = item % wave_size_;
  groups_[vector][slot] =
      group_entries(axis, item, plan_.problem.skip, plan_.sum_bytes,
                    words_[vector] + slot * Groups::words_for(axis.length), counters);
}

void GroupedAdd::add(int64_t item, int64_t part, int64_t parts, std::byte* sums) const {
  const Groups* by_axis[Nest::kMostAxes] = {};
  for (int vector = 0; vector < vectors_; ++vector) {
    by_axis[axes_[vector]] = groups_[vector] + (is_shared(vector) ? 0 : item % wave_size_);
  }
  Adder(plan_, by_axis, item, sums).add_part(part, parts);
}

void GroupedAdd::run() const {
  const auto for_all = [&](int64_t count, const auto& body) {
    team_.for_ranges(count, [&](int64_t begin, int64_t end, int worker) {
      Arena arena = team_.worker_arena(worker);
      std::byte* const tile = take_tile(arena);
      for (int64_t number = begin; number < end; ++number) body(number, tile);
    });
  };
  const int64_t items = plan_.nest.per_item ? plan_.problem.batch.length : 1;
  for (int64_t first = 0; first < items; first += wave_size_) {
    const int64_t count = std::min(wave_size_, items - first);
    for_all(count * vectors_, [&](int64_t number, std::byte* tile) {
      group(first + number / vectors_, static_cast<int>(number % vectors_),
            reinterpret_cast<int64_t*>(tile));
    });
    const int64_t parts = ceil_div(team_.balanced_tasks(), count);
    for_all(count * parts, [&](int64_t number, std::byte* tile) {
      add(first + number / parts, number % parts, parts, tile);
    });
  }
}

}  // namespace strida::cpu
