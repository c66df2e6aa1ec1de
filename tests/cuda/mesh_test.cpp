// The paths of the mesh engine that generated cases seldom or never take, and its launches.
#include <cuda_runtime.h>

#include "conformance/suite.hpp"
#include "launches.hpp"

namespace conformance {
namespace {

constexpr std::array kWriters{Operator::kMeshSet, Operator::kMeshAdd};

// With values that differ everywhere, so that the order of the duplicates shows.
Case mesh_case(Operator op, const Tensor& x, const Mesh& mesh) {
  if (op == Operator::kMeshTake) return mesh_take(x, mesh);
  const Tensor values = generate(x.type, oracle::selection_shape(x.shape, mesh), Data::kNoise);
  return (op == Operator::kMeshSet ? mesh_set : mesh_add)(x, mesh, values);
}

Case rows_case(Operator op, Type type, int64_t extent, int64_t width, int64_t rows) {
  const bool skip = dice().coin();
  const Mesh mesh{.index = {{0, generate_positions({rows}, extent, skip)}}, .skip = skip};
  return mesh_case(op, generate(type, {extent, width}, Data::kNoise), mesh);
}

// Entry i is position_of(i).
template <class PositionOf>
Tensor index_of(int64_t length, PositionOf position_of) {
  Tensor index = filled(kI64, {length}, 0);
  for (int64_t i = 0; i < length; ++i) index.values[i] = static_cast<Bits>(position_of(i));
  return index;
}

bool starts_at_a_pack(const strida_tensor& tensor) {
  return (reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) % 16 == 0;
}

// conforms() leaves the capacities and the alignment of a small case to chance.
testing::AssertionResult conforms_with_both_capacities(const Case& call) {
  for (const int configuration : {0, 1}) {
    backend::configure(configuration);
    std::optional<Staged> staged;
    do {
      staged.emplace(call);
    } while (!starts_at_a_pack(staged->arguments.x) || !starts_at_a_pack(staged->arguments.values));
    const strida_context context = backend::context();
    if (finish(staged->arguments.run(&context)) != STRIDA_OK) {
      return testing::AssertionFailure() << strida_last_error() << " in " << call.describe();
    }
    if (auto holds = staged->holds_the_answer(); !holds) return holds << " in " << call.describe();
  }
  return testing::AssertionSuccess();
}

size_t workspace_of(Operator op, int64_t extent, int64_t length) {
  backend::configure(1);
  const strida_device device = backend::traits().device;
  const Ints x_shape{extent};
  const Ints shape{length};
  Arguments call{.op = op};
  call.x = {nullptr, device, 1, kU8, x_shape.data()};
  call.values = {nullptr, device, 1, kU8, shape.data()};
  call.index = {{0, {nullptr, device, 1, kI64, shape.data()}}};
  strida_plan plan{sizeof plan};
  const strida_context context = backend::context();
  EXPECT_EQ(call.query(&context, &plan), STRIDA_OK) << strida_last_error();
  return plan.workspace_size;
}

TEST(CudaMesh, ATakeIsOneLaunch) {
  for (const int64_t rows : {1, 1024, 1025, 20'000}) {
    EXPECT_EQ(launches_of(rows_case(Operator::kMeshTake, kBF16, 50, 8, rows)), kOneKernel);
  }
  const Mesh mesh{.index = {{1, generate_positions({3, 700}, 5, false)},
                            {2, generate_positions({3, 9}, 7, false)}},
                  .batched = true};
  EXPECT_EQ(launches_of(mesh_take(generate(kF32, {3, 5, 7}, Data::kNoise), mesh)), kOneKernel);
}

TEST(CudaMesh, AShortSetOrAddIsOneLaunch) {
  for (const Operator op : kWriters) {
    for (const int64_t rows : {1, 255, 257, 1000, 1024}) {
      EXPECT_EQ(launches_of(rows_case(op, kF32, 64, 8, rows)), kOneKernel);
      EXPECT_EQ(launches_of(rows_case(op, kBF16, 5000, 3, rows)), kOneKernel);
    }
    const Mesh mesh{.index = {{1, generate_positions({4, 250}, 600, false)},
                              {2, generate_positions({4, 6}, 3, false)}},
                    .batched = true};
    EXPECT_EQ(launches_of(mesh_case(op, generate(kF32, {4, 600, 3}, Data::kNoise), mesh)),
              kOneKernel);
  }
}

TEST(CudaMesh, ALongSetTakesTheSameLaunchesAtAnyLength) {
  for (const int64_t rows : {1025, 20'000}) {
    EXPECT_EQ(launches_of(rows_case(Operator::kMeshSet, kF32, 9000, 1, rows)),
              (Launches{.kernels = 3, .memsets = 1}));
  }
}

// Such an add sorts its index.
TEST(CudaMesh, AnErrorThatTheHostLeftPendingFailsNothingAndStays) {
  const Case call = rows_case(Operator::kMeshAdd, kF32, 300, 4, 5000);
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, size_t{1} << 60), cudaErrorMemoryAllocation);
  EXPECT_GT(launches_of(call).kernels, 1);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

// An add changes its table at an extent of the index's length, and its kernel at half of that. A
// set starts to hash at twice the length. From 257 on, the sort takes a second pass.
TEST(CudaMesh, ExtentsAroundTheLengthOfTheIndex) {
  for (const Operator op : kWriters) {
    for (const int64_t rows : {12, 1024, 1025}) {
      for (const int64_t extent :
           Ints{1, 256, 257, rows / 2, rows / 2 + 1, rows - 1, rows, 2 * rows, 2 * rows + 1}) {
        ASSERT_TRUE(conforms_with_both_capacities(rows_case(op, kF32, extent, 4, rows)));
      }
    }
  }
}

// Position p is selected p times, so runs end at every place in a trip of loads.
TEST(CudaMesh, RunsOfEveryLengthAddInOrder) {
  Ints positions;
  for (int64_t position = 0; position <= 34; ++position) {
    positions.insert(positions.end(), position, position);
  }
  positions = shuffled(positions);
  const Mesh mesh{{{0, index_of(std::ssize(positions), [&](int64_t i) { return positions[i]; })}}};
  for (const Type type : {kF16, kF32, kF64, kI16}) {
    for (const int64_t extent : {35, 700}) {
      for (const int64_t width : {1, 5, 24}) {
        const Tensor x = generate(type, {extent, width}, Data::kNoise);
        ASSERT_TRUE(conforms_with_both_capacities(mesh_case(Operator::kMeshAdd, x, mesh)));
      }
    }
  }
}

TEST(CudaMesh, IndicesOfOneValueOrOfNoTwoAlike) {
  for (const Operator op : kWriters) {
    for (const int64_t rows : {1024, 1500}) {
      const Tensor x = generate(kF32, {7 * rows}, Data::kNoise);
      for (const Tensor& index : {filled(kI64, {rows}, 5), filled(kI64, {rows}, -1),
                                  index_of(rows, [&](int64_t i) { return 7 * (rows - 1 - i); })}) {
        const Mesh mesh{.index = {{0, index}}, .skip = true};
        ASSERT_TRUE(conforms_with_both_capacities(mesh_case(op, x, mesh)));
      }
    }
  }
}

TEST(CudaMesh, BatchItemsDoNotShareTheirDuplicates) {
  for (const Operator op : kWriters) {
    for (const int64_t extent : {3, 40, 200}) {
      for (const int64_t items : {25, 33}) {
        const Mesh mesh{{{1, generate_positions({items, 40}, extent, true)}}, true, true};
        const Tensor x = generate(kF32, {items, extent}, Data::kNoise);
        ASSERT_TRUE(conforms_with_both_capacities(mesh_case(op, x, mesh)));
      }
    }
  }
}

TEST(CudaMesh, NoCarryPassesBetweenPackedIntegers) {
  const Mesh mesh{{{0, tensor_of(kI32, {5}, {1, 0, 1, 1, 2})}}};
  std::vector<Type> types(kIntegerTypes.begin(), kIntegerTypes.end());
  types.push_back(kBool);
  for (const Type type : types) {
    const Tensor x = generate(type, {3, 32}, Data::kAnyBits);
    const Tensor values = generate(type, {5, 32}, Data::kAnyBits);
    ASSERT_TRUE(conforms_with_both_capacities(mesh_add(x, mesh, values)));
  }
}

TEST(CudaMesh, ABadEntryOfAShortIndexStopsEveryBlock) {
  backend::configure(1);
  for (const Operator op : {Operator::kMeshTake, Operator::kMeshSet, Operator::kMeshAdd}) {
    for (const size_t place : {0, 300, 1023}) {
      const Mesh mesh{{{0, filled(kI32, {1024}, 2)}}};
      Case call = mesh_case(op, generate(kF32, {3, 12}, Data::kNoise), mesh);
      Tensor& index = call.operand(Role::kIndex).tensor;
      index.strides = {1};
      index.values[place] = 3;
      const Staged staged(call);
      const strida_context context = backend::context();
      EXPECT_TRUE(refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_INDEX,
                          {"got 3 at position " + std::to_string(place)}));
      EXPECT_TRUE(staged.is_untouched());
    }
  }
}

// The bounds of docs/cuda.md.
TEST(CudaMesh, TheWorkspaceFollowsTheIndexAndNotTheExtent) {
  constexpr int64_t kLength = 1'000'000;
  constexpr int64_t kRounding = 1024;
  for (const int64_t extent :
       Ints{7, kLength - 1, 2 * kLength, int64_t{1} << 32, int64_t{1} << 60}) {
    EXPECT_EQ(workspace_of(Operator::kMeshTake, extent, kLength), 0U);
    for (const Operator op : kWriters) EXPECT_EQ(workspace_of(op, extent, 1024), 0U);
    EXPECT_LE(workspace_of(Operator::kMeshSet, extent, kLength), 24 * kLength + kRounding);
    EXPECT_LE(workspace_of(Operator::kMeshAdd, extent, kLength),
              (extent < int64_t{1} << 44 ? 41 : 56) * kLength + 65'536 + kRounding);
  }
}

TEST(CudaMesh, DuplicatesOnEveryAxisAddInOrder) {
  for (const Type type : {kF32, kBF16, kF64}) {
    for (const int64_t run : {1, 5, 16}) {
      Mesh mesh;
      for (int32_t axis = 0; axis < 4; ++axis) {
        mesh.index.push_back({axis, generate_positions({5 + axis}, 2, false)});
      }
      const Tensor x = generate(type, {2, 2, 2, 2, run}, Data::kNoise);
      ASSERT_TRUE(conforms(mesh_add(x, mesh, generate(type, {5, 6, 7, 8, run}, Data::kNoise))));
    }
  }
}

// Many blocks find one, in a shuffled order.
TEST(CudaMesh, OfManyBadIndicesTheFirstIsReported) {
  const Tensor columns = filled(kI32, {2, 3}, 99);
  Tensor rows = filled(kI32, {2, 2000}, 0);
  std::fill(rows.values.begin() + 2777, rows.values.end(), 55);
  const Tensor x = laid_out(filled(kF32, {2, 3, 4}, 0), {12, 1, 3});
  const Mesh mesh{{{2, columns}, {1, rows}}, true};
  const Tensor one = filled(kF32, {}, 1);
  for (const Case& call : {mesh_take(x, mesh), mesh_set(x, mesh, one), mesh_add(x, mesh, one)}) {
    const Staged staged(call);
    const strida_context context = backend::context();
    EXPECT_TRUE(refused(finish(staged.arguments.run(&context)), STRIDA_ERROR_INDEX,
                        {"axis 1", "got 55 at position 777 of item 1"}));
  }
}

}  // namespace
}  // namespace conformance
