#include "cpu/quantile/rank_search.hpp"

#include "cpu/quantile/tuning.hpp"

#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

namespace strida::cpu {

using namespace tuning::quantile;

namespace {

// More than a slice can need, unless another thread keeps changing it.
constexpr int kMostPasses = 24;

// Up to this many buckets are split by their counts so far, and more by their number.
constexpr int64_t kMostWeighedBuckets = 16;

// The bucket at which to split those from `first` to `end`, so that the keys are about halved.
int64_t middle_bucket(const int64_t* counts, int64_t first, int64_t end) {
  if (end - first > kMostWeighedBuckets) return (first + end) / 2;
  int64_t middle = first + 1;
  int64_t excess = std::reduce(counts + middle, counts + end) - counts[first];
  for (; middle + 1 < end && excess > counts[middle]; ++middle) excess -= 2 * counts[middle];
  return middle;
}

void add(BandCounts& total, const BandCounts& more) {
  total.present = total.present < 0 || more.present < 0 ? -1 : total.present + more.present;
  for (int band = 0; band < KeyBands::kMost; ++band)
    total.below_ends[band] += more.below_ends[band];
}

}  // namespace

int64_t RankSearch::Setup::most_bins() const {
  return std::max(kLeastBins, kLeastBinsPerBucket * most_buckets());
}

RankSearch::RankSearch(const Setup& setup, Arena& arena)
    : setup_(&setup),
      pool_(arena.take(setup.pool * setup.key_size + kSlack)),
      buckets_(arena, setup.most_buckets(), setup.key, highest_key()),
      ranges_(arena.take<KeyRange>(setup.q_count, 3)),
      ranks_(arena.take<int64_t>(setup.q_count, 2)),
      bounds_(arena.take<KeyRange>(setup.q_count, 2)),
      found_(arena.take<uint64_t>(setup.q_count, 2)),
      pooled_ranks_(arena.take<int64_t>(setup.q_count, 2)) {
  counts_bytes_ = round_up(sizeof(WorkerCounts) + 8 * (setup.most_buckets() + setup.most_bins()),
                           Arena::kAlignment);
  counts_ = arena.take(counts_bytes_, setup.workers);
}

int RankSearch::bin_shift(const KeyRange& bucket) const {
  return std::max(static_cast<int>(std::bit_width(bucket.high - bucket.low)) - bin_bits_, 0);
}

RankSearch::WorkerCounts& RankSearch::counts_of(int worker) const {
  return *reinterpret_cast<WorkerCounts*>(counts_ + worker * counts_bytes_);
}

// ---- Planning a pass ----------------------------------------------------------------------------

void RankSearch::start(int64_t count, int64_t present) {
  is_done_ = present < 0;
  if (is_done_) return;
  setup_->kernels.sort(pool_, count);
  int64_t ranges = 0;
  for (const SortedQuantiles::Entry& entry : setup_->quantiles) {
    const double place = entry.q * static_cast<double>(present);
    const double margin = kBandDeviations * std::sqrt(place * (1 - entry.q)) + 3;
    const auto first = static_cast<int64_t>(std::floor(place - margin));
    const auto last = static_cast<int64_t>(place + margin);
    ranges_[ranges++] = {first < 0 ? 0 : pooled_key(first),
                         last < present ? pooled_key(last) : highest_key(), 0};
    // An end that the sample repeats may fill much of the slice, so it gets a bucket of its own.
    for (const int64_t pair : {std::max<int64_t>(first, 0), std::min(last, present - 1) - 1}) {
      if (pair >= 0 && pair + 1 < present && pooled_key(pair) == pooled_key(pair + 1))
        ranges_[ranges++] = {pooled_key(pair), pooled_key(pair), 0};
    }
  }
  buckets_.watch(ranges_, ranges);

  int64_t watched = 0;
  for (int64_t number = 0; number < buckets_.count(); ++number)
    watched += buckets_.is_watched(number) ? sampled_in(buckets_[number], present) : 0;
  choose_pass(1.2 * static_cast<double>(watched) / static_cast<double>(count) *
              static_cast<double>(setup_->length));
  buckets_.skip(
      [&](const KeyRange& bucket) { return sampled_in(bucket, present) * kSkippedShare >= count; });
}

// While the pool holds the sorted sample.
int64_t RankSearch::sampled_in(const KeyRange& range, int64_t present) const {
  const auto below = [&](uint64_t bound) {
    return keys_below(pool_, setup_->key_size, present, bound);
  };
  return (range.high == UINT64_MAX ? present : below(range.high + 1)) - below(range.low);
}

void RankSearch::choose_pass(double watched_keys) {
  claimed_ = 0;
  const bool fit = watched_keys <= static_cast<double>(setup_->pool - setup_->workers * kPoolClaim);
  const int64_t bins = setup_->most_bins() / std::max<int64_t>(buckets_.watched_count(), 1);
  bin_bits_ = fit ? 0 : static_cast<int>(std::bit_width<uint64_t>(bins)) - 1;
  if (fit) buckets_.join_watched();
}

// ---- A pass -------------------------------------------------------------------------------------

void RankSearch::begin_pass() {
  for (int worker = 0; worker < setup_->workers; ++worker) {
    WorkerCounts& own = counts_of(worker);
    auto* buckets = reinterpret_cast<int64_t*>(&own + 1);
    own = {buckets, buckets + buckets_.count(), {}, 0, 0};
    std::fill_n(buckets, buckets_.count() + (buckets_.watched_count() << bin_bits_), 0);
  }
}

void RankSearch::take(int worker, std::byte* keys, std::byte* spare, const BandCounts& counts) {
  WorkerCounts& own = counts_of(worker);
  add(own.in_bands, counts);
  if (own.in_bands.present >= 0) deal(own, keys, spare, counts.inside, 0, buckets_.count());
}

// The low side goes first, so a partition overwrites no key that still waits.
void RankSearch::deal(WorkerCounts& own, std::byte* keys, std::byte* spare, int64_t count,
                      int64_t first_bucket, int64_t end_bucket) {
  const int64_t size = setup_->key_size;
  while (end_bucket - first_bucket > 1 && count > 0) {
    const int64_t middle = middle_bucket(own.buckets, first_bucket, end_bucket);
    const int64_t low = setup_->kernels.partition(keys, count, buckets_[middle].low, spare);
    count -= low;
    deal(own, keys, spare + count * size, low, first_bucket, middle);
    keys += low * size;
    std::swap(keys, spare);
    first_bucket = middle;
  }
  own.buckets[first_bucket] += count;
  if (count == 0 || !buckets_.is_watched(first_bucket)) return;
  if (bin_bits_ == 0) return keep(own, keys, count);
  bin(own, keys, count, first_bucket);
}

void RankSearch::keep(WorkerCounts& own, const std::byte* keys, int64_t count) {
  const int64_t size = setup_->key_size;
  while (count > 0) {
    if (own.next == own.end) {
      const int64_t start =
          std::atomic_ref(claimed_).fetch_add(kPoolClaim, std::memory_order_relaxed);
      if (start + kPoolClaim > setup_->pool) return;
      own.next = start;
      own.end = start + kPoolClaim;
    }
    const int64_t part = std::min(count, own.end - own.next);
    std::memcpy(pool_ + own.next * size, keys, part * size);
    own.next += part;
    keys += part * size;
    count -= part;
  }
}

void RankSearch::bin(const WorkerCounts& own, const std::byte* keys, int64_t count,
                     int64_t number) const {
  const auto count_key =
      [bins = own.bins + (buckets_.slot(number) << bin_bits_), low = buckets_[number].low,
       shift = bin_shift(buckets_[number])](uint64_t key) { ++bins[(key - low) >> shift]; };
  if (setup_->key_size == 4) {
    std::for_each_n(reinterpret_cast<const uint32_t*>(keys), count, count_key);
  } else {
    std::for_each_n(reinterpret_cast<const uint64_t*>(keys), count, count_key);
  }
}

// ---- After a pass -------------------------------------------------------------------------------

// Into the first. The unused ends of the claims get the highest key, which changes no rank.
void RankSearch::join_counts() {
  WorkerCounts& all = counts_of(0);
  for (int worker = 0; worker < setup_->workers; ++worker) {
    const WorkerCounts& own = counts_of(worker);
    std::memset(pool_ + own.next * setup_->key_size, 0xff, (own.end - own.next) * setup_->key_size);
    if (worker == 0) continue;
    add(all.in_bands, own.in_bands);
    std::transform(all.buckets, all.bins + (buckets_.watched_count() << bin_bits_), own.buckets,
                   all.buckets, std::plus<>());
  }
  buckets_.count_skipped(all.in_bands.below_ends, setup_->length, all.buckets);
}

// `rank` counts within the bucket.
KeyRange RankSearch::bin_with(int64_t number, int64_t rank) const {
  const int64_t* bins = counts_of(0).bins + (buckets_.slot(number) << bin_bits_);
  uint64_t place = 0;
  while ((rank -= bins[place]) >= 0) ++place;
  const KeyRange whole = buckets_[number];
  const int shift = bin_shift(whole);
  const uint64_t low = whole.low + (place << shift);
  return {low, low + std::min((uint64_t{1} << shift) - 1, whole.high - low), bins[place]};
}

// Narrows the bounds of every rank that is still open. The buckets count every key of the slice,
// the absent ones too, so each rank lies in one.
void RankSearch::locate_ranks(std::byte* spare_pool) {
  const int64_t* counts = counts_of(0).buckets;
  const bool all_are_kept = bin_bits_ == 0 && claimed_ <= setup_->pool;
  int64_t number = 0;
  int64_t below = 0;
  int64_t kept_below = 0;
  int64_t pooled = 0;
  for (int64_t i = 0; i < rank_count_; ++i) {
    KeyRange& bounds = bounds_[i];
    if (bounds.low == bounds.high) continue;
    for (; ranks_[i] >= below + counts[number]; below += counts[number++])
      kept_below += buckets_.is_watched(number) ? counts[number] : 0;
    bounds = buckets_[number];
    bounds.count = counts[number];
    if (!buckets_.is_watched(number)) continue;
    if (bin_bits_ > 0) bounds = bin_with(number, ranks_[i] - below);
    if (!all_are_kept) continue;
    pooled_ranks_[pooled++] = ranks_[i] - below + kept_below;
    bounds.count = -1;
  }
  setup_->kernels.find_ranks(pool_, spare_pool, claimed_, pooled_ranks_, pooled, found_);
  for (int64_t i = 0, next = 0; next < pooled; ++i) {
    if (bounds_[i].count >= 0) continue;
    const uint64_t key = found_[next++];
    bounds_[i] = {key, key, 0};
  }
}

void RankSearch::end_pass(std::byte* spare_pool) {
  join_counts();
  const WorkerCounts& all = counts_of(0);
  if (all.in_bands.present < 1) {
    present_ = rank_count_ = 0;
    is_done_ = true;
    return;
  }
  if (passes_++ == 0) {
    present_ = all.in_bands.present;
    rank_count_ = setup_->quantiles.list_ranks(present_, ranks_);
    std::fill_n(bounds_, rank_count_, KeyRange{0, highest_key(), setup_->length});
  }
  locate_ranks(spare_pool);

  mixed_zeros_ = std::max(mixed_zeros_, buckets_.start_of_mixed_zeros(all.buckets));

  int64_t ranges = 0;
  int64_t keys = 0;
  for (int64_t i = 0; i < rank_count_; ++i) {
    const KeyRange& bounds = bounds_[i];
    found_[i] = bounds.low;
    if (bounds.low == bounds.high || (ranges > 0 && ranges_[ranges - 1].low == bounds.low))
      continue;
    ranges_[ranges++] = bounds;
    keys += bounds.count;
  }
  is_done_ = ranges == 0 || passes_ == kMostPasses;
  if (is_done_) return;
  buckets_.watch(ranges_, ranges);
  choose_pass(static_cast<double>(keys));
  buckets_.skip([](const KeyRange& bucket) { return bucket.low < bucket.high; });
}

int64_t RankSearch::start_of_mixed_zeros() const {
  const auto is_zero = [&](uint64_t key) { return key - setup_->key.zero < 2; };
  return std::any_of(found_, found_ + rank_count_, is_zero) ? mixed_zeros_ : -1;
}

}  // namespace strida::cpu
