// A lane turns one group of pixels in its registers: as many as give each channel 16 bytes. The
// interleaved packs pass through shared memory, so that the warp's accesses to them are adjacent.
#include "cuda/copy/channels.hpp"

#include <optional>

#include "cuda/copy/alignment.hpp"
#include "cuda/copy/tuning.hpp"
#include "cuda/runtime/indexer.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/packs.cuh"

namespace strida::cuda {
namespace {

constexpr int kWarps = tuning::kCopyThreads / kWarpSize;
constexpr int kGroupsPerTile = tuning::kCopyChannelLineBytes / kPackBytes;

// A tile is a stretch of one image's pixels, and a warp copies it.
struct Images {
  const std::byte* from;
  std::byte* to;
  int channels;
  int64_t line_stride;  // from one channel's line to the next
  int64_t groups;       // in an image
  int64_t tiles;
  Divisor<uint64_t> tiles_per_image;
  Indexer<2> starts;
};

// With kSplits the source is interleaved, and without it the destination.
template <class Raw, int kChannels, bool kSplits>
struct TurnChannels {
  static constexpr int kThreads = tuning::kCopyThreads;
  static constexpr int kBlocksPerSm = tuning::kCopyChannelBlocksPerSm;
  static constexpr int kPixels = Packed<Raw>::kSize;
  using Packs = Pack<Packed<Raw>, kChannels>;

  // A gap after every 128 bytes spreads groups of an even size over the banks.
  STRIDA_HD static constexpr int padded(int pack) {
    return kChannels % 2 == 0 ? pack + (pack >> 3) : pack;
  }
  struct Shared {
    uint4 packs[kWarps][padded(kChannels * kWarpSize)];
  };

  Images images;

  // Which of the warp's packs is this lane's i-th: in an access to global memory, or in its group.
  STRIDA_DEVICE static int dealt(int i) { return i * kWarpSize + lane_id(); }
  STRIDA_DEVICE static int grouped(int i) { return lane_id() * kChannels + i; }

  STRIDA_DEVICE static Packs exchange(const Packs& packs) {
    uint4* staged = shared_memory<Shared>()->packs[warp_id()];
    STRIDA_UNROLL
    for (int i = 0; i < kChannels; ++i) {
      store(staged + padded(kSplits ? dealt(i) : grouped(i)), packs[i]);
    }
    sync_warp();
    const Packs exchanged = make_pack<kChannels>(
        [&](int i) { return load<Packed<Raw>>(staged + padded(kSplits ? grouped(i) : dealt(i))); });
    sync_warp();
    return exchanged;
  }

  STRIDA_DEVICE static Packs turn(const Packs& packs) {
    return make_pack<kChannels>([&](int pack) {
      return Packed<Raw>::of([&](int item) {
        const int place = kSplits ? item * kChannels + pack : pack * kPixels + item;
        return kSplits ? packs[place / kPixels][place % kPixels]
                       : packs[place % kChannels][place / kChannels];
      });
    });
  }

  STRIDA_DEVICE void copy_tile(uint64_t tile) const {
    constexpr int kFromBytes = (kSplits ? kChannels : 1) * kPackBytes;  // from group to group
    constexpr int kToBytes = (kSplits ? 1 : kChannels) * kPackBytes;
    const auto first = static_cast<int64_t>(images.tiles_per_image.peel(tile)) * kGroupsPerTile;
    const Offsets<2> start = images.starts(tile);
    const int64_t own = lane_id() * int64_t{kPackBytes};
    const std::byte* from = images.from + start[CopyProblem::kFrom] + first * kFromBytes + own;
    std::byte* to = images.to + start[CopyProblem::kTo] + first * kToBytes + own;
    const auto offset = [&](bool is_interleaved, int i) {
      return i * (is_interleaved ? int64_t{kWarpSize} * kPackBytes : images.line_stride);
    };

    STRIDA_NO_UNROLL
    for (auto left = static_cast<int>(smaller(images.groups - first, kGroupsPerTile)); left > 0;
         left -= kWarpSize, from += int64_t{kWarpSize} * kFromBytes,
              to += int64_t{kWarpSize} * kToBytes) {
      const auto exists = [&](bool is_interleaved, int i) {
        return is_interleaved ? dealt(i) < left * kChannels : lane_id() < left;
      };
      Packs packs = {};
      STRIDA_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        if (exists(kSplits, i)) packs[i] = load_input<Packed<Raw>>(from + offset(kSplits, i));
      }
      packs = kSplits ? turn(exchange(packs)) : exchange(turn(packs));
      STRIDA_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        if (exists(!kSplits, i)) store(to + offset(!kSplits, i), packs[i]);
      }
    }
  }

