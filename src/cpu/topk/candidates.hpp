// The elements of a row that have passed a filter, and how the best of them are found.
#pragma once

#include "cpu/topk/bands.hpp"
#include "cpu/topk/task.hpp"

namespace strida::cpu {

// An element or a slot. The better one is the lesser: see TopkUpdateProblem.
struct Ranked {
  bool operator<(const Ranked& other) const {
    if (key != other.key) return key > other.key;
    return id != other.id ? id < other.id : bits < other.bits;
  }

  uint64_t key;
  int64_t id;
  uint64_t bits;
};

struct RowState {
  bool has_cut_off() const { return cut_off.id >= 0; }

  FilteredRow at{};
  int64_t filled = 0;  // slots of an update
  Ranked cut_off{};    // k elements or slots are no worse, unless its id is negative
};

// Of one row. If its elements have ids of their own, they are in any order.
struct Candidates : Shortlist, RowState {
  using Shortlist::Shortlist;

  void restart(const RowState& state) {
    static_cast<RowState&>(*this) = state;
    count = 0;
  }
};

// One worker's means to rank candidates.
class CandidateRanker {
 public:
  // What all workers share.
  struct Plan {
    // A list takes up to `chunk` elements at a time.
    Plan(const FilteredTask& task, int64_t chunk);

    const FilteredTask& task;
    int64_t k;     // the most winners that a row has
    int64_t full;  // a list of so many is cut before it takes more
    int64_t room;  // of a list
    CutOffBands bands;
    SelectCapacity capacity;
  };

  CandidateRanker(Arena& arena, const Plan& plan);

  // Empties the list for the row at list.at. An update's slots give the first cut-off.
  void start(Candidates& list) const;

  // Keeps the k best of k or more, and takes the last of them as the cut-off.
  void cut(Candidates& list) const;

  // Writes the row's result.
  void finish(Candidates& list) const;

 private:
  int64_t id_of(const Candidates& list, int64_t position) const;
  template <class Bits>
  Ranked ranked(const Candidates& list, int64_t place) const;
  template <class Bits>
  Winners best(Candidates& list, Selection selection) const;
  template <class Bits>
  void settle_ties(Candidates& list, const Winners& winners) const;
  template <class Bits>
  void merge(Candidates& list) const;

  // An element that ties with the last winner.
  struct Tie {
    bool operator<(const Tie& other) const {
      return id != other.id ? id < other.id : bits < other.bits;
    }

    int64_t id;
    uint64_t bits;
    int64_t position;
  };

  const Plan& plan_;
  const FilteredTask& task_;
  Selector selector_;
  Ranked* ranked_;
  Tie* ties_;
};

}  // namespace strida::cpu
