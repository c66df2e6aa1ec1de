// Joins states in adjacent pairs, level by level, as step 4 of core/sum_order.hpp asks. A launch
// leaves either the results, or one state for each "chunk" of each result. A chunk is a subtree, so
// later launches can join them. A joiner has:
//
//   State                  of any size
//   combine(a, b)          two states as one; a's elements come first
//   write(result, state)   the result of this number
#pragma once

#include <utility>

#include "cuda/fold/fold.hpp"
#include "cuda/fold/tuning.hpp"
#include "cuda/runtime/divisor.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/packs.cuh"

namespace strida::cuda {

// Where a launch leaves the states of its chunks: the first result's, then the second's. Without a
// buffer, it writes the results.
struct ChunkSink {
  template <class Joiner>
  STRIDA_DEVICE void put(const Joiner& joiner, int64_t result, int64_t chunk,
                         const typename Joiner::State& state) const {
    if (buffer == nullptr) return joiner.write(result, state);
    keep(result, chunk, state);
  }
  template <class State>
  STRIDA_DEVICE void keep(int64_t result, int64_t chunk, const State& state) const {
    reinterpret_cast<State*>(buffer)[result * chunks + chunk] = state;
  }

  int64_t chunks = 1;
  std::byte* buffer = nullptr;
};

// Joins each run of 2^log_run of a result's states into a chunk.
struct RunJoin {
  STRIDA_HD int64_t chunks() const { return ((states - 1) >> log_run) + 1; }

  // Several chunks go to the buffer, and a single one to `last`.
  void aim_at(std::byte* buffer, ChunkSink last = {}) {
    sink = chunks() > 1 ? ChunkSink{chunks(), buffer} : last;
  }

  // The whole block calls this, with a run of the same chunk for each of `runs` results at the
  // start of shared memory. result_of(run) is negative for a result that does not exist.
  template <class Joiner, class ResultOf>
  STRIDA_DEVICE void join(const Joiner& joiner, int runs, int64_t chunk, ResultOf result_of) const {
    auto* table = shared_memory<typename Joiner::State>();
    const auto length = static_cast<int>(smaller(states - (chunk << log_run), 1 << log_run));
    sync_block();
    STRIDA_NO_UNROLL
    for (int distance = 1; distance < length; distance *= 2) {
      STRIDA_NO_UNROLL
      for (int first = 2 * distance * thread_id(); first < runs << log_run;
           first += 2 * distance * tuning::kFoldThreads) {
        if ((first & ((1 << log_run) - 1)) + distance >= length) continue;
        table[first] = joiner.combine(table[first], table[first + distance]);
      }
      sync_block();
    }
    STRIDA_NO_UNROLL
    for (int run = thread_id(); run < runs; run += tuning::kFoldThreads) {
      const int64_t result = result_of(run);
      if (result >= 0) sink.put(joiner, result, chunk, table[run << log_run]);
    }
    sync_block();
  }

  int64_t states;  // of one result
  int log_run;
  ChunkSink sink = {};
};

inline int log_fan_in() { return capacity(tuning::kFoldLogFanIn, 2); }

template <class Joiner>
struct JoinChunks {
  using State = typename Joiner::State;
  static constexpr int kThreads = tuning::kFoldThreads;
  static constexpr int kOwn = (1 << tuning::kFoldLogFanIn) / kThreads;
  struct Shared {
    State table[kOwn][kThreads];
  };

  Joiner joiner;
  RunJoin level;
  const State* states;
  int64_t results;
  int runs_per_tile;
  Divisor<uint64_t> chunks;
  int64_t tiles;
  const int32_t* is_called_off;

  STRIDA_DEVICE void operator()() const {
    if (is_called_off != nullptr && load_input<int32_t>(is_called_off) != 0) return;
    for (int64_t tile = block_id(); tile < tiles; tile += block_count()) {
      uint64_t column = tile;
      const auto chunk = static_cast<int64_t>(chunks.peel(column));
      const int64_t first = static_cast<int64_t>(column) * runs_per_tile;
      // The last state stands in for those beyond it, so no load waits for another.
      const auto own = make_pack<kOwn>([&](int i) {
        const int place = i * kThreads + thread_id();
        const int64_t in_result = (chunk << level.log_run) + (place & ((1 << level.log_run) - 1));
        return states[smaller(first + (place >> level.log_run), results - 1) * level.states +
                      smaller(in_result, level.states - 1)];
      });
      STRIDA_UNROLL
      for (int i = 0; i < kOwn; ++i) shared_memory<Shared>()->table[i][thread_id()] = own[i];
      level.join(joiner, static_cast<int>(smaller(results - first, runs_per_tile)), chunk,
                 [&](int run) { return first + run; });
    }
  }
};

// Joins each result's states in `buffers.first` into one, which goes to `last`. That takes at least
// one launch. Nothing is written if `is_called_off` points to a number other than 0.
template <class Joiner>
void join_chunks(const Queue& queue, const Joiner& joiner, int64_t results, int64_t chunks,
                 PassBuffers buffers, ChunkSink last = {}, const int32_t* is_called_off = nullptr) {
  do {
    RunJoin level{chunks, std::min(ceil_log2(chunks), log_fan_in())};
    level.aim_at(buffers.second, last);
    chunks = level.chunks();
    const int runs = capacity(1 << (tuning::kFoldLogFanIn - level.log_run), 100);
    const int64_t tiles = ceil_div(results, runs) * chunks;
    launch(queue,
           JoinChunks<Joiner>{joiner, level,
                              reinterpret_cast<const typename Joiner::State*>(buffers.first),
                              results, runs, Divisor<uint64_t>(chunks), tiles, is_called_off},
           tiles);
    std::swap(buffers.first, buffers.second);
  } while (chunks > 1);
}

}  // namespace strida::cuda
