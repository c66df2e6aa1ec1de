// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
// It has no state: the same counter and key always give the same words.
#pragma once

#include "core/host_device.hpp"

namespace strida {

struct PhiloxWords {
  uint32_t word[4];
};

// The key's first word is the low half of `key`.
STRIDA_HD inline PhiloxWords philox(PhiloxWords counter, uint64_t key) {
  auto key0 = static_cast<uint32_t>(key);
  auto key1 = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * counter.word[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * counter.word[2];
    counter = {{static_cast<uint32_t>(second >> 32) ^ counter.word[1] ^ key0,
                static_cast<uint32_t>(second),
                static_cast<uint32_t>(first >> 32) ^ counter.word[3] ^ key1,
                static_cast<uint32_t>(first)}};
    key0 += 0x9e3779b9;
    key1 += 0xbb67ae85;
  }
  return counter;
}

// A multiple of 2^-24 in [0, 1). A uniform of 0 would draw a row's first token, however unlikely
// that is, so the next 40 bits then take its place.
STRIDA_HD inline double seeded_uniform(uint64_t seed, uint64_t step, uint64_t stream) {
  const PhiloxWords counter{{static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32),
                             static_cast<uint32_t>(stream), static_cast<uint32_t>(stream >> 32)}};
  const PhiloxWords words = philox(counter, seed);
  if (words.word[0] >> 8 != 0) return (words.word[0] >> 8) * 0x1p-24;
  return words.word[0] * 0x1p-32 + words.word[1] * 0x1p-64;
}

}  // namespace strida
