// One operator call: takes arrays of any framework in, runs the library, and hands results back.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <initializer_list>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "arguments.hpp"

namespace strida::python {

// The values are those of strida._arrays.Kind.
enum class Kind {
  kPlain,          // a list, a number, or anything else that NumPy may convert
  kNumpy,          //
  kTorch,          //
  kTorchDispatch,  // a subclass that takes over PyTorch's operators, and may have no memory
  kDlpack,
  kContainer,  // it may have a mask or labels, and strida._containers unwraps it
};

struct ArrayType {
  Kind kind = Kind::kPlain;
  const DLPackExchangeAPI* table = nullptr;
};

// A list or a dict with a container anywhere in it is a container.
ArrayType type_of(nb::handle object);

enum class Access { kRead, kWrite };

// A result: the caller's `out`, or else an array that Call::execute allocates.
struct Output {
  nb::object array;
  strida_tensor view{};
};

// Takes the query's answer from the calls that its thread makes while it lives.
struct Probe {
  explicit Probe(bool only_types) : wants_only_types(only_types) { current = this; }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() { current = nullptr; }

  static inline thread_local Probe* current = nullptr;
  // Nothing runs: a tensor of PyTorch's stands for one element of its type and rank, and each
  // result is the name of its type.
  bool wants_only_types;
  size_t workspace_size = 0;
};

// The first array borrowed leads: results are of its kind, and the work runs on its device, its
// framework's stream and its framework's threads. Views stay valid as long as the Call.
class Call {
 public:
  explicit Call(const char* op) : op_(op) {}

  Argument argument(const char* name) const { return {op_, name}; }
  std::pmr::memory_resource& arena() { return arena_; }

  // The caller keeps `object` alive.
  strida_tensor borrow(nb::handle object, Access access, const Argument& argument);
  void borrow(nb::handle object, Access access, const Argument& argument, strida_tensor& view);
  // For an operator that can swap bytes as it reads. Sets `is_swapped` if the view is of a NumPy
  // array in the other byte order.
  strida_tensor borrow_swapped(nb::handle object, const Argument& argument, bool& is_swapped);
  // As borrow, but a plain list goes to the leading array's device.
  strida_tensor borrow_on_device(nb::handle object, const Argument& argument,
                                 const char* convert = "to_integers");
  // For the tensors in options: null for None. `convert` names the function of strida._indices that
  // makes an array of anything plain, which then goes to the leading array's device.
  const strida_tensor* borrow_option(nb::handle object, const char* name, const char* convert) {
    return object.is_none() ? nullptr : hold(borrow_on_device(object, argument(name), convert));
  }
  // A copy that lives as long as the Call.
  template <class T>
  T* hold(const T& value) {
    return std::pmr::polymorphic_allocator<>(&arena_).new_object<T>(value);
  }
  // Takes a dense NumPy array made for this call to the leading array's device.
  strida_tensor place(nb::object array, const Argument& argument);
  // `out` may be None.
  Output output(nb::handle out, const Argument& argument);
  // `out` is None, or a pair of arrays with these names.
  std::array<Output, 2> output_pair(nb::handle out, const char* names);

  // A view that is named as read is replaced by a copy if it overlaps a result, or a view that is
  // named as written. Any other overlap is refused. The views must outlive execute.
  void reads(strida_tensor& input) { inputs_.emplace_back(&input, 1); }
  void reads(std::span<strida_tensor> inputs) { inputs_.push_back(inputs); }
  void writes(std::span<const strida_tensor> destinations) { destinations_ = destinations; }

  // Whether the call is left to strida._routing: a tensor has to go through PyTorch's dispatcher,
  // an argument is a container, the elements are times, or x is too large for the copy that it
  // needs. The views are then meaningless, and execute does nothing.
  bool is_deferred() const { return is_deferred_; }

  bool is_probed() const { return probe_ != nullptr; }

  // Tells of work that the sizes of the arrays and the results do not show.
  void add_work(double elements) { elements_ += elements; }

  // Calls query(context, plan) if need be, allocates, and calls run(context): without the GIL,
  // unless the work is brief.
  template <class Query, class Run>
  void execute(std::initializer_list<Output*> outputs, const Query& query, const Run& run) {
    if (is_deferred_) return;
    if (!write_backs_.empty()) refuse_hidden_overlap(outputs);
    strida_full_plan plan;
    plan.plan.struct_size = outputs.size() > 1 ? sizeof plan : sizeof plan.plan;
    choose_threads();
    strida_status status = STRIDA_OK;
    do {
      if (needs_plan(outputs)) {
        check(query(&context_, &plan.plan));
        if (probe_ != nullptr && reports(outputs, plan)) return;
        allocate(outputs, plan);
      }
      status = is_brief() ? run(&context_) : without_gil([&] { return run(&context_); });
    } while (status != STRIDA_OK && mend(status, outputs));
    check(status);
    finish(outputs);
  }

