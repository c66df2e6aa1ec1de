#include "ops/lists/tensor_list.hpp"

#include <algorithm>
#include <cstring>

namespace strida {
namespace {

// A stretch of a list, sorted by address, against which other tensors are tested. Its size is fixed
// because a call with a workspace may not allocate, and a CUDA workspace is out of the host's
// reach.
class AddressTable {
 public:
  static constexpr int64_t kCapacity = 2048;

  AddressTable(const TensorList& list, int64_t first) : list_(list), first_(first) {
    for (int64_t item = first; item < std::min(list.size(), first + kCapacity); ++item) {
      const auto [dense, range] = list.place(item);
      if (range.begin == range.end) continue;
      if (!dense) strida::require_writable(list[item], {"tensors", item});
      entries_[size_++] = {range.begin, range.end, item};
    }
    const auto by_address = [](const Entry& a, const Entry& b) { return a.begin < b.begin; };
    if (!std::is_sorted(entries_, entries_ + size_, by_address))
      std::sort(entries_, entries_ + size_, by_address);
    for (int64_t place = 1; place < size_; ++place) {
      Entry& entry = entries_[place];
      require_apart_from_first(place, entry.item, entry.begin);
      entry.highest = std::max(entry.highest, entries_[place - 1].highest);
    }
  }

  void require_apart_from_later_tensors() const {
    for (int64_t item = first_ + kCapacity; item < list_.size() && size_ > 0; ++item) {
      const ByteRange range = list_.place(item).range;
      if (!range.meets({entries_[0].begin, entries_[size_ - 1].highest})) continue;
      const Entry* end = std::partition_point(
          entries_, entries_ + size_, [&](const Entry& entry) { return entry.begin < range.end; });
      require_apart_from_first(end - entries_, item, range.begin);
    }
  }

 private:
  struct Entry {
    uintptr_t begin;
    uintptr_t highest;  // the highest end of this entry and of those before it
    int64_t item;
  };

  void require_apart_from_first(int64_t count, int64_t item, uintptr_t begin) const {
    for (int64_t place = count - 1; place >= 0 && entries_[place].highest > begin; --place) {
      const auto [earlier, later] = std::minmax(item, entries_[place].item);
      require_apart(list_[later], {"tensors", later}, list_[earlier], {"tensors", earlier});
    }
  }

  const TensorList& list_;
  int64_t first_;
  int64_t size_ = 0;
  Entry entries_[kCapacity];
};

// The size of a tensor that is plainly valid, given that `valid` is: it is dense and aligned, and
// has that one's device and type. 0 if it needs the full check.
int64_t bytes_if_alike(const strida_tensor& tensor, const strida_tensor& valid) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  const bool alike = std::memcmp(&tensor.device, &valid.device, sizeof valid.device) == 0 &&
                     std::memcmp(&tensor.dtype, &valid.dtype, sizeof valid.dtype) == 0 &&
                     tensor.ndim > 0 && tensor.ndim <= kMaxRank && tensor.shape != nullptr &&
                     tensor.byte_offset == 0 && address != 0 && address < uint64_t{1} << 63 &&
                     (address & (valid.dtype.bits / 8U - 1)) == 0;
  return alike ? TensorList::dense_bytes(tensor) : 0;
}

}  // namespace

TensorList::TensorList(const strida_tensor* tensors, size_t size, const strida_tensor* companion,
                       Step step)
    : tensors_(tensors), size_(static_cast<int64_t>(size)), step_(step) {
  if (size > INT64_MAX / sizeof(strida_tensor)) {
    fail(STRIDA_ERROR_VALUE, "tensors", "expected a count that fits in memory, got %zu", size);
  }
  if (size > 0 && tensors == nullptr) {
    fail(STRIDA_ERROR_VALUE, "tensors", "expected %zu tensors, got a null pointer", size);
  }
  if (size == 0 && companion != nullptr) device_ = checked_device(companion->device, "out");
  for (int64_t item = 0; item < size_; ++item) {
    int64_t bytes = item == 0 ? 0 : bytes_if_alike(tensors[item], tensors[item - 1]);
    const auto address = reinterpret_cast<uintptr_t>(tensors[item].data);
    ByteRange range{address, address + bytes};
    if (bytes == 0) {
      const View view = checked_view(&tensors[item], {"tensors", item}, step);
      if (item == 0) device_ = view.device;
      require_device(view, device_, {"tensors", item});
      dtypes_ |= 1U << static_cast<int>(view.dtype);
      bytes = view.count * size_of(view.dtype);
      range = byte_range(view);
    }
    if (__builtin_add_overflow(total_bytes_, bytes, &total_bytes_)) {
      fail(STRIDA_ERROR_VALUE, "tensors",
           "expected a total size below 2^63 bytes, got one that overflows");
    }
    total_count_ += bytes >> __builtin_ctz(tensors[item].dtype.bits / 8U);
    if (step == Step::kQuery || bytes == 0) continue;
    lowest_ = std::min(lowest_, range.begin);
    highest_ = std::max(highest_, range.end);
  }
}

TensorList::Place TensorList::place(int64_t item) const {
  const strida_tensor& tensor = tensors_[item];
  const int64_t bytes = step_ == Step::kRun ? dense_bytes(tensor) : 0;
  if (bytes == 0) return {false, byte_range((*this)[item])};
  const uintptr_t first = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  return {true, {first, first + bytes}};
}

Elements TensorList::elements(int64_t item) const {
  const View view = (*this)[item];
  Elements elements;
  elements.dtype = view.dtype;
  elements.count = view.count;
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    elements.axes.push({view.shape.extent[axis], {view.stride[axis]}});
  }
  elements.data = advance(view.data, elements.axes.walk_forwards(0)[0]);
  elements.axes.simplify(0);
  return elements;
}

void TensorList::require_apart_from(const View& other, Argument argument) const {
  const ByteRange range = byte_range(other);
  if (!range.meets({lowest_, highest_})) return;
  for (int64_t item = 0; item < size_; ++item) {
    if (range.meets(place(item).range))
      require_apart(other, argument, (*this)[item], {"tensors", item});
  }
}

void TensorList::require_writable() const {
  if (step_ == Step::kQuery) return;
  for (int64_t first = 0; first < size_; first += AddressTable::kCapacity) {
    AddressTable(*this, first).require_apart_from_later_tensors();
  }
}

}  // namespace strida
