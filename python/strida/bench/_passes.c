/* The plain passes over memory that set the benchmark's limit. _timing.py compiles them for the
 * processor at hand. Which of two variants is faster depends on the machine and the size: several
 * streams at once keep more loads in flight, and memcpy may bypass the cache. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

typedef void Pass(uint64_t* source, uint64_t* target, size_t count);

void read_one_stream(uint64_t* source, uint64_t* target, size_t count) {
  uint64_t seen = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) seen |= source[i];
  *target = seen;
}

void read_four_streams(uint64_t* source, uint64_t* target, size_t count) {
  const size_t step = count / 4;
  uint64_t seen = 0;
  for (size_t i = 0; i < step; ++i) {
    seen |= source[i] | source[i + step] | source[i + 2 * step] | source[i + 3 * step];
  }
  *target = seen;
}

void update_one_stream(uint64_t* source, uint64_t* target, size_t count) {
  for (size_t i = 0; i < count; ++i) ++source[i];
}

void update_two_streams(uint64_t* source, uint64_t* target, size_t count) {
  for (size_t i = 0; i < count / 2; ++i) {
    ++source[i];
    ++source[i + count / 2];
  }
}

/* The addition keeps the compiler from calling memcpy. */
void copy_by_loop(uint64_t* source, uint64_t* target, size_t count) {
  for (size_t i = 0; i < count; ++i) target[i] = source[i] + 1;
}

void copy_by_memcpy(uint64_t* source, uint64_t* target, size_t count) {
  memcpy(target, source, count * sizeof *source);
}

/* Stores the seconds of each repeat. */
void time_pass(Pass* pass, uint64_t* source, uint64_t* target, size_t count, double* seconds,
               size_t repeats) {
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    pass(source, target, count);
    clock_gettime(CLOCK_MONOTONIC, &end);
    seconds[repeat] =
        (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
  }
}
