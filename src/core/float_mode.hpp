// The processor's floating-point mode belongs to the thread, and the host may have changed it.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace strida {

// While it lives: round to nearest, keep subnormals, trap nothing. Then the thread's mode returns.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(read()) {
    if (differs()) write(kStandard);
  }
  ~StandardFloatMode() {
    if (differs()) write(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  friend class FlushToZero;

#ifdef __x86_64__
  static constexpr uint64_t kFlushToZero = 1 << 15;
  static constexpr uint64_t kStandard = 0x1f80;
  static constexpr uint64_t kStatusBits = 0x3f;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushToZero = 1 << 24;
  static constexpr uint64_t kStandard = 0;
  static constexpr uint64_t kStatusBits = 0;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "strida runs on x86-64 and AArch64"
#endif

  bool differs() const { return (saved_ & ~kStatusBits) != kStandard; }

  uint64_t saved_;
};

// While it lives, a result below the normal numbers becomes 0. On Arm, so does such an operand.
class FlushToZero {
 public:
  FlushToZero() { Mode::write(Mode::read() | Mode::kFlushToZero); }
  ~FlushToZero() { Mode::write(Mode::read() & ~Mode::kFlushToZero); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;

 private:
  using Mode = StandardFloatMode;
};

}  // namespace strida
