// Hooks for the undefined operations whose result a GPU need not share with this processor. The
// CUDA source is compiled with those checks of -fsanitize=undefined, but without its library.
#include <cstdint>
#include <string>

#include "shim/block.hpp"

namespace {

// Each hook's first argument starts with this.
struct Place {
  const char* file;
  uint32_t line;
};

}  // namespace

#define SHIM_HOOK(name, what)                                                                \
  extern "C" [[noreturn]] void __ubsan_handle_##name##_abort(const Place* place) {           \
    shim::fault(std::string(what " at ") + place->file + ":" + std::to_string(place->line)); \
  }
SHIM_HOOK(shift_out_of_bounds, "a shift beyond the type's width")
SHIM_HOOK(type_mismatch_v1, "an access that lacks its type's alignment")
SHIM_HOOK(out_of_bounds, "an index beyond an array")
SHIM_HOOK(float_cast_overflow, "a float that the integer type cannot hold")
