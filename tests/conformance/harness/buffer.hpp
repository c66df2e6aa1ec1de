// Memory of the back end under test.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/backend.hpp"
#include "conformance/oracle/values/tensor.hpp"

namespace conformance {

using Bytes = std::vector<uint8_t>;

class Buffer {
 public:
  // With `on_host`, ordinary host memory.
  explicit Buffer(size_t size, backend::Edge edge = backend::Edge::kStart, bool on_host = false);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  uint8_t* data() const { return data_; }
  void write(const Bytes& bytes, size_t offset = 0) const;
  Bytes read(size_t size, size_t offset = 0) const;
  void set_element(Type type, int64_t position, Bits bits) const;
  Bits element(Type type, int64_t position) const;

 private:
  size_t size_;
  Bytes host_;
  uint8_t* data_;
};

// A dense view from the buffer's start. It borrows `shape`.
strida_tensor view_of(const Buffer& buffer, Type type, const Ints& shape);

// Where to put something in a buffer: against one of its edges, or between margins at any multiple
// of its alignment.
struct Placement {
  backend::Edge edge = backend::Edge::kStart;
  size_t before = 0;
  size_t after = 0;
};
Placement any_placement(int64_t alignment);

}  // namespace conformance