  // The same for an operator's two C functions. Both take the inputs first, and the run takes the
  // results before the options.
  template <auto kQuery, auto kRun, class... Inputs>
  void execute(const std::tuple<Inputs...>& inputs, const auto& options, auto&... outputs) {
    const auto call = [&](auto function, auto... rest) {
      return std::apply([&](auto... first) { return function(first..., rest...); }, inputs);
    };
    execute(
        {&outputs...},
        [&](const strida_context* context, strida_plan* plan) {
          return call(kQuery, &options, context, plan);
        },
        [&](const strida_context* context) {
          return call(kRun, &outputs.view..., &options, context);
        });
  }

  // What an operator returns: `result`, or NotImplemented if the call is deferred.
  nb::object reply(nb::object result) const {
    return is_deferred_ ? nb::borrow(Py_NotImplemented) : std::move(result);
  }

 private:
  struct WriteBack {
    nb::object destination;
    nb::object copy;
    nb::object memory;  // the destination as a NumPy array, for its addresses alone
  };

  nb::handle keep(nb::object object);
  void lead(nb::handle object, ArrayType type, strida_device device);
  bool is_on_other_stream(ArrayType type, strida_device device) const;
  strida_tensor borrow_numpy(nb::handle array, Access access, const Argument& argument);
  strida_tensor outline(nb::handle tensor, const Argument& argument);
  strida_tensor borrow_torch(nb::handle tensor, ArrayType type, Access access,
                             const Argument& argument);
  std::optional<strida_tensor> view_torch(nb::handle tensor, ArrayType type,
                                          const Argument& argument);
  bool defers(nb::handle tensor, const Argument& argument);
  void note_access(nb::handle tensor, Access access);
  strida_tensor borrow_any(nb::handle object, ArrayType type, Access access,
                           const Argument& argument);
  strida_tensor borrow_dlpack(nb::handle array, ArrayType type, Access access,
                              const Argument& argument);
  nb::handle stand_in(nb::handle original, nb::object copy, Access access, nb::handle memory);
  // The library sees only the copy of a destination, which overlaps nothing.
  void refuse_hidden_overlap(std::initializer_list<Output*> outputs) const;

  // Returns whether the probe wants no more.
  bool reports(std::initializer_list<Output*> outputs, const strida_full_plan& full);
  bool needs_plan(std::initializer_list<Output*> outputs) const;
  bool is_brief() const;
  void choose_threads();
  void allocate(std::initializer_list<Output*> outputs, const strida_full_plan& plan);
  nb::object allocate(strida_tensor& view);
  void finish(std::initializer_list<Output*> outputs);

  bool has_ordered_allocator() const;
  // Memory on the leading array's device, for the work that this call queues.
  void* scratch(int64_t bytes);
  void provide_workspace(size_t bytes);
  void replace_by_copy(strida_tensor& input);
  bool copy_overlapping_inputs(std::initializer_list<Output*> outputs);
  // Returns whether the call is worth trying again.
  bool mend(strida_status status, std::initializer_list<Output*> outputs);
  void wait_for_stream();

  const char* op_;
  Probe* probe_ = Probe::current;
  // Holds all that an ordinary call needs, so that it makes no allocation of its own.
  std::array<std::byte, 2048> buffer_;
  std::pmr::monotonic_buffer_resource arena_{buffer_.data(), buffer_.size()};
  std::pmr::vector<nb::object> kept_{&arena_};
  std::pmr::vector<std::shared_ptr<void>> borrowed_{&arena_};  // from DLPack's producers
  std::pmr::vector<WriteBack> write_backs_{&arena_};
  std::pmr::vector<std::span<strida_tensor>> inputs_{&arena_};
  std::span<const strida_tensor> destinations_;
  nb::object written_tensors_;  // a list of PyTorch's, once there is one

  nb::handle leader_;
  ArrayType leader_type_;
  strida_device device_{STRIDA_CPU, 0};
  // Whether the results are fresh ones that the framework has to take in through its from_dlpack.
  bool offers_results_ = false;
  std::optional<bool> in_forward_mode_;
  bool is_deferred_ = false;
  // Whether the framework might read or free the call's memory without regard to its stream. The
  // call then returns only when its work is done.
  bool must_wait_ = false;
  double elements_ = 0;  // in all the arrays so far; a product of extents may be beyond any integer

  strida_executor executor_{};
  strida_context context_{sizeof(strida_context), nullptr, nullptr, nullptr, 0, nullptr};
};

}  // namespace strida::python
