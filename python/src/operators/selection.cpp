#include "call.hpp"
#include "element_types.hpp"
#include "operators/operators.hpp"

namespace strida::python {
namespace {

NamedTuple named_topk("TopK");

nb::object topk(nb::handle x, nb::handle k, nb::handle axis, nb::handle largest, nb::handle sorted,
                nb::handle lengths, nb::handle index_dtype, nb::handle out, nb::handle where,
                nb::handle skipna, nb::handle bitmask) {
  Call call("topk");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  if (call.is_deferred()) return call.reply({});
  auto options = default_options<strida_topk_options>();
  options.smallest = !to_flag(largest);
  options.unsorted = !to_flag(sorted);
  options.index_dtype = to_dtype(index_dtype, call.argument("index_dtype"));
  options.lengths = call.borrow_option(lengths, "lengths", "to_integers");
  options.where = call.borrow_option(where, "where", "to_mask");
  options.bitmask = call.borrow_option(bitmask, "bitmask", "to_words");
  options.skipna = to_flag(skipna);
  std::array<Output, 2> results = call.output_pair(out, "(values, indices)");
  Output& values = results[0];
  Output& indices = results[1];
  if (call.is_deferred()) return call.reply({});  // before k, which may be symbolic
  const int64_t count = to_integer(k, call.argument("k"));
  const int32_t along = to_axis(axis, call.argument("axis"));

  call.execute<strida_topk_query, strida_topk>(std::tuple(&input, count, along), options, values,
                                               indices);
  return named_topk({values.array, indices.array});
}

nb::object topk_update(nb::handle values, nb::handle ids, nb::handle x, nb::handle first_id,
                       nb::handle x_ids, nb::handle largest, nb::handle where, nb::handle skipna) {
  Call call("topk_update");
  const std::array best{call.borrow(values, Access::kWrite, call.argument("values")),
                        call.borrow(ids, Access::kWrite, call.argument("ids"))};
  call.writes(best);
  const strida_tensor tile = call.borrow(x, Access::kRead, call.argument("x"));
  auto options = default_options<strida_topk_update_options>();
  options.x_ids = call.borrow_option(x_ids, "x_ids", "to_ids");
  options.where = call.borrow_option(where, "where", "to_mask");
  if (call.is_deferred()) return call.reply({});
  options.first_id = to_integer(first_id, call.argument("first_id"));
  if (options.first_id == INT64_MAX && !nb::int_(first_id).equal(nb::int_(INT64_MAX))) {
    call.argument("first_id").refuse_value("an id below 2^63", first_id);
  }
  options.smallest = !to_flag(largest);
  options.skipna = to_flag(skipna);

  call.execute<strida_topk_update_query, strida_topk_update>(std::tuple(&best[0], &best[1], &tile),
                                                             options);
  return named_topk({values, ids});
}

nb::object kth_value(nb::handle x, nb::handle k, nb::handle axis, nb::handle largest,
                     nb::handle keepdims, nb::handle out) {
  Call call("kth_value");
  const strida_tensor input = call.borrow(x, Access::kRead, call.argument("x"));
  Output result = call.output(out, call.argument("out"));
  if (call.is_deferred()) return call.reply({});
  const int64_t rank = to_integer(k, call.argument("k"));
  const int32_t along = to_axis(axis, call.argument("axis"));
  auto options = default_options<strida_kth_value_options>();
  options.largest = to_flag(largest);
  options.keepdims = to_flag(keepdims);

  call.execute<strida_kth_value_query, strida_kth_value>(std::tuple(&input, rank, along), options,
                                                         result);
  return result.array;
}

}  // namespace

void add_selection(nb::module_& module) {
  define(module, "topk", topk, "x", "k", "axis", "largest", "sorted", "lengths", "index_dtype",
         "out", "where", "skipna", "bitmask");
  define(module, "topk_update", topk_update, "values", "ids", "x", "first_id", "x_ids", "largest",
         "where", "skipna");
  define(module, "kth_value", kth_value, "x", "k", "axis", "largest", "keepdims", "out");
}

}  // namespace strida::python
