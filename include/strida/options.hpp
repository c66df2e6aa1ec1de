// Part of strida.hpp: the operators' options. strida.h explains each field.
#ifndef STRIDA_OPTIONS_HPP_
#define STRIDA_OPTIONS_HPP_

#include <optional>

#include "strida/views.hpp"

namespace strida {
inline namespace v1 {

// The axes to reduce: `1`, `{0, -1}` or a range. By default, all of them.
class Axes {
 public:
  Axes() = default;
  Axes(int32_t axis) : Axes({axis}) {}
  Axes(std::initializer_list<int32_t> axes) : axes_(axes), all_(false) {}
  template <std::ranges::input_range Range>
  Axes(const Range& axes) : axes_(axes), all_(false) {}
  static Axes none() { return PerAxis<int32_t>(); }

  const int32_t* data() const { return axes_.data(); }
  int32_t count() const { return all_ ? STRIDA_ALL_AXES : static_cast<int32_t>(axes_.size()); }

 private:
  PerAxis<int32_t> axes_;
  bool all_ = true;
};

struct ReduceOptions {
  Axes axes = {};
  bool keepdims = false;
  DType dtype = {};  // unless the reduction picks or counts elements
  std::optional<ConstView> where = {};
  bool skipna = false;
  std::optional<ConstView> weights = {};  // of sum, mean, var and stddev
  double ddof = 0;                        // of a variance or covariance
  bool byte_swapped = false;
};

enum class GroupOp : strida_reduction {
  kSum = STRIDA_SUM,
  kMean = STRIDA_MEAN,
  kCount = STRIDA_COUNT,
  kMin = STRIDA_MIN,
  kMax = STRIDA_MAX,
  kVar = STRIDA_VAR,
  kStd = STRIDA_STD
};

struct GroupReduceOptions {
  int64_t size = 0;
  GroupOp op = GroupOp::kSum;
  int32_t axis = 0;
  DType dtype = {};
  bool skipna = false;
  std::optional<ConstView> where = {};
  std::optional<ConstView> weights = {};
  double ddof = 0;
};

enum class QuantileMethod : int32_t {
  kLinear = STRIDA_QUANTILE_LINEAR,
  kLower = STRIDA_QUANTILE_LOWER,
  kHigher = STRIDA_QUANTILE_HIGHER,
  kNearest = STRIDA_QUANTILE_NEAREST,
  kMidpoint = STRIDA_QUANTILE_MIDPOINT,
  kInvertedCdf = STRIDA_QUANTILE_INVERTED_CDF,
  kAveragedInvertedCdf = STRIDA_QUANTILE_AVERAGED_INVERTED_CDF,
  kClosestObservation = STRIDA_QUANTILE_CLOSEST_OBSERVATION,
  kInterpolatedInvertedCdf = STRIDA_QUANTILE_INTERPOLATED_INVERTED_CDF,
  kHazen = STRIDA_QUANTILE_HAZEN,
  kWeibull = STRIDA_QUANTILE_WEIBULL,
  kMedianUnbiased = STRIDA_QUANTILE_MEDIAN_UNBIASED,
  kNormalUnbiased = STRIDA_QUANTILE_NORMAL_UNBIASED
};

// One quantile, or a range of them, which is borrowed and adds a leading axis to the result.
class Quantiles {
 public:
  Quantiles(double q) : one_(q) {}
  template <std::convertible_to<std::span<const double>> Range>
  Quantiles(const Range& q) : many_(q) {}

  const double* data() const { return many_ ? many_->data() : &one_; }
  int64_t count() const { return many_ ? std::ssize(*many_) : STRIDA_ONE_QUANTILE; }

 private:
  double one_ = 0;
  std::optional<std::span<const double>> many_;
};

struct QuantileOptions {
  Axes axes = {};
  QuantileMethod method = QuantileMethod::kLinear;
  bool keepdims = false;
  std::optional<ConstView> where = {};
  bool skipna = false;
};

struct GroupQuantileOptions {
  int64_t size = 0;
  int32_t axis = 0;
  QuantileMethod method = QuantileMethod::kLinear;
  std::optional<ConstView> where = {};
  bool skipna = false;
};

struct MovingOptions {
  int64_t window = 1;
  GroupOp op = GroupOp::kMean;
  int32_t axis = -1;
  bool center = false;
  std::optional<int64_t> min_count = {};  // by default, the window
  double ddof = 0;
};

struct MovingQuantileOptions {
  int64_t window = 1;
  int32_t axis = -1;
  bool center = false;
  std::optional<int64_t> min_count = {};  // by default, the window
  QuantileMethod method = QuantileMethod::kLinear;
};

struct TopkOptions {
  int64_t k = 1;
  int32_t axis = -1;
  bool largest = true;
  bool sorted = true;
  std::optional<ConstView> lengths = {};
  DType index_dtype = {};  // by default, the type that `indices` has
  std::optional<ConstView> where = {};
  bool skipna = false;
  std::optional<ConstView> bitmask = {};
};

struct TopkUpdateOptions {
  int64_t first_id = 0;
  std::optional<ConstView> x_ids = {};
  bool largest = true;
  std::optional<ConstView> where = {};
  bool skipna = false;
};

struct KthValueOptions {
  int64_t k = 1;
  int32_t axis = -1;
  bool largest = false;
  bool keepdims = false;
};

// A number for all rows, or a tensor with an entry for each. A bad number throws. A bad entry
// is an error in `penalize`, and in `sample` unless the mode is kSkip. Elsewhere its row gets NaN,
// or keeps no token.
template <class Number>
class Setting {
 public:
  Setting() = default;
  Setting(Number number) : number_(number) {}
  Setting(const ConstView& entries) : entries_(entries) {}
  template <detail::Numbers Range>
  Setting(const Range& entries) : entries_(ConstView(entries)) {}

  const std::optional<Number>& number() const { return number_; }

  // For the C ABI. It points into this setting.
  std::optional<strida_tensor> descriptor() const {
    if (entries_) return entries_->descriptor();
    if (!number_) return {};
    return strida_tensor{
        const_cast<Number*>(&*number_), kCpu, 0, dtype_of<Number>, nullptr, nullptr, 0};
  }

 private:
  std::optional<Number> number_;
  std::optional<ConstView> entries_;
};

struct PenalizeOptions {
  std::optional<ConstView> history = {};
  std::optional<ConstView> bias_ids = {};
  Setting<double> bias_values = {};
  Setting<int64_t> prompt_length = {};
  Setting<double> repetition = {};
  Setting<double> frequency = {};
  Setting<double> presence = {};
};

// Also those of token_scores, and of both gradients.
struct LogProbsOptions {
  Setting<double> temperature = {};
  std::optional<ConstView> where = {};
  std::optional<ConstView> bitmask = {};
};

// What the scores of token_scores pass back. One that is left out is zeros.
struct ScoresUpstream {
  std::optional<ConstView> log_probs = {};
  std::optional<ConstView> entropy = {};
  std::optional<ConstView> logsumexp = {};
};

enum class CutOrder : int32_t {
  kTransformers = STRIDA_CUTS_TRANSFORMERS,
  kVllm = STRIDA_CUTS_VLLM,
  kLlamaCpp = STRIDA_CUTS_LLAMA_CPP
};

enum class SampleMode : int32_t { kRaise = STRIDA_SAMPLE_RAISE, kSkip = STRIDA_SAMPLE_SKIP };

struct SampleOptions {
  Setting<double> temperature = {};
  Setting<int64_t> top_k = {};
  Setting<double> top_p = {};
  Setting<double> min_p = {};
  Setting<uint64_t> seed = {};
  Setting<uint64_t> step = {};
  Setting<double> uniform = {};
  std::optional<ConstView> where = {};
  std::optional<ConstView> bitmask = {};
  SampleMode mode = SampleMode::kRaise;
  CutOrder order = CutOrder::kTransformers;
};

struct KeptTokensOptions {
  Setting<double> temperature = {};
  Setting<int64_t> top_k = {};
  Setting<double> top_p = {};
  Setting<double> min_p = {};
  std::optional<ConstView> where = {};
  std::optional<ConstView> bitmask = {};
  CutOrder order = CutOrder::kTransformers;
};

struct MeshIndex {
  int32_t axis = 0;
  ConstView positions = {};
};
using MeshIndices = PerAxis<MeshIndex>;

enum class MeshMode : int32_t { kRaise = STRIDA_MESH_RAISE, kSkip = STRIDA_MESH_SKIP };

struct MeshOptions {
  bool batched = false;
  MeshMode mode = MeshMode::kRaise;
  std::optional<ConstView> fill = {};  // mesh_take's padding: a scalar of x's type, or else zero
};

enum class Order : int32_t { kC = STRIDA_ORDER_C, kF = STRIDA_ORDER_F };

struct FlattenOptions {
  Order order = Order::kC;
  DType dtype = {};  // of the flat tensor; by default its own, or in a query the tensors'
};

}  // namespace v1
}  // namespace strida

#endif  // STRIDA_OPTIONS_HPP_
