// Each test runs a small kernel as it should be, and then with one fault that the shim must find.
#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "cuda/runtime/launch.cuh"

namespace strida::cuda {
namespace {

constexpr int kCount = 128;

template <class Body>
struct Kernel {
  static constexpr int kThreads = kCount;
  struct Shared {
    uint32_t slots[kCount];
  };
  Body body;
  uint32_t* data;
  bool faulty;
  int block_size;

  int threads() const { return block_size; }
  void operator()() const { body(data, shared_memory<Shared>()->slots, faulty); }
};

class PlantedFault : public testing::Test {
 protected:
  // Runs the body on 0, 1, 2 ..., leaves the result in `values`, and returns the shim's complaint.
  template <class Body>
  std::string run(Body body, bool faulty, int blocks = 1) {
    void* data = nullptr;
    std::iota(values.begin(), values.end(), 0);
    const size_t bytes = kCount * sizeof(uint32_t);
    EXPECT_EQ(cudaMalloc(&data, bytes), cudaSuccess);
    cudaMemcpyAsync(data, values.data(), bytes, cudaMemcpyHostToDevice, nullptr);
    const int threads = faulty ? threads_if_faulty : kCount;
    launch({nullptr, limits_of(0)},
           Kernel<Body>{body, static_cast<uint32_t*>(data), faulty, threads}, blocks);
    const cudaError_t status =
        cudaMemcpyAsync(values.data(), data, bytes, cudaMemcpyDeviceToHost, nullptr);
    std::string complaint = status == cudaSuccess ? "" : cudaGetErrorString(status);
    shim::recover();
    cudaFree(data);
    return complaint;
  }

  // The sound kernel must leave `first` in the first element.
  template <class Body>
  void expect_caught(const char* words, uint32_t first, Body body, int blocks = 1) {
    const std::string complaint = run(body, true, blocks);
    EXPECT_NE(complaint.find(words), std::string::npos) << "the shim said: " << complaint;
    EXPECT_EQ(run(body, false, blocks), "");
    EXPECT_EQ(values[0], first);
  }

