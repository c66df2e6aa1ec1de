#include "cpu/fold/groups/second_try.hpp"

#include "ops/folds/second_try.hpp"

namespace strida::cpu {
namespace {

template <Tally kTally>
struct Attempt {
  RunningTally<kTally, Unbounded, true> tally;
  bool is_open;
};

// Each attempt serves one group of a column, from `first_group` on.
template <Tally kTally>
void try_groups(const GroupReduceProblem& problem, const Offsets<Operands::kTensors>& column,
                int64_t first_group, std::span<Attempt<kTally>> attempts) {
  const DType type = problem.type_of(0);
  const auto result_of = [&](const Attempt<kTally>& attempt) {
    return problem.outs[0] + column[Operands::kOut] +
           (first_group + (&attempt - attempts.data())) * problem.out_stride;
  };
  int64_t open = 0;
  for (Attempt<kTally>& attempt : attempts) {
    attempt.tally.start(Unbounded(NAN));
    attempt.is_open = load_bits(result_of(attempt), type) == doubt_mark(type);
    open += attempt.is_open ? 1 : 0;
  }
  const ElementReader read(problem);
  for (int round = 1; open > 0; ++round) {
    for (int64_t position = 0; position < problem.count; ++position) {
      const uint64_t label = load_saturated(problem.labels.at(position), problem.labels.type);
      const uint64_t group = label - first_group;
      if (group >= attempts.size() || !attempts[group].is_open) continue;
      Offsets<Operands::kInputs> at{};
      for (int input = 0; input < Operands::kInputs; ++input)
        at[input] = column[input] + position * problem.step()[input];
      add_member(attempts[group].tally, read(at));
    }
    for (Attempt<kTally>& attempt : attempts) {
      if (!attempt.is_open) continue;
      const auto state = attempt.tally.finish(problem.tolerance(), attempt.is_open);
      attempt.is_open = attempt.is_open && round < kMostAnchorRounds;
      if (attempt.is_open) continue;
      --open;
      const Unbounded result =
          TallyOf<kTally, Unbounded>::result(state, problem.statistic(), Unbounded(problem.ddof));
      store_bits(result_of(attempt), type, round_to_bits(static_cast<double>(result), type));
    }
  }
}

}  // namespace

void try_marked_groups_again(const GroupReduceProblem& problem, const GroupTile& tile,
                             std::span<std::byte> scratch) {
  with_tally(problem.tally(), [&]<Tally kTally>() {
    if constexpr (kTally != Tally::kComoments) {
      auto* attempts = reinterpret_cast<Attempt<kTally>*>(scratch.data());
      const auto at_once = static_cast<int64_t>(scratch.size() / sizeof *attempts);
      for (int64_t column = 0; column < tile.columns.axis.extent; ++column) {
        for (int64_t done = 0; done < tile.groups; done += at_once) {
          try_groups<kTally>(problem, offsets_of(tile.columns, column), tile.first_group + done,
                             std::span(attempts, std::min(at_once, tile.groups - done)));
        }
      }
    }
  });
}

}  // namespace strida::cpu
