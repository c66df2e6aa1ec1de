#include "call.hpp"
#include "element_types.hpp"
#include "frameworks/numpy_arrays.hpp"
#include "operators/mesh_index.hpp"
#include "operators/operators.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

// Room for one element of any type.
struct alignas(16) Element {
  std::array<std::byte, 16> bytes{};
};

strida_mesh_options to_options(const Call& call, nb::handle batched, nb::handle mode) {
  auto options = default_options<strida_mesh_options>();
  options.batched = to_flag(batched);
  options.mode = to_choice(mode, {"raise", "skip"}, call.argument("mode"));
  return options;
}

// x and its index. An array that no view can describe has to be copied, so where the index selects
// little of it, these are a copy of just that part and an index into the copy.
class Operands {
 public:
  Operands(nb::handle x, nb::handle index, const strida_mesh_options& options)
      : x_(x), index_(index) {
    if (type_of(x).kind != Kind::kNumpy || !numpy::is_swapped_or_unaligned(x)) return;
    if (type_of(index).kind == Kind::kContainer) return;
    const bool skips = options.mode == STRIDA_MESH_SKIP;
    nb::object part = index_helper("mesh_part")(x, index, options.batched != 0, skips);
    if (part.is_none()) return;
    part_ = std::move(part);
    x_ = part_.attr("copy");
    index_ = part_.attr("positions");
  }

  nb::handle x() const { return x_; }
  nb::handle index() const { return index_; }

  void write_back() const {
    if (part_.is_valid()) helper("write_back")(part_.attr("source"), part_.attr("key"), x_);
  }

 private:
  nb::object part_;  // a strida._indices.MeshPart, or null
  nb::handle x_;
  nb::handle index_;
};

// Numbers and lists of them take x's type. A lone number is stored in `element`.
strida_tensor to_values(Call& call, const strida_tensor& x, nb::handle values, Element& element) {
  const Argument argument = call.argument("values");
  if (call.is_deferred() || type_of(values).kind != Kind::kPlain) {
    return call.borrow(values, Access::kRead, argument);
  }
  if (is_number(values)) {
    encode_number(values, x.dtype, &element, argument);
    return {&element, kHost, 0, x.dtype, nullptr, nullptr, 0};
  }
  const bool is_nested =
      PyList_Check(values.ptr()) || PyTuple_Check(values.ptr()) || PyRange_Check(values.ptr());
  if (!is_nested || find_type(x.dtype) == kElementTypes.size()) {
    return call.borrow(values, Access::kRead, argument);
  }
  const nb::object numbers_and_room =
      helper("unpack_numbers")(values, element_size(x.dtype), argument.str());
  const nb::object room = numbers_and_room[1];
  char* next = first_element(numpy::view(room, call.arena(), argument).value());
  for (const nb::handle number : nb::object(numbers_and_room[0])) {
    encode_number(number, x.dtype, next, argument);
    next += element_size(x.dtype);
  }
  strida_tensor view = call.place(room, argument);
  view.dtype = x.dtype;
  return view;
}

nb::object take(nb::handle x, nb::handle index, nb::handle batched, nb::handle mode,
                nb::handle fill, nb::handle out) {
  Call call("mesh_take");
  auto options = to_options(call, batched, mode);
  const Operands operands(x, index, options);
  strida_tensor input = call.borrow(operands.x(), Access::kRead, call.argument("x"));
  if (call.is_deferred()) return call.reply({});
  MeshIndex vectors(call, input, operands.index(), options);
  if (!out.is_none()) vectors.spell_out_mask(call);
  call.reads(input);
  Output result = call.output(out, call.argument("out"));
  Element padding;
  if (!fill.is(nb::int_(0))) {
    encode_number(fill, input.dtype, &padding, call.argument("fill"));
    options.fill = &padding;
  }

  call.execute(
      {&result},
      [&](const strida_context* context, strida_plan* plan) {
        return strida_mesh_take_query(&input, vectors.data(), vectors.size(), &options, context,
                                      plan);
      },
      [&](const strida_context* context) -> strida_status {
        if (const auto& mask = vectors.lone_mask()) {
          mask->take(input, result.view);
          return STRIDA_OK;
        }
        return strida_mesh_take(&input, vectors.data(), vectors.size(), &result.view, &options,
                                context);
      });
  return call.reply(result.array);
}

void add_update(nb::module_& module, const char* op, decltype(&strida_mesh_set_query) query,
                decltype(&strida_mesh_set) run) {
  define(
      module, op,
      [=](nb::handle x, nb::handle index, nb::handle values, nb::handle batched, nb::handle mode) {
        Call call(op);
        const auto options = to_options(call, batched, mode);
        const Operands operands(x, index, options);
        strida_tensor target = call.borrow(operands.x(), Access::kWrite, call.argument("x"));
        MeshIndex vectors(call, target, operands.index(), options);
        call.add_work(element_count(target) * vectors.combinations());  // at most
        Element element;
        strida_tensor source = to_values(call, target, values, element);
        const auto& mask = vectors.lone_mask();
        if (mask && !(run == strida_mesh_set && mask->can_set(target, source)))
          vectors.spell_out_mask(call);
        call.reads(source);
        call.writes({&target, 1});

        call.execute(
            {},
            [&](const strida_context* context, strida_plan* plan) {
              return query(&target, vectors.data(), vectors.size(), &source, &options, context,
                           plan);
            },
            [&](const strida_context* context) -> strida_status {
              if (mask) {
                mask->set(target, source);
                return STRIDA_OK;
              }
              return run(&target, vectors.data(), vectors.size(), &source, &options, context);
            });
        if (!call.is_deferred()) operands.write_back();
        return call.reply(nb::borrow(x));
      },
      "x", "index", "values", "batched", "mode");
}

}  // namespace

void add_mesh(nb::module_& module) {
  define(module, "mesh_take", take, "x", "index", "batched", "mode", "fill", "out");
  add_update(module, "mesh_set", strida_mesh_set_query, strida_mesh_set);
  add_update(module, "mesh_add", strida_mesh_add_query, strida_mesh_add);
}

}  // namespace strida::python
