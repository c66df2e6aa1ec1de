#include "cpu/quantile/grouped_slices.hpp"

namespace strida::cpu {

using namespace tuning::quantile;
using enum QuantileProblem::Tensor;

namespace {

static_assert(kLongestGroupInLane <= INT8_MAX, "a count must fit a key of 8 bits");

bool is_dealt(const QuantileProblem& problem) {
  return problem.slices.count() < kLeastSortedSlices ||
         (slices_per_run(problem) == 1 &&
          problem.length > kMostListedBytes / size_of(problem.input));
}

QuantileProblem one_dense_slice(QuantileProblem problem) {
  problem.by_position = {1, {{problem.length, {size_of(problem.input), 1}}}};
  problem.lay_out({}, nullptr, nullptr, nullptr);
  return problem;
}

// Members count by position, so the walk by address must too.
QuantileProblem by_position_alone(QuantileProblem problem) {
  problem.by_address = problem.by_position;
  problem.lowest_address = {};
  return problem;
}

Tile<3> part_of(const Tile<3>& tile, int64_t first, int64_t width) {
  return {tile.at(first), {std::min(width, tile.axis.extent - first), tile.axis.stride}};
}

}  // namespace

double GroupedSlices::work(const GroupQuantileProblem& problem) {
  const auto length = static_cast<double>(problem.length);
  const double results =
      static_cast<double>(problem.labels.size) * static_cast<double>(problem.q_count);
  return kWorkPerLabel * length + static_cast<double>(problem.slices.count()) *
                                      (kWorkPerElement * length + kWorkPerResult * results);
}

GroupedSlices::GroupedSlices(const GroupQuantileProblem& problem, const Team& team)
    : problem_(problem),
      team_(team),
      is_dealt_(is_dealt(problem)),
      sorted_(is_dealt_ ? one_dense_slice(problem) : QuantileProblem(problem)),
      deep_group_(by_position_alone(sorted_)),
      longest_in_lanes_(std::min(problem.length,
                                 is_dealt_ ? kLongestGroupInLane : ShortSlices::longest(problem))),
      longest_held_(std::min(problem.length, HeldSlices::longest(sorted_))),
      labels_(problem.labels, team),
      reader_(sorted_, SliceReader::Order::kByPosition),
      quantiles_(sorted_),
      lanes_(sorted_, longest_in_lanes_),
      lane_width_(round_up(is_dealt_ ? std::min(problem.labels.size, kGroupsInLanes)
                                     : std::min(problem.slices.count(), Neighbours::kMost),
                           lanes_.lanes())),
      held_width_(slices_per_run(sorted_)) {
  const int64_t pitch = lanes_.panel_pitch(longest_in_lanes_);
  key_bytes_ = pitch * std::clamp<int64_t>(kMostTileBytes / pitch, 1, lane_width_ / lanes_.lanes());
  if (!is_dealt_ && held_width_ == 1 && problem.length > 0) {
    const int64_t fitting = kTurnedBytes / size_of(problem.input) / problem.length;
    turned_width_ = std::min(fitting - fitting % lanes_.lanes(), lane_width_);
  }
  if (problem.length > longest_held_) deep_.emplace(deep_group_, team);
}

GroupedSlices::Worker::Worker(Arena& arena, const GroupedSlices& engine)
    : across(
          arena, engine.sorted_, 1,
          std::max(engine.lane_width_ * kBandRows, engine.turned_width_ * engine.sorted_.length)),
      keys(arena.take(engine.key_bytes_)),
      counts(arena.take(engine.lanes_.key_size(), engine.lane_width_)),
      along(arena, engine.sorted_, engine.is_dealt_ ? 0 : engine.held_width_, engine.longest_held_),
      select(arena, engine.sorted_, engine.quantiles_, engine.longest_held_) {}

void GroupedSlices::slice(Arena& arena) {
  labels_.slice(arena);
  quantiles_.slice(arena);
  if (deep_) deep_->slice(arena);
  // The lanes read past the end of a short group.
  const int64_t room = std::min(problem_.length, INT64_MAX / 2) + kLongestGroupInLane;
  if (!is_dealt_) {
    members_ = arena.take<int64_t>(room);
    return;
  }
  dealt_x_ = arena.take(room, size_of(problem_.input));
  if (problem_.has_where) dealt_where_ = arena.take(room);
}

void GroupedSlices::slice_worker(Arena& arena) const {
  Worker{arena, *this};
  if (deep_) deep_->slice_worker(arena);
}

std::byte* GroupedSlices::result_of(int64_t group, const Offsets<3>& slice) const {
  return sorted_.out + slice[kOut] + group * problem_.group_stride;
}

// The shares have about equal work.
GroupedSlices::Groups GroupedSlices::share(int64_t number, int64_t shares) const {
  const int64_t size = problem_.labels.size;
  const auto work_before = [&](int64_t group) {
    return labels_.start(group) + group * kElementsPerGroup;
  };
  const auto first_of = [&](int64_t share) {
    const int64_t bound = share * ceil_div(work_before(size), shares);
    int64_t low = 0;
    for (int64_t high = size; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const bool is_before = work_before(middle) < bound;
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    return low;
  };
  return {first_of(number), first_of(number + 1)};
}

// Slices that lie side by side are read in long runs, and others stay in a cache for all their
// groups. Tiles are narrower where the groups are too few to share out.
int64_t GroupedSlices::tile_width() const {
  const int64_t size = size_of(problem_.input);
  const int64_t best = turned_width_ > 0 ? turned_width_
                       : held_width_ > 1
                           ? kGroupRunBytes / size
                           : kMostTileBytes / size / std::max<int64_t>(problem_.length, 1);
  const int64_t shares = (labels_.start(problem_.labels.size) + 1) / (labels_.longest() + 1);
  const int64_t share = ceil_div(sorted_.slices.count(), ceil_div(team_.balanced_tasks(), shares));
  return round_up(std::clamp<int64_t>(best, 1, share), lanes_.lanes());
}

// A lane has one slice of a group.
void GroupedSlices::sort_slices_in_lanes(const Tile<3>& tile, Groups groups,
                                         const Worker& own) const {
  std::optional<MaskedRows> turned;
  for (int64_t group = groups.begin; group < groups.end; ++group) {
    const int64_t length = labels_.length(group);
    if (length > longest_in_lanes_) continue;
    if (turned_width_ > 0 && !turned)
      turned = SliceReader(problem_, SliceReader::Order::kByPosition)
                   .across(tile, 0, problem_.length, own.across);
    const int64_t pitch = lanes_.panel_pitch(length);
    const int64_t width = std::min(lane_width_, key_bytes_ / pitch * lanes_.lanes());
    for (int64_t done = 0; done < tile.axis.extent; done += width) {
      const Tile<3> part = part_of(tile, done, width);
      const KeyPanels panels{own.keys, pitch, own.counts, length, part.axis.extent};
      lanes_.load(panels, kBandRows, [&](int64_t first, int64_t count) {
        first += labels_.start(group);
        if (!turned) return reader_.across(part, first, count, own.across);
        return MaskedRows{turned->x + done * size_of(problem_.input),
                          turned->where == nullptr ? nullptr : turned->where + done,
                          turned->x_pitch,
                          turned->where_pitch,
                          members_ + first,
                          members_ + first};
      });
      lanes_.sort_and_write(panels, {}, result_of(group, part.start), part.axis.stride[kOut]);
    }
  }
}

// A lane has one group of the dealt slice, and a mask hides what lies beyond it. A longer group
// counts as empty here, and gets its results later.
void GroupedSlices::sort_groups_in_lanes(Groups groups, const Worker& own) const {
  const int64_t size = size_of(problem_.input);
  for (int64_t group = groups.begin; group < groups.end; group += lane_width_) {
    const int64_t width = std::min(lane_width_, groups.end - group);
    int64_t starts[Neighbours::kMost];
    uint8_t lengths[Neighbours::kMost];
    int64_t longest = 0;
    for (int64_t lane = 0; lane < width; ++lane) {
      const int64_t length = labels_.length(group + lane);
      starts[lane] = labels_.start(group + lane);
      lengths[lane] = length > longest_in_lanes_ ? 0 : length;
      longest = std::max<int64_t>(longest, lengths[lane]);
    }
    const KeyPanels panels{own.keys, lanes_.panel_pitch(longest), own.counts, longest, width};
    uint8_t allowed[kBandRows * Neighbours::kMost];
    auto* const mask = reinterpret_cast<std::byte*>(allowed);
    lanes_.load(panels, kBandRows, [&](int64_t first, int64_t count) {
      copy_listed_rows({dealt_x_ + first * size,
                        own.across.x,
                        {width, {size, size}},
                        {count, {size, width * size}}},
                       starts, problem_.input);
      if (problem_.has_where) {
        copy_listed_rows({dealt_where_ + first, mask, {width, {1, 1}}, {count, {1, width}}}, starts,
                         DType::kBool);
      } else {
        std::fill_n(allowed, count * width, 1);
      }
      for (int64_t row = 0; row < count; ++row) {
        const auto place = static_cast<uint8_t>(first + row);
        uint8_t* flags = allowed + row * width;
        for (int64_t lane = 0; lane < width; ++lane)
          flags[lane] &= place < lengths[lane] ? 0xff : 0;
      }
      return MaskedRows{own.across.x, mask, width * size, width};
    });
    lanes_.sort_and_write(panels, {}, result_of(group, {}), problem_.group_stride);
  }
}

void GroupedSlices::select_in_held(const Tile<3>& tile, Groups groups, const Worker& own) const {
  for (int64_t done = 0; done < tile.axis.extent; done += held_width_) {
    const Tile<3> part = part_of(tile, done, held_width_);
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      const int64_t length = labels_.length(group);
      if (length <= longest_in_lanes_ || length > longest_held_) continue;
      const MaskedRows rows = reader_.along(part, labels_.start(group), length, own.along);
      for (int64_t slice = 0; slice < part.axis.extent; ++slice)
        own.select.write_quantiles(rows.from_row(slice), length, result_of(group, part.at(slice)));
    }
  }
}

void GroupedSlices::search_in_deep() {
  for (int64_t group = 0; deep_ && group < problem_.labels.size; ++group) {
    if (labels_.length(group) <= longest_held_) continue;
    const int64_t start = labels_.start(group);
    deep_group_.length = labels_.length(group);
    deep_group_.out = result_of(group, {});
    if (is_dealt_) {
      deep_group_.x = dealt_x_ + start * size_of(problem_.input);
      deep_group_.where = advance(dealt_where_, start);
    } else {
      deep_group_.members = members_ + start;
    }
    deep_->follow_length();
    deep_->run();
  }
}

void GroupedSlices::serve_sorted() {
  const Tiles<3> tiles(sorted_.slices, axis_to_tile(sorted_.slices, lanes_.lanes()), tile_width());
  const int64_t shares = ceil_div(team_.balanced_tasks(), tiles.count());
  team_.for_ranges(tiles.count() * shares, [&](int64_t begin, int64_t end, int number) {
    Arena arena = team_.worker_arena(number);
    const Worker own(arena, *this);
    for (int64_t task = begin; task < end; ++task) {
      const Tile<3> tile = tiles[task / shares];
      const Groups groups = share(task % shares, shares);
      is_dealt_ ? sort_groups_in_lanes(groups, own) : sort_slices_in_lanes(tile, groups, own);
      if (labels_.longest() > longest_in_lanes_) select_in_held(tile, groups, own);
    }
  });
  if (labels_.longest() > longest_held_) search_in_deep();
}

bool GroupedSlices::run() {
  if (!labels_.count()) return false;
  quantiles_.sort();
  if (!is_dealt_) {
    labels_.list_positions(members_);
    sorted_.members = members_;
    serve_sorted();
    return true;
  }
  sorted_.x = dealt_x_;
  sorted_.where = dealt_where_;
  const Offsets<2>& step = problem_.by_position.inner().stride;
  for (int64_t index = 0; index < problem_.slices.count(); ++index) {
    const Offsets<3> slice = problem_.slices.offsets(index);
    labels_.deal(problem_.x + slice[kX], step[kX], problem_.input, dealt_x_);
    if (problem_.has_where)
      labels_.deal(problem_.where + slice[kWhere], step[kWhere], DType::kBool, dealt_where_);
    sorted_.out = problem_.out + slice[kOut];
    serve_sorted();
  }
  return true;
}

}  // namespace strida::cpu
