// A libFuzzer target: any arguments give a result or an error, and an error has written nothing.
// Each tensor gets a heap block of exactly its span, so AddressSanitizer sees every stray access.

#include "fuzz/c_abi_fuzzer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "conformance/harness/arguments.hpp"
#include "conformance/oracle/values/numbers.hpp"

namespace conformance {
namespace {

// A call on more than this is only queried.
constexpr int64_t kMostElements = 1 << 17;
constexpr int64_t kMostBytes = 1 << 21;

// Reads choices from the fuzzer's bytes. Most bytes mean something ordinary.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  uint8_t byte() { return next_ < bytes_.size() ? bytes_[next_++] : 0; }
  int below(int end) { return byte() % end; }
  bool rarely() { return byte() >= 252; }

  // Nearly always in [0, end), but it can be near any power of two, of either sign.
  int64_t number(int end) {
    if (!rarely()) return below(end);
    const uint8_t power = byte();
    const uint64_t magnitude = (uint64_t{1} << (power & 63)) + byte() % 4 - 2;
    return static_cast<int64_t>(power >= 128 ? -magnitude : magnitude);
  }
  int32_t narrow(int end) { return static_cast<int32_t>(number(end)); }

  Type type(Type usual) {
    if (!rarely()) return usual;
    if (below(2) == 0) return kAllTypes.at(below(kAllTypes.size()));
    return {byte(), byte(), byte()};
  }

 private:
  std::span<const uint8_t> bytes_;
  size_t next_ = 0;
};

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s; the last error was: %s\n", what, strida_last_error());
  std::abort();
}

void run_in_reverse(void* /*state*/, int32_t lanes, void (*task)(void*, int32_t), void* argument) {
  while (lanes-- > 0) task(argument, lanes);
}

class FuzzedCall {
 public:
  explicit FuzzedCall(std::span<const uint8_t> bytes) : choose_(bytes) {}

  // Returns whether the call ran and succeeded.
  bool attempt() {
    choose_inputs();
    if (call_.op == Operator::kSample) call_.sample_mode = choose_.narrow(2);
    const auto lanes = static_cast<int32_t>(1 + static_cast<uint64_t>(choose_.number(5)));
    const strida_executor executor{sizeof executor, run_in_reverse, nullptr, lanes};
    strida_context context{.struct_size = sizeof context, .executor = &executor};
    strida_full_plan full{{sizeof full}};
    strida_plan& plan = full.plan;
    const strida_status planned = checked(call_.query(&context, &plan));
    const Dims shape(plan.shape, plan.shape + plan.ndim);
    choose_results(full, shape);
    // A selection can be far larger than any tensor.
    too_large_ = too_large_ || count_of(shape) > kMostElements || plan.workspace_size > 1 << 24;
    if (too_large_) return false;

    Block workspace(plan.workspace_size, choose_.byte());
    if (planned == STRIDA_OK) {
      context.workspace = workspace.data();
      context.workspace_size = workspace.size() - (choose_.rarely() && !workspace.empty() ? 1 : 0);
    }
    const std::deque<Block> before = blocks_;
    if (checked(call_.run(&context)) == STRIDA_OK) return true;
    const bool blames_row =
        call_.op == Operator::kSample && std::strstr(strida_last_error(), " in row ") != nullptr;
    require(blames_row || blocks_ == before, "a refused call has written");
    return false;
  }

 private:
  using Dims = std::vector<int64_t>;
  using Block = std::vector<uint8_t>;

  static strida_status checked(strida_status status) {
    require(status >= STRIDA_OK && status < STRIDA_ERROR_INTERNAL, "an internal error");
    require(status == STRIDA_OK || std::strstr(strida_last_error(), ": "), "no cause was named");
    return status;
  }

  static double count_of(const Dims& shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= static_cast<double>(extent);
    return count;
  }

  Dims any_shape() {
    Dims shape(choose_.below(choose_.below(4) == 3 ? STRIDA_MAX_RANK + 2 : 4));
    for (int64_t& extent : shape) {
      extent = choose_.number(5);
      if (extent == 4) extent = choose_.byte() << choose_.below(8);
    }
    return shape;
  }