  STRIDA_DEVICE void operator()() const {
    STRIDA_NO_UNROLL
    for (int64_t tile = block_id() * kWarps + warp_id(); tile < images.tiles;
         tile += block_count() * kWarps) {
      copy_tile(tile);
    }
  }
};

template <class Raw, bool kSplits>
void turn_as(const Queue& queue, const Images& images) {
  const int64_t blocks = ceil_div(images.tiles, kWarps);
  if (images.channels == 2) launch(queue, TurnChannels<Raw, 2, kSplits>{images}, blocks);
  if (images.channels == 3) launch(queue, TurnChannels<Raw, 3, kSplits>{images}, blocks);
  if (images.channels == 4) launch(queue, TurnChannels<Raw, 4, kSplits>{images}, blocks);
}

template <class Test>
std::optional<Axis<2>> remove_axis_that(Axes<2>& axes, Test test) {
  for (int axis = 0; axis < axes.rank; ++axis) {
    if (test(axes[axis])) return axes.remove(axis);
  }
  return std::nullopt;
}

template <bool kSplits>
bool turn_if_suited(const Queue& queue, const CopyProblem& copy) {
  constexpr int kInterleaved = kSplits ? CopyProblem::kFrom : CopyProblem::kTo;
  constexpr int kLines = kSplits ? CopyProblem::kTo : CopyProblem::kFrom;
  const int64_t size = size_of(copy.to_dtype);
  Axes<2> axes = copy.axes;
  const auto channels = remove_axis_that(axes, [&](const Axis<2>& axis) {
    return axis.extent >= 2 && axis.extent <= 4 && axis.stride[kInterleaved] == size;
  });
  if (!channels) return false;
  const auto pixels = remove_axis_that(axes, [&](const Axis<2>& axis) {
    return axis.stride[kLines] == size && axis.stride[kInterleaved] == channels->extent * size;
  });
  if (!pixels) return false;

  const int64_t line_bytes = pixels->extent * size;
  const uint64_t alignments = address_bits(copy.from, axes, CopyProblem::kFrom) |
                              address_bits(copy.to, axes, CopyProblem::kTo) |
                              channels->stride[kLines] | line_bytes;
  if (alignments % kPackBytes != 0 || line_bytes < capacity(tuning::kCopyChannelLineBytes, 0)) {
    return false;
  }
  const int64_t groups = line_bytes / kPackBytes;
  const int64_t tiles_per_image = ceil_div(groups, kGroupsPerTile);
  const Images images = {copy.from,
                         copy.to,
                         static_cast<int>(channels->extent),
                         channels->stride[kLines],
                         groups,
                         axes.count() * tiles_per_image,
                         Divisor<uint64_t>(tiles_per_image),
                         Indexer<2>(axes)};
  if (size == 1) turn_as<uint8_t, kSplits>(queue, images);
  if (size == 2) turn_as<uint16_t, kSplits>(queue, images);
  if (size == 4) turn_as<uint32_t, kSplits>(queue, images);
  return true;
}

}  // namespace

bool copy_if_few_channels(const Queue& queue, const CopyProblem& copy) {
  const int64_t size = size_of(copy.to_dtype);
  return copy.from_dtype == copy.to_dtype && size <= 4 &&
         copy.count * size >= capacity<int64_t>(tuning::kCopyChannelLeastBytes, 0) &&
         (turn_if_suited<true>(queue, copy) || turn_if_suited<false>(queue, copy));
}

}  // namespace strida::cuda
