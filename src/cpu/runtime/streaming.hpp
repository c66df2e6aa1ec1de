// How the kernels that are bound by memory alone help a core to read a stream. No result depends on
// it.
//
// A core reads one stream at a time. On small pages, two to four gain Zen 4 up to a fifth, but no
// more than Prefetch::kPages does, and on huge pages they gain nothing.
#pragma once

#include <cstdint>

namespace strida::cpu {

enum class Prefetch : uint8_t {
  // Every line, kStreamLead ahead. Skylake's own prefetchers keep too few lines in flight.
  kLines,
  // One line of each page, kPageLead ahead, so that the page's address is translated in time. Zen 4
  // is fastest if it is otherwise left to itself, and is read strictly in order. Prefetching every
  // line costs it up to a quarter (sums of 12 to 256 MB, on small and huge pages).
  kPages,
};

// The one that STRIDA_CPU_PREFETCH names, or else the processor's. Fails if that names neither.
Prefetch prefetch_policy();

namespace tuning::memory {

inline constexpr int64_t kPageBytes = 4096;

// It gains Zen 4 a tenth to a quarter on small pages (sums of 64 and 200 MB, with distances from 8
// to 64 KiB).
inline constexpr int64_t kPageLead = 32 << 10;

}  // namespace tuning::memory
}  // namespace strida::cpu
