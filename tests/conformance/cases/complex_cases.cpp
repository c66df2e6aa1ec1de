#include "conformance/cases/complex_cases.hpp"

#include "conformance/harness/dice.hpp"
#include "conformance/harness/generate.hpp"

namespace conformance {

Ints strides_of_parts(Ints strides) {
  for (int64_t& stride : strides) stride *= 2;
  strides.push_back(1);
  return strides;
}

Tensor complex_tensor(Type part, Ints shape, const Ints& strides) {
  shape.push_back(2);
  return laid_out(generate(part, shape, dice().coin() ? any_data() : Data::kNoise),
                  strides_of_parts(strides));
}

Case as_complex(Case call, std::initializer_list<Role> roles) {
  for (const Role role : roles) call.operand(role).is_complex = true;
  call.planned_shape.pop_back();
  call.planned_type = call.planned_type == kF32 ? kC64 : kC128;
  return call;
}

Tensor with_shared_nans(Tensor x) {
  for (size_t i = 0; i < x.values.size(); ++i) {
    if (is_nan(x.type, x.values[i])) x.values[i ^ 1] = x.values[i];
  }
  return x;
}

}  // namespace conformance