  std::vector<uint32_t> values = std::vector<uint32_t>(kCount);
  int threads_if_faulty = kCount;
};

TEST_F(PlantedFault, MissingBarrier) {
  expect_caught("race in shared", 127, [](uint32_t* data, uint32_t* shared, bool faulty) {
    shared[thread_id()] = data[thread_id()];
    if (!faulty) sync_block();
    data[thread_id()] = shared[kCount - 1 - thread_id()];
  });
}

TEST_F(PlantedFault, MissingBarrierBeforeReuse) {
  expect_caught("race in shared", 127, [](uint32_t* data, uint32_t* shared, bool faulty) {
    shared[thread_id()] = data[thread_id()];
    sync_block();
    data[thread_id()] = shared[kCount - 1];
    if (!faulty) sync_block();
    shared[thread_id()] = 0;
  });
}

TEST_F(PlantedFault, VoteInPlaceOfWarpBarrier) {
  expect_caught("race in shared", 1, [](uint32_t* data, uint32_t* shared, bool faulty) {
    shared[thread_id()] = data[thread_id()];
    ballot(true);
    if (!faulty) sync_warp();
    data[thread_id()] = shared[thread_id() ^ 1];
  });
}

TEST_F(PlantedFault, AWordIsReadWhileOneOfItsBytesIsWritten) {
  expect_caught("race in shared", 0x03020100, [](uint32_t* data, uint32_t* shared, bool faulty) {
    reinterpret_cast<uint8_t*>(shared)[thread_id()] = thread_id();
    if (!faulty) sync_block();
    if (thread_id() == 0) data[0] = shared[0];
  });
}

TEST_F(PlantedFault, BarrierInDivergentCode) {
  expect_caught("never reach a barrier", 0, [](uint32_t*, uint32_t*, bool faulty) {
    if (!faulty || warp_id() != 1) sync_block();
  });
}

TEST_F(PlantedFault, ABarrierInEachBranch) {
  expect_caught("different barriers", 127, [](uint32_t* data, uint32_t*, bool faulty) {
    if (faulty && warp_id() == 1) {
      sync_block_count(true);
    } else {
      data[thread_id()] = sync_block_count(thread_id() != 5);
    }
  });
}

[[gnu::noipa]] void pass_barrier() { sync_block(); }

TEST_F(PlantedFault, BothBranchesCallOneFunctionWithABarrier) {
  expect_caught("different barriers", 0, [](uint32_t*, uint32_t*, bool faulty) {
    if (faulty && lane_id() == 1) return pass_barrier();
    pass_barrier();
    sync_warp();
  });
}

TEST_F(PlantedFault, MoreThreadsThanTheLaunchBounds) {
  threads_if_faulty = kCount + kWarpSize;
  expect_caught("launch bounds", kCount, [](uint32_t* data, uint32_t*, bool) {
    if (thread_id() == 0) data[0] = thread_count();
  });
}

TEST_F(PlantedFault, MaskNamesAbsentLanes) {
  expect_caught("mask never reaches", 3, [](uint32_t* data, uint32_t*, bool faulty) {
    if (lane_id() >= 16) return;
    data[thread_id()] = __shfl_sync(faulty ? kAllLanes : 0xffff, data[thread_id()], 3);
  });
}

TEST_F(PlantedFault, MaskOmitsTheCaller) {
  expect_caught("not in its own", 3, [](uint32_t* data, uint32_t*, bool faulty) {
    data[thread_id()] = __shfl_sync(faulty ? 0xffff : kAllLanes, data[thread_id()], 3);
  });
}

TEST_F(PlantedFault, ShuffleFromOutsideTheMask) {
  expect_caught("outside its mask", 8, [](uint32_t* data, uint32_t*, bool faulty) {
    if (lane_id() >= 16) return;
    data[thread_id()] = __shfl_xor_sync(0xffff, data[thread_id()], faulty ? 16 : 8);
  });
}

TEST_F(PlantedFault, MisalignedLoad) {
  expect_caught("misaligned access of 16", 7, [](uint32_t* data, uint32_t*, bool faulty) {
    if (thread_id() == 0) data[0] = load_input<Pack<uint32_t>>(data + (faulty ? 2 : 4))[3];
  });
}

TEST_F(PlantedFault, MisalignedPlainAccess) {
  expect_caught("its type's alignment", 7, [](uint32_t* data, uint32_t*, bool faulty) {
    if (thread_id() == 0) data[0] = *reinterpret_cast<__uint128_t*>(data + (faulty ? 2 : 4)) >> 96;
  });
  expect_caught("its type's alignment", 0, [](uint32_t*, uint32_t* shared, bool faulty) {
    if (thread_id() == 0) *reinterpret_cast<uint64_t*>(shared + (faulty ? 1 : 2)) = 1;
  });
}

TEST_F(PlantedFault, ReadPastTheEnd) {
  expect_caught("outside every live", 127, [](uint32_t* data, uint32_t*, bool faulty) {
    if (thread_id() == 0) data[0] = data[faulty ? kCount : kCount - 1];
  });
}

TEST_F(PlantedFault, WritePastSharedMemory) {
  expect_caught("beyond the block's shared", 0, [](uint32_t*, uint32_t* shared, bool faulty) {
    shared[thread_id() + (faulty ? 1 : 0)] = 1;
  });
}

TEST_F(PlantedFault, ShiftByTheWholeWidth) {
  expect_caught("shift beyond", 1, [](uint32_t* data, uint32_t*, bool faulty) {
    data[thread_id()] = 1U << (lane_id() + (faulty ? 1 : 0));
  });
}

TEST_F(PlantedFault, IndexPastAnArrayOfRegisters) {
  expect_caught("beyond an array", 5, [](uint32_t* data, uint32_t*, bool faulty) {
    const uint32_t items[2] = {5, 6};
    data[thread_id()] = items[thread_id() % (faulty ? 3 : 2)];
  });
}

TEST_F(PlantedFault, HostPointer) {
  const std::vector<uint32_t> host = {5};
  expect_caught("host memory", 6, [address = host.data()](uint32_t* data, uint32_t*, bool faulty) {
    if (thread_id() == 0) data[0] = faulty ? *address : 6;
  });
}

TEST_F(PlantedFault, BlocksShareACounter) {
  const auto count_blocks = [](uint32_t* data, uint32_t*, bool faulty) {
    if (thread_id() != 0) return;
    if (faulty) ++data[0];
    if (!faulty) atomic_add(data, 1);
  };
  expect_caught("race in global", 3, count_blocks, 3);
}

TEST_F(PlantedFault, ReadOnlyLoadOfAnOutput) {
  expect_caught("race in global", 1, [](uint32_t* data, uint32_t*, bool faulty) {
    uint32_t* own = data + thread_id();
    *own = (faulty ? load_input<uint32_t>(own) : load<uint32_t>(own)) + 1;
  });
}

TEST_F(PlantedFault, UnwrittenSharedMemoryIsPoison) {
  const auto read_then_clear = [](uint32_t* data, uint32_t* shared, bool) {
    data[thread_id()] = shared[thread_id()];
    shared[thread_id()] = 0;
  };
  for (int launch = 0; launch < 2; ++launch) {
    EXPECT_EQ(run(read_then_clear, false), "");
    EXPECT_EQ(values[0], 0xdbdbdbdb);
  }
}

TEST_F(PlantedFault, TheScheduleChangesFromLaunchToLaunch) {
  const auto take_ticket = [](uint32_t* data, uint32_t*, bool) {
    const uint32_t ticket = atomic_add(data, 1);
    if (ticket == 0) data[1] = block_id() * kCount + thread_id();
  };
  std::set<uint32_t> blocks;
  std::set<uint32_t> warps;
  std::set<uint32_t> lanes;
  for (int launch = 0; launch < 100; ++launch) {
    ASSERT_EQ(run(take_ticket, false, 3), "");
    blocks.insert(values[1] / kCount);
    warps.insert(values[1] % kCount / kWarpSize);
    lanes.insert(values[1] % kWarpSize);
  }
  EXPECT_EQ(blocks.size(), 3);
  EXPECT_EQ(warps.size(), 4);
  EXPECT_GT(lanes.size(), 16);
}

}  // namespace
}  // namespace strida::cuda
