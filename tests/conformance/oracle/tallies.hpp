// The bits of the sums and spreads that can get a second try. moments_test.cpp and range_test.cpp
// measure their accuracy.
#pragma once

#include "conformance/oracle/slices.hpp"

namespace conformance::oracle {

// Whether a sum of these terms, or its mean, must be made again without bounds on the exponent.
bool sum_is_in_doubt(double sum, std::optional<double> weights, bool is_mean, int64_t elements,
                     bool single);

// How the elements of a result are added.
struct Order {
  int64_t line = 0;     // by halves in leaves, unless there are segments
  int64_t segment = 0;  // else in turn within each of these
  bool compensates = false;
};

// The sum of the present elements, or of their products with the weights, and the weights' own.
// Number is double or Scaled. The order has segments.
template <class Number>
std::pair<Number, Number> sums_in_turn(Type type, const Slice& slice, const Order& order);

struct Spreads {
  double count;
  std::array<double, 2> mean;
  std::array<double, 2> variance;
  double deviation;
  double covariance;
  double correlation;
};

// Of one variable, which may have weights, or of two, which have the first one's presence.
Spreads spreads_of(const std::vector<std::pair<Type, const Slice*>>& variables, const Order& order,
                   double ddof, Type result);

}  // namespace conformance::oracle
