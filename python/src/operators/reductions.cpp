// The operators that reduce a set of axes, and those by groups.
#include "call.hpp"
#include "element_types.hpp"
#include "operators/operators.hpp"

namespace strida::python {
namespace {

class Axes {
 public:
  Axes(Call& call, nb::handle axis, bool takes_several = true)
      : axes_(&call.arena()), is_all_(axis.is_none()) {
    if (takes_several && is_list_or_tuple(axis)) {
      for (const nb::handle item : axis) axes_.push_back(to_axis(item, call.argument("axis")));
    } else if (!is_all_) {
      axes_.push_back(to_axis(axis, call.argument("axis")));
    }
  }

  const int32_t* data() const { return axes_.data(); }
  int32_t count() const { return is_all_ ? STRIDA_ALL_AXES : static_cast<int32_t>(axes_.size()); }

 private:
  std::pmr::vector<int32_t> axes_;
  bool is_all_;
};

// What every reduction takes after x and the axes. None is the default of each.
struct Options {
  strida_reduce_options read(Call& call, bool is_swapped = false) const {
    auto options = default_options<strida_reduce_options>();
    options.byte_swapped = is_swapped ? 1 : 0;
    options.where = call.borrow_option(where, "where", "to_mask");
    options.weights = call.borrow_option(weights, "weights", "to_floats");
    if (call.is_deferred()) return options;
    options.keepdims = to_flag(keepdims);
    options.dtype = to_dtype(dtype, call.argument("dtype"));
    options.skipna = to_flag(skipna);
    if (!ddof.is_none()) options.ddof = to_real(ddof, call.argument("ddof"));
    return options;
  }

  nb::handle keepdims, dtype, where, skipna, weights, ddof;
};

nb::object reduce(const char* op, strida_reduction reduction, nb::handle x, nb::handle axis,
                  nb::handle out, const Options& given) {
  Call call(op);
  const bool gives_position = reduction == STRIDA_ARGMIN || reduction == STRIDA_ARGMAX;
  bool is_swapped = false;
  const strida_tensor input = gives_position
                                  ? call.borrow(x, Access::kRead, call.argument("x"))
                                  : call.borrow_swapped(x, call.argument("x"), is_swapped);
  if (call.is_deferred()) return call.reply({});
  Output result = call.output(out, call.argument("out"));
  const Axes axes(call, axis, !gives_position);
  const strida_reduce_options options = given.read(call, is_swapped);

  call.execute<strida_reduce_query, strida_reduce>(
      std::tuple(reduction, &input, axes.data(), axes.count()), options, result);
  return call.reply(result.array);
}

nb::object moments(nb::handle x, nb::handle axis, nb::handle keepdims, nb::handle dtype,
                   nb::handle where, nb::handle skipna, nb::handle ddof) {
  Call call("moments");
  bool is_swapped = false;
  const strida_tensor input = call.borrow_swapped(x, call.argument("x"), is_swapped);
  const strida_reduce_options options =
      Options{keepdims, dtype, where, skipna, Py_None, ddof}.read(call, is_swapped);
  if (call.is_deferred()) return call.reply({});
  const Axes axes(call, axis);

  Output count;
  Output mean;
  Output var;
  call.execute<strida_moments_query, strida_moments>(std::tuple(&input, axes.data(), axes.count()),
                                                     options, count, mean, var);
  static NamedTuple named("Moments");
  return named({count.array, mean.array, var.array});
}

// The two inputs of a pair's statistics, and their options.
struct Pairs {
  Pairs(Call& call, nb::handle x_given, nb::handle y_given, const Options& given)
      : x(call.borrow(x_given, Access::kRead, call.argument("x"))),
        y(call.borrow_on_device(y_given, call.argument("y"), "to_numbers")),
        options(given.read(call)) {}

  strida_tensor x;
  strida_tensor y;
  strida_reduce_options options;
};

nb::object comoments(nb::handle x, nb::handle y, nb::handle axis, nb::handle keepdims,
                     nb::handle where, nb::handle skipna, nb::handle ddof) {
  Call call("comoments");
  const Pairs pairs(call, x, y, {keepdims, Py_None, where, skipna, Py_None, ddof});
  if (call.is_deferred()) return call.reply({});
  const Axes axes(call, axis);

  Output count;
  Output mean_x;
  Output mean_y;
  Output var_x;
  Output var_y;
  Output cov;
  call.execute<strida_comoments_query, strida_comoments>(
      std::tuple(&pairs.x, &pairs.y, axes.data(), axes.count()), pairs.options, count, mean_x,
      mean_y, var_x, var_y, cov);
  static NamedTuple named("Comoments");
  return named({count.array, mean_x.array, mean_y.array, var_x.array, var_y.array, cov.array});
}

template <auto kQuery, auto kRun>
void define_for_pairs(nb::module_& module, const char* op) {
  define(
      module, op,
      [=](nb::handle x, nb::handle y, nb::handle axis, nb::handle keepdims, nb::handle out,
          nb::handle where, nb::handle skipna, nb::handle ddof) {
        Call call(op);
        const Pairs pairs(call, x, y, {keepdims, Py_None, where, skipna, Py_None, ddof});
        Output result = call.output(out, call.argument("out"));
        if (call.is_deferred()) return call.reply({});
        const Axes axes(call, axis);
        call.execute<kQuery, kRun>(std::tuple(&pairs.x, &pairs.y, axes.data(), axes.count()),
                                   pairs.options, result);
        return result.array;
      },
      "x", "y", "axis", "keepdims", "out", "where", "skipna", "ddof");
}

// The q of a quantile: a number, or a list.
class Shares {
 public:
  Shares(Call& call, nb::handle q) : shares_(&call.arena()) {
    const nb::object numbers = PyFloat_Check(q.ptr())
                                   ? nb::borrow(q)
                                   : index_helper("to_quantiles")(q, call.argument("q").str());
    is_list_ = PyList_Check(numbers.ptr());
    for (const nb::handle share : is_list_ ? numbers : nb::make_tuple(numbers))
      shares_.push_back(to_real(share, call.argument("q")));
  }

