// Reads rows once, and lists only the present elements that reach their row's cut-off.
//
// Each chunk of a row has a bit for each element. The masks, the cut-off and the ids clear bits in
// turn, and each reads only near those that remain. Whenever a list is full, its k best give the
// next cut-off.
//
// In a row that rises, every chunk would pass whole. So once far more pass than chance explains,
// the other chunks are taken in an order that follows no trend, and in each the ends go first.
#pragma once

#include "cpu/topk/candidates.hpp"

namespace strida::cpu {

// One worker's.
class RowFilter {
 public:
  // What all workers share.
  struct Plan {
    explicit Plan(const FilteredTask& task);

    int64_t chunk;
    CandidateRanker::Plan ranker;
    int64_t together;  // the rows that are gathered at once, each with a list of its own
  };

  RowFilter(Arena& arena, const Plan& plan);

  const CandidateRanker& ranker() const { return ranker_; }
  // Plan::together of them. The caller sets their rows, and starts them.
  Candidates* lists() const { return lists_; }

  // Takes a stretch of the first `count` lists' rows, which lie `step` apart. It begins at a
  // multiple of Marks::kPerWord.
  void read(int64_t count, const FilteredRow& step, int64_t begin, int64_t end) const;

 private:
  // A tensor with an item for each element of x.
  struct Source {
    Source(Arena& arena, const Plan& plan, Filters::Tensor tensor, bool is_given,
           const std::byte* data, DType dtype);

    Filters::Tensor tensor;
    const std::byte* data;
    DType dtype;
    int64_t size;
    int64_t stride;
    const FilterKernels& kernels;
    std::byte* gathered;
  };

  // A chunk of each row, contiguous.
  struct Chunks {
    MarkedRun operator[](int64_t row) const { return {first + row * pitch, next}; }

    const std::byte* first = nullptr;
    int64_t pitch = 0;
    uintptr_t next = 0;
  };

  static constexpr int64_t kNextRow = -1;

  struct Stretch {
    int64_t rows;
    const FilteredRow& step;
    int64_t first;
    int64_t length;
    int64_t next;  // the first of the stretch that follows, or kNextRow
  };

  int64_t read_stretch(const Stretch& stretch) const;
  void read_scrambled(int64_t count, const FilteredRow& step, int64_t begin, int64_t end) const;
  int64_t read_row(Candidates& list, const MarkedRun& x, const MarkedRun& ids, int64_t first,
                   Marks& marks) const;
  int64_t insert(Candidates& list, const MarkedRun& x, int64_t first, const Marks& marks) const;
  Chunks load(const Source& source, const Stretch& stretch) const;
  void keep_allowed(const Candidates& list, int64_t first, Marks& marks) const;
  void keep_reaching(const Candidates& list, const MarkedRun& x, int64_t first, Marks& marks) const;
  void keep_by_ids(const Candidates& list, const MarkedRun& x, const MarkedRun& ids,
                   Marks& marks) const;

  const Plan& plan_;
  const FilteredTask& task_;
  const CutOffBands& bands_;
  CandidateRanker ranker_;
  Source x_;
  Source where_;
  Source ids_;
  Candidates* lists_;
};

}  // namespace strida::cpu
