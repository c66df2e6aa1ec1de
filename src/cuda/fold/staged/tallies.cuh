// A tally with anchors over a staged leaf: see core/folds/folds.hpp.
#pragma once

#include "cuda/fold/staged/share.cuh"

namespace strida::cuda::staged {

template <class Real>
struct FirstNumber {
  static constexpr bool kKeepsOrder = true;
  STRIDA_DEVICE static Real add(Real a, Real b) { return is_nan(a) ? b : a; }
};

// The order of the turns is that of the tree.
template <class Real>
STRIDA_DEVICE Pack<Real> anchors_in(const Share<Real>& share, int area) {
  constexpr int kItems = Share<Real>::kItems;
  const auto own = make_pack<kItems>([&](int item) -> Real {
    const uint64_t flags = share.flags_of(item);
    if (flags == 0) return static_cast<Real>(NAN);
    const int turn = (63 - leading_zeros(flags & (0 - flags))) / kItems;
    return anchor_of(load<Real>(share.address_of(turn, area) + item * sizeof(Real)));
  });
  const auto first = share.fold_team(FirstNumber<Real>{}, own);
  return make_pack<kItems>([&](int i) { return anchor_of(first[i]); });
}

// Leaves the leaf's state. The whole block calls this. Cells are floats only where no anchor can be
// bettered and no square can vanish.
template <Tally kTally, class Real>
STRIDA_DEVICE void leave_tallies(const Share<Real>& share, const Plan& plan,
                                 const Tolerance& tolerance) {
  using Fold = TallyOf<kTally, double>;
  using Sums = typename Fold::Sums;
  constexpr int kItems = Share<Real>::kItems;
  constexpr bool kIsWide = sizeof(Real) == 8;
  // Without weights, the first sum is a count of flags.
  constexpr int kFirst = Fold::kIsWeighted ? 0 : 1;
  constexpr int kAdded = Sums::kSize - kFirst;

  Pair<Pack<Real>> anchors{anchors_in(share, 0), {}};
  if constexpr (Fold::kAnchors == 2) anchors.y = anchors_in(share, plan.second_area);
  Pack<Sums, kItems> sums;
  STRIDA_NO_UNROLL
  for (int round = 1;; ++round) {
    const auto added =
        share.fold_turns(AddingEach<double, kAdded>{}, [&](int turn, uint32_t flags) {
          const auto x = load<Pack<Real>>(share.address_of(turn));
          const auto second = load<Pack<Real>>(share.address_of(turn, plan.second_area));
          return make_pack<kItems>([&](int i) {
            const bool is_present = (flags >> i & 1) != 0;
            const auto deviation = [&](Real value, Real anchor) {
              return static_cast<double>(is_present ? value : anchor) - anchor;
            };
            const Sums terms = Fold::template terms<kIsWide>(
                is_present ? second[i] : 0,
                {deviation(x[i], anchors.x[i]), deviation(second[i], anchors.y[i])});
            return make_pack<kAdded>([&](int sum) { return terms.at[kFirst + sum]; });
          });
        });
    typename Share<Real>::Cells counts{};
    if constexpr (!Fold::kIsWeighted) counts = share.counts();
    bool has_moved = false;
    STRIDA_UNROLL
    for (int i = 0; i < kItems; ++i) {
      sums[i].at[0] = static_cast<int>(counts[i]);
      STRIDA_EACH(sum, kAdded) sums[i].at[kFirst + sum] = added[i][sum];
      if constexpr (kIsWide) {
        if (round == kMostAnchorRounds) continue;
        const auto [x, y] = Fold::better_anchors({anchors.x[i], anchors.y[i]}, sums[i], tolerance);
        has_moved = has_moved || x != anchors.x[i] || y != anchors.y[i];
        anchors.x[i] = x;
        anchors.y[i] = y;
      }
    }
    if (!kIsWide || sync_block_count(has_moved) == 0) break;
  }
  share.template leave<typename Fold::State>([&](int i) {
    return Fold::of_leaf({anchors.x[i], anchors.y[i]}, sums[i]);
  });
}

}  // namespace strida::cuda::staged
