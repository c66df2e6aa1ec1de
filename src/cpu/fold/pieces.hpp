// Loads leaves a piece at a time, as dense rows that stay in a cache. This is the one place that
// reads a mask or weights, so the folds need no kernels for their layouts and types.
#pragma once

#include "cpu/copy/kernels/copy.hpp"
#include "cpu/fold/leaves.hpp"

namespace strida::cpu {

// Where some leaves lie in the inputs other than x.
struct Place {
  Offsets<Operands::kInputs> start{};  // of the first leaf's result
  Offsets<Operands::kInputs> step{};   // from one result to the next
  bool is_one_result = true;           // the leaves follow each other, or else the results do
  int64_t element = 0;                 // the first one's number among its result's elements

  Place after(int64_t leaves, int64_t length) const;
};

struct Piece {
  bool across;  // its columns are the leaves, and else its rows
  int64_t rows;
  int64_t columns;
  Plane elements;
  Plane second;
  bool is_staged;

  Axis<1> leaves(int64_t size) const {
    return across ? Axis<1>{columns, {size}} : Axis<1>{rows, {elements.row_stride}};
  }
  Axis<1> leaf(int64_t size) const {
    return across ? Axis<1>{rows, {elements.row_stride}} : Axis<1>{columns, {size}};
  }
};

class PieceLoader {
 public:
  // For up to `results` results at once, of up to `count` elements each.
  PieceLoader(const Loading& loading, Arena& arena, int64_t results, int64_t count);

  // Loads the first few of the leaves. The piece is valid until the next call.
  Piece load(const std::byte* x, Axis<1> elements, Axis<1> leaves, const Place& place) const;

  bool needs_place() const { return swapped_ || mask_ || second_ || twin_; }

 private:
  // An input that is found by the numbers of its elements, whatever its layout.
  struct Side {
    Side(const Operands& operands, Operands::Tensor tensor, const std::byte* data, DType type,
         DType loaded, std::byte* buffer);

    // A plane of the piece's shape. With `dense`, it is staged whole.
    Plane load(const Piece& piece, const Place& place, bool dense = false) const;
    void gather(const std::byte* from, int64_t element, Axis<1> elements, Axis<2> leaves,
                std::byte* to) const;
    void convert(const Block& block) const;

    bool is_byte_swapped;
    Operands::Tensor tensor;
    const std::byte* data;
    DType type;
    DType loaded;
    std::byte* buffer;
    Axes<1> walk;  // a result's elements, with as few axes as its strides allow
  };

  Piece shape_of(Axis<1> elements, Axis<1> leaves, const Place& place) const;
  Plane stage(const std::byte* x, Axis<1> rows, Axis<1> columns) const;

  const Loading& loading_;
  int64_t size_;  // of a loaded element
  int64_t room_;  // in elements, with each row padded to kCacheLine of them
  std::byte* staged_;
  std::optional<Side> swapped_;  // x, if its bytes are in the other order
  std::optional<Side> mask_;
  std::optional<Side> second_;
  std::optional<Side> twin_;
};

}  // namespace strida::cpu
