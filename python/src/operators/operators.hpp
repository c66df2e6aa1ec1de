// Each family adds its operators to the module. They take every argument by position, and
// return NotImplemented for a call that is left to strida._routing.
#pragma once

#include "arguments.hpp"

namespace strida::python {

void add_reductions(nb::module_& module);
void add_windows(nb::module_& module);
void add_selection(nb::module_& module);
void add_tokens(nb::module_& module);
void add_mesh(nb::module_& module);
void add_lists(nb::module_& module);

// Each argument may be None, and is by default. `parameters` gives Python the names, by function.
template <class Function, class... Names>
void define(nb::module_& module, const char* name, Function function, Names... names) {
  module.def(name, function, (nb::arg(names).none() = nb::none())...);
  module.attr("parameters")[name] = nb::make_tuple(names...);
}

// An option struct of the C ABI with every default.
template <class Options>
Options default_options() {
  Options options{};
  options.struct_size = sizeof(Options);
  return options;
}

// The reductions that groups and windows take.
inline strida_reduction to_group_op(nb::handle op, const Argument& argument) {
  constexpr strida_reduction kOps[] = {STRIDA_SUM, STRIDA_MEAN, STRIDA_COUNT, STRIDA_MIN,
                                       STRIDA_MAX, STRIDA_VAR,  STRIDA_STD};
  return kOps[to_choice(op, {"sum", "mean", "count", "min", "max", "var", "std"}, argument)];
}

// The names are in the order of the STRIDA_QUANTILE constants.
inline int32_t to_quantile_method(nb::handle method, const Argument& argument) {
  return to_choice(method,
                   {"linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf",
                    "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf",
                    "hazen", "weibull", "median_unbiased", "normal_unbiased"},
                   argument);
}

}  // namespace strida::python
