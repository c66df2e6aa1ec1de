// What penalize does to one token. Each step is rounded to Real, which is as in core/softmax.hpp.
#pragma once

#include "core/draw.hpp"

namespace strida {

// One row's settings.
template <class Real>
struct Penalties {
  STRIDA_HD DrawFault fault() const {
    if (prompt_length < 0) return DrawFault::kPromptLength;
    if (!(repetition > 0 && repetition < kInfinite<Real>)) return DrawFault::kRepetition;
    if (!(magnitude_of(frequency) < kInfinite<Real>)) return DrawFault::kFrequency;
    return magnitude_of(presence) < kInfinite<Real> ? DrawFault::kNone : DrawFault::kPresence;
  }

  // Of a token in the history, whose logit has its bias. It occurs `count` times after the prompt.
  STRIDA_HD Real apply(Real logit, int64_t count) const {
    const Real damped = either(logit > 0, logit / repetition, logit * repetition);
    return either(count == 0, damped, damped - frequency * static_cast<Real>(count) - presence);
  }

  // With no branch, since both conditions are as good as random.
  STRIDA_HD static Real either(bool condition, Real if_true, Real if_false) {
    using Bits = typename FloatFormat<Real>::Bits;
    const Bits mask = Bits{0} - static_cast<Bits>(condition);
    return bit_cast<Real>((bit_cast<Bits>(if_true) & mask) | (bit_cast<Bits>(if_false) & ~mask));
  }

  int64_t prompt_length;
  Real repetition;
  Real frequency;
  Real presence;
};

}  // namespace strida