  const double* data() const { return shares_.data(); }
  int64_t count() const { return is_list_ ? std::ssize(shares_) : STRIDA_ONE_QUANTILE; }

 private:
  std::pmr::vector<double> shares_;
  bool is_list_;
};

nb::object quantile(nb::handle x, nb::handle q, nb::handle axis, nb::handle method,
                    nb::handle keepdims, nb::handle where, nb::handle skipna, nb::handle out) {
  Call call("quantile");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  auto options = default_options<strida_quantile_options>();
  options.where = call.borrow_option(where, "where", "to_mask");
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const Axes axes(call, axis);
  options.method = to_quantile_method(method, call.argument("method"));
  options.keepdims = to_flag(keepdims);
  options.skipna = to_flag(skipna);

  const Shares shares(call, q);

  call.execute<strida_quantile_query, strida_quantile>(
      std::tuple(&input, shares.data(), shares.count(), axes.data(), axes.count()), options,
      result);
  return result.array;
}

nb::object group_reduce(nb::handle x, nb::handle labels, nb::handle size, nb::handle op,
                        nb::handle axis, nb::handle dtype, nb::handle skipna, nb::handle out,
                        nb::handle where, nb::handle weights, nb::handle ddof) {
  Call call("group_reduce");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  const strida_tensor groups = call.borrow_on_device(labels, call.argument("labels"));
  const strida_reduce_options common =
      Options{Py_None, dtype, where, skipna, weights, ddof}.read(call);
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const int64_t group_count = to_integer(size, call.argument("size"));
  const strida_reduction reduction = to_group_op(op, call.argument("op"));
  const int32_t along = to_axis(axis, call.argument("axis"));
  const strida_group_reduce_options options{sizeof options, common.dtype,   common.skipna,
                                            common.where,   common.weights, common.ddof};

  call.execute<strida_group_reduce_query, strida_group_reduce>(
      std::tuple(reduction, &input, &groups, group_count, along), options, result);
  return result.array;
}

nb::object group_quantile(nb::handle x, nb::handle labels, nb::handle size, nb::handle q,
                          nb::handle axis, nb::handle method, nb::handle where, nb::handle skipna,
                          nb::handle out) {
  Call call("group_quantile");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  const strida_tensor groups = call.borrow_on_device(labels, call.argument("labels"));
  auto options = default_options<strida_group_quantile_options>();
  options.where = call.borrow_option(where, "where", "to_mask");
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const int64_t group_count = to_integer(size, call.argument("size"));
  const Shares shares(call, q);
  const int32_t along = to_axis(axis, call.argument("axis"));
  options.method = to_quantile_method(method, call.argument("method"));
  options.skipna = to_flag(skipna);

  call.execute<strida_group_quantile_query, strida_group_quantile>(
      std::tuple(&input, &groups, group_count, shares.data(), shares.count(), along), options,
      result);
  return result.array;
}

}  // namespace

void add_reductions(nb::module_& module) {
  struct Entry {
    const char* op;
    strida_reduction reduction;
  };
  constexpr std::array kReductions{
      Entry{"sum", STRIDA_SUM},
      Entry{"mean", STRIDA_MEAN},
      Entry{"sum_squares", STRIDA_SUM_SQUARES},
      Entry{"prod", STRIDA_PROD},
      Entry{"min", STRIDA_MIN},
      Entry{"max", STRIDA_MAX},
      Entry{"argmin", STRIDA_ARGMIN},
      Entry{"argmax", STRIDA_ARGMAX},
      Entry{"abs_max", STRIDA_ABS_MAX},
      Entry{"logsumexp", STRIDA_LOGSUMEXP},
      Entry{"count", STRIDA_COUNT},
      Entry{"var", STRIDA_VAR},
      Entry{"std", STRIDA_STD},
  };
  for (const Entry& entry : kReductions) {
    define(
        module, entry.op,
        [=](nb::handle x, nb::handle axis, nb::handle keepdims, nb::handle dtype, nb::handle out,
            nb::handle where, nb::handle skipna, nb::handle weights, nb::handle ddof) {
          return reduce(entry.op, entry.reduction, x, axis, out,
                        {keepdims, dtype, where, skipna, weights, ddof});
        },
        "x", "axis", "keepdims", "dtype", "out", "where", "skipna", "weights", "ddof");
  }
  define(module, "moments", moments, "x", "axis", "keepdims", "dtype", "where", "skipna", "ddof");
  define(module, "comoments", comoments, "x", "y", "axis", "keepdims", "where", "skipna", "ddof");
  define_for_pairs<strida_cov_query, strida_cov>(module, "cov");
  define_for_pairs<strida_corr_query, strida_corr>(module, "corr");
  define(module, "quantile", quantile, "x", "q", "axis", "method", "keepdims", "where", "skipna",
         "out");
  define(module, "group_reduce", group_reduce, "x", "labels", "size", "op", "axis", "dtype",
         "skipna", "out", "where", "weights", "ddof");
  define(module, "group_quantile", group_quantile, "x", "labels", "size", "q", "axis", "method",
         "where", "skipna", "out");
}

}  // namespace strida::python
