// Narrows down on the ranks of one slice that is too long to hold, pass by pass.
#pragma once

#include "cpu/quantile/buckets.hpp"
#include "cpu/quantile/slices.hpp"
#include "cpu/sort/kernels/keys.hpp"

namespace strida::cpu {

// The range of keys is cut into buckets, and a pass counts the keys in each. Some buckets are
// watched: the pass keeps their keys in a pool, where the ranks are then found. If they are too
// many for that, it counts them in bins, and the bins with a rank are watched next.
//
// The first buckets come from a sample, so one pass is usual, and a wrong guess only costs passes.
// A bucket of one key is only counted, so a value that fills much of the slice costs nothing extra.
//
// Several workers may share a pass.
class RankSearch {
 public:
  // What the searches of a call have in common.
  struct Setup {
    // Each q has up to three ranges, and there are five more cuts.
    int64_t most_buckets() const { return 6 * q_count + 5; }
    int64_t most_bins() const;

    const SortedQuantiles& quantiles;
    const KeyKernels& kernels;
    QuantileKey key;  // without positions
    int64_t key_size;
    int64_t length;
    int64_t q_count;
    int64_t pool;  // in keys
    int workers;
  };

  // With an arena that only adds up sizes, the result is of no use.
  RankSearch(const Setup& setup, Arena& arena);

  // Where a sample's keys go, before `start`.
  std::byte* pool() const { return pool_; }

  // The sample has `count` keys. `present` is what their encoding returned.
  void start(int64_t count, int64_t present);

  bool is_done() const { return is_done_; }

  // A pass filters each chunk by the bands. `take` spoils the keys inside, and as many at `spare`.
  void begin_pass();
  const KeyBands& bands() const { return buckets_.bands(); }
  void take(int worker, std::byte* keys, std::byte* spare, const BandCounts& counts);
  void end_pass(std::byte* spare_pool);

  // Once it is done: the arguments of SortedQuantiles::write.
  int64_t present() const { return present_; }
  const int64_t* ranks() const { return ranks_; }
  uint64_t* found() const { return found_; }
  int64_t rank_count() const { return rank_count_; }

  // The key of what is absent or NaN.
  uint64_t highest_key() const { return UINT64_MAX >> (64 - 8 * setup_->key_size); }

  // The rank of the first zero if one of the ranks holds a zero and both kinds occur, else -1.
  int64_t start_of_mixed_zeros() const;

 private:
  // What one worker has seen in a pass.
  struct WorkerCounts {
    int64_t* buckets;
    int64_t* bins;
    BandCounts in_bands;
    int64_t next;  // its claim in the pool
    int64_t end;
  };

  uint64_t pooled_key(int64_t place) const { return key_at(pool_, setup_->key_size, place); }
  int bin_shift(const KeyRange& bucket) const;
  WorkerCounts& counts_of(int worker) const;

  int64_t sampled_in(const KeyRange& range, int64_t present) const;
  void choose_pass(double watched_keys);
  void deal(WorkerCounts& own, std::byte* keys, std::byte* spare, int64_t count,
            int64_t first_bucket, int64_t end_bucket);
  void keep(WorkerCounts& own, const std::byte* keys, int64_t count);
  void bin(const WorkerCounts& own, const std::byte* keys, int64_t count, int64_t number) const;
  void join_counts();
  KeyRange bin_with(int64_t number, int64_t rank) const;
  void locate_ranks(std::byte* spare_pool);

  const Setup* setup_;
  std::byte* pool_;
  Buckets buckets_;
  KeyRange* ranges_;  // to watch next
  int64_t* ranks_;
  KeyRange* bounds_;  // of the key at each rank
  uint64_t* found_;
  int64_t* pooled_ranks_;
  std::byte* counts_;  // a block for each worker
  int64_t counts_bytes_;

  int bin_bits_ = 0;  // 0 in a pass that keeps keys
  int passes_ = 0;
  bool is_done_ = false;
  int64_t present_ = 0;
  int64_t rank_count_ = 0;
  int64_t mixed_zeros_ = -1;
  alignas(kCacheLine) int64_t claimed_ = 0;  // of the pool; atomic in a pass
};

}  // namespace strida::cpu
