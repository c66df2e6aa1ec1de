// The oracle's moments, comoments and group_reduce.
#pragma once

#include "conformance/oracle/oracle.hpp"

namespace conformance {

// Every reduction.
inline constexpr std::array<strida_reduction, 13> kStatistics{
    STRIDA_SUM,   STRIDA_MEAN,   STRIDA_SUM_SQUARES, STRIDA_PROD,      STRIDA_MIN,
    STRIDA_MAX,   STRIDA_ARGMIN, STRIDA_ARGMAX,      STRIDA_LOGSUMEXP, STRIDA_ABS_MAX,
    STRIDA_COUNT, STRIDA_VAR,    STRIDA_STD};
inline constexpr std::array<strida_reduction, 7> kGroupReductions{
    STRIDA_SUM, STRIDA_MEAN, STRIDA_COUNT, STRIDA_MIN, STRIDA_MAX, STRIDA_VAR, STRIDA_STD};

inline bool is_spread(strida_reduction reduction) {
  return reduction == STRIDA_VAR || reduction == STRIDA_STD;
}

inline bool takes_weights(strida_reduction reduction) {
  return reduction == STRIDA_SUM || reduction == STRIDA_MEAN || is_spread(reduction);
}

namespace oracle {

Type result_type(strida_reduction reduction, Type type, Type asked, bool is_weighted = false);

// A count, an extreme, or an integer result.
Bits unordered_result(strida_reduction reduction, Type from, Values present, Type to);

struct Moments {
  Tensor count;
  Tensor mean;
  Tensor variance;
  Tensor deviation;
};
Moments moments(const Tensor& x, const Axes& axes, const ReduceOptions& options);

Ints common_shape(const Ints& x, const Ints& y);
// The six results of comoments, and then the correlation.
Tensors comoments(const Tensor& x, const Tensor& y, const Axes& axes, const ReduceOptions& options);

Tensor group_reduce(strida_reduction reduction, const Tensor& x, const Tensor& labels, int64_t size,
                    int32_t axis, const ReduceOptions& options);

}  // namespace oracle
}  // namespace conformance
