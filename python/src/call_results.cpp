// The part of Call that allocates results and hands them back.
#include <new>

#include "call.hpp"
#include "element_types.hpp"
#include "frameworks/dlpack_arrays.hpp"
#include "frameworks/numpy_arrays.hpp"
#include "frameworks/torch_tensors.hpp"
#include "platform/system.hpp"
#include "views.hpp"

namespace strida::python {
namespace {

// Up to this size a call takes a few microseconds at most, so it keeps the GIL: letting go costs
// about 0.1 us, and in a busy program a wait to get it back. Reasoned, not measured.
constexpr double kBriefElements = 1024;

// JAX copies host memory that is less aligned.
constexpr std::align_val_t kAlignment{64};

// NumPy's allocator asks for them itself.
void ask_for_huge_pages(const strida_tensor& view) {
  if (!is_host(view.device)) return;
  platform::ask_for_huge_pages(first_element(view), static_cast<size_t>(dense_bytes(view)));
}

}  // namespace

void Call::choose_threads() {
  if (is_host(device_) && leader_type_.kind == Kind::kTorch && torch::lend_threads(executor_)) {
    context_.executor = &executor_;
  }
}

bool Call::reports(std::initializer_list<Output*> outputs, const strida_full_plan& full) {
  probe_->workspace_size = full.plan.workspace_size;
  if (!probe_->wants_only_types) return false;
  for (size_t item = 0; item < outputs.size(); ++item) {
    const strida_dtype dtype = item == 0 ? full.plan.dtype : full.results[item].dtype;
    outputs.begin()[item]->array = nb::str(kElementTypes.at(find_type(dtype)).name);
  }
  return true;
}

bool Call::needs_plan(std::initializer_list<Output*> outputs) const {
  const bool allocates = outputs.size() != 0 && !(*outputs.begin())->array.is_valid();
  return allocates || is_cuda(device_) || probe_ != nullptr;
}

// A launch may block while the device's queue is full, so it is never brief.
bool Call::is_brief() const { return is_host(device_) && elements_ <= kBriefElements; }

nb::object Call::allocate(strida_tensor& view) {
  if (has_ordered_allocator()) {
    nb::object array = leader_type_.kind == Kind::kTorch
                           ? torch::allocate(view)
                           : dlpack::allocate(*leader_type_.table, view, arena_);
    ask_for_huge_pages(view);
    return array;
  }
  if (leader_type_.kind != Kind::kDlpack) return numpy::allocate(view);
  if (framework_helper("find_from_dlpack")(leader_).is_none() && is_host(device_))
    return numpy::allocate(view);
  offers_results_ = true;
  if (is_host(device_)) {
    view.data = ::operator new(static_cast<size_t>(dense_bytes(view)), kAlignment);
    ask_for_huge_pages(view);
    const auto release = [](void* data) { ::operator delete(data, kAlignment); };
    return dlpack::offer(view, std::shared_ptr<void>(view.data, release));
  }
  // Plain bytes, since a framework may lack the type or, like JAX, quietly narrow it.
  const Argument out = argument("out");
  const nb::object bytes = framework_helper("empty_bytes")(dense_bytes(view), leader_, out.str());
  view.data = first_element(borrow(keep(bytes), Access::kRead, out));
  return dlpack::offer(view, borrowed_.back());
}

// The results of a call all have one shape.
void Call::allocate(std::initializer_list<Output*> outputs, const strida_full_plan& full) {
  const strida_plan& plan = full.plan;
  for (size_t item = 0; item < outputs.size(); ++item) {
    Output* output = outputs.begin()[item];
    if (output->array.is_valid()) continue;
    const strida_dtype dtype = item == 0 ? plan.dtype : full.results[item].dtype;
    output->view = {nullptr, device_, plan.ndim, dtype, plan.shape, nullptr, 0};
    output->array = allocate(output->view);
    add_work(element_count(output->view));
  }
  provide_workspace(plan.workspace_size);
}

void Call::finish(std::initializer_list<Output*> outputs) {
  if (must_wait_) wait_for_stream();
  // Backwards, as a copy may itself be the destination of a later one.
  for (auto pending = write_backs_.rbegin(); pending != write_backs_.rend(); ++pending) {
    helper("write_back")(pending->destination, nb::ellipsis(), pending->copy);
  }
  if (written_tensors_.is_valid()) torch::bump_versions(written_tensors_);
  if (!offers_results_) return;
  for (Output* output : outputs) {
    output->array = framework_helper("import_beside")(output->array, leader_, op_);
  }
}

}  // namespace strida::python
