// The engine that selects in batches of rows, with scratch memory that follows k.
#pragma once

#include "cpu/runtime/tiles.hpp"
#include "cpu/topk/task.hpp"

namespace strida::cpu {

// Where the rows are too few for the threads, each is cut into pieces. Every piece then keeps a
// shortlist, and the lists are merged.
class BatchedSelection {
 public:
  static double work(const SelectTask& task);

  // k is at most SelectCapacity::kMostK.
  BatchedSelection(const SelectTask& task, const Team& team);

  void slice(Arena& arena);
  void slice_worker(Arena& arena) const { Worker(*this, arena); }
  void run();

 private:
  struct Worker {
    Worker(const BatchedSelection& engine, Arena& arena);

    Selector selector;
    std::byte* list;
    std::byte* padded;
  };

  bool may_take_batches() const;
  bool pads_rows() const;
  int64_t pieces() const;
  RowBatch batch(const Tile<4>& tile, int64_t begin, int64_t end) const;
  Destination destination(const Tile<4>& tile) const;
  void add_stretch(const Worker& worker, Shortlist& list, const Tile<4>& tile, int64_t begin,
                   int64_t end) const;
  void select_padded(const Worker& worker, const Tile<4>& tile) const;
  void cut_to_k(const Worker& worker, Shortlist& list) const;
  void select_whole(const Worker& worker, const Tile<4>& tile) const;
  void run_in_pieces(const Tiles<4>& tiles) const;

  const SelectTask& task_;
  const Team& team_;
  DType dtype_;
  int64_t rows_;
  Axis<1> line_;
  SelectCapacity capacity_;
  int64_t pieces_;
  std::byte* piece_lists_ = nullptr;
  SelectCapacity::Shape shape_{};
  const std::byte* readable_end_ = nullptr;
};

}  // namespace strida::cpu