  // Usually of the given type and shape.
  strida_tensor tensor(Type type, Dims usual_shape) {
    const Dims& shape = dims_.emplace_back(choose_.rarely() ? any_shape() : std::move(usual_shape));
    Dims& strides = dims_.emplace_back(shape.size());
    const int layout = choose_.below(4);
    uint64_t dense = 1;
    for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
      const uint64_t scaled = layout == 2 ? dense * (choose_.below(5) - 2) : dense;
      strides[axis] = layout == 3 ? choose_.number(256) : static_cast<int64_t>(scaled);
    }
    strida_tensor view{nullptr,
                       {choose_.rarely() ? choose_.narrow(16) : STRIDA_CPU, 0},
                       static_cast<int32_t>(shape.size()),
                       choose_.type(type),
                       shape.data(),
                       layout == 0 ? nullptr : strides.data()};
    give_memory(view, shape, strides);
    if (choose_.rarely()) view.ndim = choose_.below(2) == 0 ? -1 : INT32_MAX;
    if (choose_.rarely()) view.shape = nullptr;
    if (choose_.rarely()) view.data = nullptr;
    return view;
  }

  void give_memory(strida_tensor& view, const Dims& shape, const Dims& strides) {
    const double size = std::max(view.dtype.bits / 8, 1);
    double before = 0;
    double span = size;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] <= 0) return;
      const double reach = size * strides[axis] * (shape[axis] - 1);
      before -= std::min(reach, 0.0);
      span += std::abs(reach);
    }
    // A span past 2^63 bytes must be refused; one short of that would be believed.
    if (span > kMostBytes || count_of(shape) > kMostElements) {
      too_large_ = too_large_ || std::max(span, count_of(shape) * size) < 0x1p64;
      view.data = this;
      return;
    }
    const int64_t offset = choose_.rarely() ? choose_.byte() : 0;
    const auto needed = static_cast<size_t>(offset + span);
    Block* block = blocks_.empty() ? nullptr : &blocks_[choose_.below(std::ssize(blocks_))];
    if (block == nullptr || block->size() < needed || choose_.below(16) != 15) {
      block = &blocks_.emplace_back(needed);
      fill(*block, static_cast<size_t>(size));
    }
    view.data = block->data();
    view.byte_offset = static_cast<uint64_t>(offset + before);
  }

  // With any bits, or with small numbers, which make good indices.
  void fill(Block& block, size_t size) {
    const int limit = choose_.below(4);
    uint32_t state = choose_.byte();
    for (size_t at = 0; at < block.size(); at += limit == 3 ? 1 : size) {
      state = state * 1664525 + 1013904223;
      block[at] = (state >> 24) % (limit == 3 ? 256 : limit + 1);
    }
  }

  void choose_results(const strida_full_plan& full, const Dims& shape) {
    if (call_.op == Operator::kTopkUpdate) return;
    call_.out = tensor(full.results[std::max(full.result_count - 1, 0)].dtype, shape);
    if (call_.op == Operator::kTopk) {
      call_.out = tensor(full.plan.dtype, shape);
      call_.indices = tensor(choose_.below(2) ? kI32 : kI64, shape);
    }
    for (int item = 0; call_.op == Operator::kComoments && item < 6; ++item)
      call_.list.push_back(tensor(full.results[item].dtype, shape));
    for (int item = 0; call_.op == Operator::kTokenScores && item < 4; ++item)
      call_.list.push_back(tensor(full.results[item].dtype, shape));
    if (call_.op == Operator::kMoments) call_.values = tensor(full.results[1].dtype, shape);
    if (call_.op == Operator::kMoments || call_.op == Operator::kSample)
      call_.indices = tensor(kI64, shape);
  }

  void choose_inputs() {
    using enum Operator;
    call_.op = kOperators.at(choose_.below(kOperators.size()));
    const Type type = kAllTypes.at(choose_.below(choose_.below(2) == 0 ? 4 : kAllTypes.size()));
    if (call_.op >= kCheckNonFinite && call_.op <= kUnflatten) return choose_list(type);
    const Dims shape = any_shape();
    call_.x = tensor(type, shape);
    if (call_.op >= kMeshTake && call_.op <= kMeshAdd) return choose_mesh(type, shape);
    if (call_.op == kMoving || call_.op == kMovingQuantile) return choose_windows();

    call_.reduce.skipna = call_.topk.skipna = call_.update.skipna = call_.group.skipna =
        call_.quantile.skipna = choose_.narrow(2);
    now_and_then(Extra::kWhere, kBool, broadcasting_to(shape));
    const bool takes_pairs = call_.op >= kComoments && call_.op <= kCorr;
    if (takes_pairs)
      call_.values = tensor(choose_.below(2) == 0 ? type : any_float(), broadcasting_to(shape));
    if (call_.op == kReduce || call_.op == kMoments || takes_pairs || call_.op == kQuantile)
      return choose_reduction(shape);
    if (call_.op == kTopkUpdate) return choose_update(type, shape);
    if (!shape.empty())
      now_and_then(Extra::kBitmask, kI32, with_last(shape, shape.back() / 32 + 1));
    if (call_.op >= kLogProbs) return choose_tokens(type, shape);

    call_.k = choose_.number(8);
    if (call_.k == 7) call_.k = choose_.byte() << choose_.below(8);
    call_.axis = any_axis();
    if (call_.op == kGroupQuantile) choose_quantiles();
    if (call_.op == kGroupReduce || call_.op == kGroupQuantile) return choose_groups(shape);
    call_.topk.smallest = call_.kth_value.largest = choose_.narrow(2);
    call_.topk.unsorted = call_.kth_value.keepdims = choose_.narrow(2);
    call_.topk.index_dtype = choose_.type(kDefault);
    call_.has_option_tensor = choose_.below(3) == 2;
    if (!call_.has_option_tensor) return;
    Dims rows = shape;
    if (static_cast<size_t>(call_.axis) < rows.size()) rows.erase(rows.begin() + call_.axis);
    call_.option_tensor = tensor(any_integer(), rows);
  }

  int32_t any_axis() { return choose_.narrow(std::clamp(call_.x.ndim, 1, STRIDA_MAX_RANK)); }

  Type any_integer() { return kIntegerTypes.at(choose_.below(kIntegerTypes.size())); }
  Type any_float() { return kFloatTypes.at(choose_.below(kFloatTypes.size())); }
  // Mostly from 0 to 1.
  double any_share() {
    return choose_.rarely() ? 1.0 / choose_.below(2) - 2.0 / choose_.below(2)
                            : choose_.byte() / 255.0;
  }

  static Dims with_last(Dims shape, int64_t extent) {
    if (!shape.empty()) shape.back() = extent;
    return shape;
  }

  Dims broadcasting_to(Dims shape) {
    if (choose_.below(2) == 0) return shape;
    for (int64_t& extent : shape) extent = choose_.below(2) == 0 ? 1 : extent;
    return shape;
  }

  void give(Extra extra, Type type, const Dims& shape) {
    call_.extras.at(static_cast<size_t>(extra)) = tensor(type, shape);
  }
  void now_and_then(Extra extra, Type type, const Dims& shape) {
    if (choose_.below(3) == 2) give(extra, type, shape);
  }

  void choose_groups(const Dims& shape) {
    call_.reduction =
        std::array{STRIDA_SUM, STRIDA_MEAN, STRIDA_COUNT, STRIDA_MIN, STRIDA_MAX, STRIDA_VAR}.at(
            choose_.below(6));
    call_.group.dtype = choose_.type(kDefault);
    now_and_then(Extra::kWeights, any_float(), broadcasting_to(shape));
    const bool has_axis = static_cast<size_t>(call_.axis) < shape.size();
    call_.indices = tensor(any_integer(), {has_axis ? shape[call_.axis] : 1});
  }

  void choose_windows() {
    call_.k = choose_.number(16);
    if (call_.k / 4 == 3) call_.k = choose_.byte() << choose_.below(8);
    call_.axis = any_axis();
    call_.reduction = choose_.narrow(STRIDA_STD + 1);
    if (call_.reduction == STRIDA_VAR) call_.moving.ddof = 4 * any_share();
    call_.moving.center = call_.moving_quantile.center = choose_.narrow(2);
    if (choose_.below(2) == 0) call_.min_count = choose_.number(3);
    call_.moving_quantile.method = choose_.narrow(STRIDA_QUANTILE_NORMAL_UNBIASED + 1);
    call_.q = {any_share()};
  }

  void choose_update(Type type, const Dims& shape) {
    const Dims best = with_last(shape, choose_.below(4) == 3 ? choose_.byte() : choose_.number(8));
    call_.out = tensor(type, best);
    call_.indices = tensor(kI64, best);
    call_.update.smallest = choose_.narrow(2);
    call_.update.first_id = choose_.number(2);
    now_and_then(Extra::kXIds, any_integer(), broadcasting_to(shape));
  }

  void choose_tokens(Type type, const Dims& shape) {
    const Dims rows(shape.begin(), shape.end() - (shape.empty() ? 0 : 1));
    const auto any_rows = [&] { return choose_.below(2) == 0 ? Dims{} : rows; };
    for (const Extra extra : {Extra::kTemperature, Extra::kTopP, Extra::kMinP})
      now_and_then(extra, any_float(), any_rows());
    for (const Extra extra : {Extra::kTopK, Extra::kStep})
      now_and_then(extra, any_integer(), any_rows());
    if (choose_.below(2) == 0) give(Extra::kSeed, any_integer(), any_rows());
    now_and_then(Extra::kUniform, any_float(), any_rows());
    const Dims ids = choose_.below(2) == 0 ? rows : with_last(shape, choose_.number(6));
    call_.indices = tensor(any_integer(), ids);
    call_.values = tensor(type == kF64 ? kF64 : kF32, ids);
    call_.cut_order = choose_.narrow(3);
    if (call_.op == Operator::kTokenScoresGradient) {
      for (const Extra extra :
           {Extra::kLogProbsUpstream, Extra::kEntropyUpstream, Extra::kLogsumexpUpstream})
        now_and_then(extra, type == kF64 ? kF64 : kF32, ids);
    }
    if (call_.op != Operator::kPenalize) return;
    call_.penalizes_in_place = choose_.below(2) == 1;
    const Dims lists = broadcasting_to(with_last(shape, choose_.number(40)));
    now_and_then(Extra::kHistory, any_integer(), lists);
    now_and_then(Extra::kPromptLength, any_integer(), any_rows());
    for (const Extra extra : {Extra::kRepetition, Extra::kFrequency, Extra::kPresence})
      now_and_then(extra, any_float(), any_rows());
    if (choose_.below(2) == 0) return;
    give(Extra::kBiasIds, any_integer(), lists);
    give(Extra::kBiasValues, any_float(), broadcasting_to(lists));
  }

  void choose_quantiles() {
    call_.quantile.method = call_.group_quantile.method = choose_.narrow(13);
    call_.group_quantile.skipna = call_.quantile.skipna;
    call_.q.resize(1 + choose_.below(choose_.below(8) == 7 ? 255 : 4));
    for (double& share : call_.q) share = any_share();
    call_.q_count = std::ssize(call_.q) - choose_.below(3);
  }

  void choose_reduction(const Dims& shape) {
    call_.reduction = choose_.narrow(STRIDA_STD + 1);
    call_.reduce.byte_swapped = choose_.below(8) == 7 ? 1 : 0;
    if (call_.reduction <= STRIDA_MEAN || call_.reduction == STRIDA_STD)
      now_and_then(Extra::kWeights, any_float(), broadcasting_to(shape));
    if (call_.reduction == STRIDA_VAR) call_.reduce.ddof = 4 * any_share();
    choose_quantiles();
    call_.axes.resize(STRIDA_MAX_RANK);
    call_.axis_count = choose_.below(4) == 3 ? STRIDA_ALL_AXES : choose_.narrow(3);
    for (int i = 0; i < std::min(call_.axis_count, STRIDA_MAX_RANK); ++i)
      call_.axes[i] = any_axis();
    call_.reduce.keepdims = call_.quantile.keepdims = choose_.narrow(2);
    call_.reduce.dtype = choose_.type(choose_.below(4) == 3 ? kF32 : kDefault);
  }

  void choose_mesh(Type type, Dims selection) {
    call_.mesh.batched = choose_.narrow(2);
    call_.mesh.mode = choose_.narrow(2);
    call_.has_fill = choose_.below(2) == 1;
    for (int count = choose_.below(choose_.rarely() ? 10 : 3); count > 0; --count) {
      const int32_t axis = any_axis();
      Dims shape{choose_.number(40)};
      if (static_cast<size_t>(axis) < selection.size()) selection[axis] = shape[0];
      if (call_.mesh.batched != 0 && !selection.empty()) shape.insert(shape.begin(), selection[0]);
      call_.index.push_back({axis, tensor(any_integer(), shape)});
    }
    if (call_.op == Operator::kMeshTake) return;
    call_.values = tensor(type, choose_.below(4) == 3 ? Dims{} : selection);
  }

  void choose_list(Type type) {
    double total = 0;
    for (int count = choose_.below(5); count > 0; --count) {
      const Dims shape = any_shape();
      total += count_of(shape);
      call_.list.push_back(tensor(type, shape));
    }
    call_.flatten.order = choose_.narrow(2);
    call_.flatten.dtype = choose_.type(kDefault);
    if (call_.op == Operator::kUnflatten) {
      call_.x = tensor(type, {static_cast<int64_t>(std::clamp(total, 0.0, 0x1p62))});
    }
    call_.has_option_tensor = choose_.below(2) == 1;
    if (call_.has_option_tensor) call_.option_tensor = tensor(kF32, {});
  }

  Choices choose_;
  Arguments call_;
  std::deque<Dims> dims_;
  std::deque<Block> blocks_;
  bool too_large_ = false;
};

}  // namespace

bool fuzz_one_call(std::span<const uint8_t> bytes) { return FuzzedCall(bytes).attempt(); }

}  // namespace conformance

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  conformance::fuzz_one_call({bytes, size});
  return 0;
}
