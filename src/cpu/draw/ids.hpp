// Lists of token ids, and what is added up for each token that a row names.
#pragma once

#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "cpu/draw/plan.hpp"
#include "cpu/draw/tuning.hpp"

namespace strida::cpu {

// Calls body(row) for every row, on the calling thread.
template <class Body>
void for_each_row(const TokenRows& rows, const Body& body) {
  const int axis = axis_to_tile(rows, kCacheLine);
  const Tiles lines(rows, axis, rows[axis].extent);
  for (int64_t line = 0; line < lines.count(); ++line) {
    const TokenTile tile = lines[line];
    for (int64_t number = 0; number < tile.axis.extent; ++number) body(TileRow{tile, number});
  }
}

// Fails at the first id, in row-major order, that is past its row. `tensor` is the ids'
// TokenTensor.
void check_token_ids(const TokenIds& ids, int tensor, const TokenRows& rows, int64_t length);

// Negative for padding, and for an id that another thread has spoiled since the check.
inline int64_t token_id(const TokenIds& ids, int64_t offset, int64_t place, int64_t length) {
  const int64_t id = ids.at(offset, place);
  return id < length ? id : -1;
}
inline int64_t token_id(const LogProbsProblem& problem, const TileRow& row, int64_t place) {
  return token_id(problem.ids, row[TokenTensor::kIds], place, problem.logits.length);
}

// A Value for each token that a row names, in a hash table.
template <class Value>
class NamedTokens {
 public:
  // For rows that name at most so many.
  NamedTokens(int64_t most, Arena& arena) {
    if (most == 0) return;
    const int64_t sparse =
        std::min(most * tuning::draw::kSlotsPerId, tuning::draw::kMostSparseSlots);
    slot_count_ = std::bit_ceil(static_cast<uint64_t>(std::max(sparse, 2 * most)));
    slots_ = arena.take<int64_t>(static_cast<int64_t>(slot_count_));
    entries_ = arena.take<Entry>(most);
  }

  // Calls change(value, place) for each id of the row's list that is not padding, in order. The
  // value of a token that is new to the row starts as first(id).
  template <class First, class Change>
  void add(const TokenIds ids, int64_t offset, int64_t length, First first, Change change) {
    if (!std::exchange(is_cleared_, true)) std::fill_n(slots_, slot_count_, -1);
    NamedTokens own = *this;  // which stays in registers
    const int shift = std::countl_zero(slot_count_) + 1;
    for (int64_t place = 0; place < ids.count; ++place) {
      const int64_t id = token_id(ids, offset, place, length);
      if (id < 0) continue;
      uint64_t slot = static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15 >> shift;
      while (own.slots_[slot] >= 0 && own.entries_[own.slots_[slot]].id != id) {
        slot = (slot + 1) & (own.slot_count_ - 1);
      }
      if (const int64_t number = own.slots_[slot]; number >= 0) {
        change(own.entries_[number].value, place);
        continue;
      }
      Value value = first(id);
      change(value, place);
      own.entries_[own.count_] = {id, slot, value};
      own.slots_[slot] = own.count_++;
    }
    count_ = own.count_;
  }

  // Calls body(id, value) once for each token, and forgets them.
  template <class Body>
  void drain(Body body) {
    for (const Entry& entry : std::span(entries_, std::exchange(count_, 0))) {
      slots_[entry.slot] = -1;
      body(entry.id, entry.value);
    }
  }

 private:
  struct Entry {
    int64_t id;
    uint64_t slot;
    Value value;
  };

  uint64_t slot_count_ = 0;
  int64_t* slots_ = nullptr;  // places among the entries, or -1
  Entry* entries_ = nullptr;
  int64_t count_ = 0;
  bool is_cleared_ = false;
};

// Adds up a row's upstream gradients, in the order of the ids.
template <class Real>
class UpstreamSums {
 public:
  UpstreamSums(const LogProbsProblem& problem, Arena& arena)
      : problem_(problem),
        sums_(problem.ids.count == 1 ? 0 : std::min(problem.ids.count, problem.logits.length),
              arena) {}

  // Nothing if all the ids are padding.
  std::optional<Upstream> of_row(const TileRow& row) const {
    std::optional<double> sum;
    for_entries(row, [&](int64_t /*id*/, double value) { sum = sum.value_or(0) + value; });
    if (!sum) return {};
    return Upstream{*sum, problem_.entropy_upstream.real(row[TokenTensor::kEntropy]),
                    problem_.logsumexp_upstream.real(row[TokenTensor::kLogsumexp])};
  }

  // Calls body(id, sum) once for each token that the row names.
  template <class Body>
  void for_tokens(const TileRow& row, const Body& body) {
    if (problem_.ids.count == 1) {
      return for_entries(row, [&](int64_t id, double value) { body(id, 0 + value); });
    }
    sums_.add(
        problem_.ids, row[TokenTensor::kIds], problem_.logits.length,
        [](int64_t /*id*/) { return 0.0; },
        [&](double& sum, int64_t place) { sum += upstream(row, place); });
    sums_.drain(body);
  }

 private:
  double upstream(const TileRow& row, int64_t place) const {
    const int64_t offset = row[TokenTensor::kLogProbs] + place * problem_.log_prob_stride;
    return problem_.upstream != nullptr ? load<Real>(problem_.upstream + offset) : 0;
  }

  template <class Body>
  void for_entries(const TileRow& row, const Body& body) const {
    for (int64_t place = 0; place < problem_.ids.count; ++place) {
      const int64_t id = token_id(problem_, row, place);
      if (id >= 0) body(id, upstream(row, place));
    }
  }

  const LogProbsProblem& problem_;
  NamedTokens<double> sums_;
};

}  // namespace strida::cpu
