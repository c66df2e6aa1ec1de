// Shares a list of tensors among threads by bytes, however uneven the tensors are.
#pragma once

#include <algorithm>

#include "cpu/runtime/team.hpp"
#include "ops/lists/tensor_list.hpp"

namespace strida::cpu {

// The part of a tensor that falls to one task.
class Portion {
 public:
  Portion(int64_t begin, int64_t end, int64_t whole) : begin_(begin), end_(end), whole_(whole) {}

  // Of a tensor that is cut into `units` pieces, the task takes [first(units), last(units)).
  int64_t first(int64_t units) const { return begin_ == 0 ? 0 : scaled(begin_, units); }
  int64_t last(int64_t units) const { return end_ == whole_ ? units : scaled(end_, units); }

 private:
  int64_t scaled(int64_t place, int64_t units) const {
    return static_cast<int64_t>(static_cast<__int128>(place) * units / whole_);
  }

  int64_t begin_;
  int64_t end_;
  int64_t whole_;
};

class ListWork {
 public:
  static constexpr int64_t kCostOfTensor = tuning::threads::kWorkPerTensor;

  static double work(const TensorList& list) {
    return static_cast<double>(list.total_bytes()) +
           kCostOfTensor * static_cast<double>(list.size());
  }

  explicit ListWork(const TensorList& list) : list_(list) {}

  void slice(Arena& arena) {
    starts_ = arena.take<Start>(list_.size() == 0 ? 0 : list_.size() + 1);
  }

  static void slice_worker(Arena& /*arena*/) {}

  // Call once, between reserve and the rest.
  void measure() {
    if (list_.size() == 0) return;
    starts_[0] = {};
    for (int64_t item = 0; item < list_.size(); ++item) {
      const auto [count, bytes] = list_.amount(item);
      // Halved, so that the sum cannot overflow.
      starts_[item + 1] = {starts_[item].cost + (bytes + kCostOfTensor) / 2,
                           starts_[item].element + count};
    }
  }

  // Of the tensors before `item`, which may be the list's size.
  int64_t elements_before(int64_t item) const { return starts_[item].element; }
  int64_t cost_before(int64_t item) const { return starts_[item].cost; }

  // Calls body(item, portion, worker) until every tensor is covered.
  template <class Body>
  void for_portions(const Team& team, const Body& body) const {
    if (list_.size() == 0) return;
    const Start* starts_end = starts_ + list_.size();
    team.for_ranges(starts_end->cost, [&](int64_t begin, int64_t end, int worker) {
      const Start* start = std::partition_point<const Start*>(
          starts_, starts_end, [&](const Start& one) { return one.cost <= begin; });
      for (--start; start->cost < end; ++start) {
        const int64_t cost = start[1].cost - start->cost;
        body(start - starts_,
             Portion(std::max<int64_t>(begin - start->cost, 0), std::min(end - start->cost, cost),
                     cost),
             worker);
      }
    });
  }

 private:
  struct Start {
    int64_t cost;
    int64_t element;
  };

  const TensorList& list_;
  Start* starts_ = nullptr;
};

}  // namespace strida::cpu
