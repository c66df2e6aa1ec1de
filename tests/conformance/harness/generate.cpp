#include "conformance/harness/generate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "conformance/harness/dice.hpp"

namespace conformance {
namespace {

// The value that lies `level` of the way through the type's range, for a level in [0, 1).
Bits at_level(Type type, double level) {
  if (is_float(type)) return from_double(type, (level - 0.5) * 64);
  if (type == kBool) return level < 0.5 ? 0 : 1;
  const auto step = static_cast<Bits>(level * 0x1p64) >> (64 - std::min<int>(type.bits, 64));
  return truncated(type, lowest(type) + step);
}

Bits noise(Dice& roll, Type type) {
  if (type == kBool) return roll.coin() ? 0 : roll.below(256);
  if (!is_float(type)) return truncated(type, roll.bits());
  return from_double(type,
                     (roll.fraction() - 0.5) * static_cast<double>(1 << (roll.bits() & 7)) / 8);
}

Bits any_sign(Dice& roll, Type type, Bits bits) {
  return is_float(type) && roll.coin() ? bits ^ from_double(type, -0.0) : bits;
}

// Quiet or signalling, with any payload. For a type without NaN, its highest value.
Bits any_nan(Dice& roll, Type type) {
  if (!is_float(type)) return highest(type);
  return any_sign(roll, type, highest(type) | truncated(type, roll.bits()) | 1);
}

Bits special(Dice& roll, Type type) {
  const Bits top = highest(type);
  const Bits bits = roll.pick<Bits>({0, 1, lowest(type), top, top - 1, any_nan(roll, type)});
  return any_sign(roll, type, bits);
}

// An integer type that holds the given range.
Type type_holding(int64_t least, int64_t most) {
  for (;;) {
    const Type type = dice().coin() ? kI64 : dice().pick(kIntegerTypes);
    if (to_double(type, lowest(type)) <= static_cast<double>(least) &&
        to_double(type, highest(type)) >= static_cast<double>(most)) {
      return type;
    }
  }
}

}  // namespace

Data any_data() {
  return dice().one_in(3) ? Data::kNoise : static_cast<Data>(dice().below(kDataKinds));
}

Tensor generate(Type type, const Ints& shape, Data data) {
  Dice& roll = dice();
  Tensor tensor = filled(type, shape, 0);
  const int64_t count = std::ssize(tensor.values);
  const int64_t rarity = roll.size(count) + 3;
  const int64_t period = int64_t{2} << roll.below(10);
  const Bits constant = roll.one_in(3) ? special(roll, type) : noise(roll, type);
  const Bits one = from_double(type, 1);

  const auto value_at = [&](int64_t i) -> Bits {
    const double progress = static_cast<double>(i) / static_cast<double>(count);
    switch (data) {
      case Data::kNoise:
        return noise(roll, type);
      case Data::kNearOne:
        if (!is_float(type)) return roll.one_in(rarity) ? noise(roll, type) | 1 : one;
        return any_sign(roll, type, from_double(type, std::exp2((roll.fraction() - 0.5) / 32)));
      case Data::kAnyBits:
        return truncated(type, roll.bits());
      case Data::kSprinkled:
        return roll.one_in(rarity) ? special(roll, type) : noise(roll, type);
      case Data::kSpecial:
        return special(roll, type);
      case Data::kZeros:
        return any_sign(roll, type, 0);
      case Data::kTiny:
        return any_sign(roll, type, roll.below(128));
      case Data::kAscending:
        return at_level(type, progress);
      case Data::kDescending:
        return at_level(type, (1 - progress) * 0.999);
      case Data::kOrganPipe:
        return at_level(type, std::min(progress, 1 - progress) * 1.999);
      case Data::kSawtooth:
        return at_level(type, static_cast<double>(i % rarity) / static_cast<double>(rarity));
      case Data::kConstant:
        return constant;
      case Data::kFewValues:
        return at_level(type, static_cast<double>(roll.below(4)) / 4);
      case Data::kClustered:
        return truncated(type,
                         one + roll.below(std::min<int64_t>(period * 16, type.bits * type.bits)));
      case Data::kMostlyLowest:
        return roll.one_in(rarity) ? noise(roll, type) : lowest(type);
      case Data::kMostlyHighest:
        return roll.one_in(rarity) ? noise(roll, type) : highest(type);
      case Data::kMostlyNan:
        return roll.one_in(rarity) ? noise(roll, type) : any_nan(roll, type);
      case Data::kPeriodicPeaks:
        return at_level(type, (roll.fraction() + (i % period == 0 ? 1 : 0)) / 2.001);
    }
    return 0;
  };
  for (int64_t i = 0; i < count; ++i) tensor.values[i] = value_at(i);
  return tensor;
}

Ints iota(int64_t count) {
  Ints items(count);
  std::iota(items.begin(), items.end(), 0);
  return items;
}

// std::shuffle's result differs between standard libraries.
Ints shuffled(Ints items) {
  Dice& roll = dice();
  for (int64_t i = 1; i < std::ssize(items); ++i) std::swap(items[i], items[roll.below(i + 1)]);
  return items;
}

Ints permuted_strides(const Ints& shape, const Ints& order) {
  Ints strides(shape.size());
  int64_t step = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = step;
    step *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

Ints writable_strides(const Ints& shape) {
  Dice& roll = dice();
  const int64_t rank = std::ssize(shape);
  if (rank == 0 || roll.one_in(3)) return dense_strides(shape);
  Ints room = shape;
  const int64_t stepped = roll.one_in(3) ? roll.below(rank) : -1;
  const int64_t step = roll.between(2, 3);
  if (stepped >= 0) room[stepped] *= step;
  if (roll.one_in(3)) room[roll.below(rank)] += 1;
  Ints strides = permuted_strides(room, roll.coin() ? shuffled(iota(rank)) : iota(rank));
  if (stepped >= 0) strides[stepped] *= step;
  const bool reverses = roll.one_in(3);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (reverses && roll.coin()) strides[axis] = -strides[axis];
    if (shape[axis] == 1 && roll.coin()) strides[axis] = roll.pick({0, 1, -7, 1 << 30});
  }
  return strides;
}

Ints readable_strides(const Ints& shape) {
  Ints strides = writable_strides(shape);
  if (!dice().one_in(5)) return strides;
  for (int64_t& stride : strides) {
    if (dice().one_in(3)) stride = dice().pick({0, 0, 0, 1, -1, 2});
  }
  return strides;
}

Tensor writable(Tensor tensor) {
  tensor.strides = writable_strides(tensor.shape);
  return tensor;
}

Tensor readable(Tensor tensor) {
  Ints strides = readable_strides(tensor.shape);
  return laid_out(std::move(tensor), std::move(strides));
}

Ints any_shape(int rank, int64_t most) {
  Ints shape(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t share =
        std::llround(std::pow(static_cast<double>(most), 2.0 / (rank - axis + 1)));
    const bool takes_the_rest = axis == rank - 1 && dice().coin();
    shape[axis] = takes_the_rest ? dice().between((most + 1) / 2, most) : dice().size(share);
    most = std::max<int64_t>(most / shape[axis], 1);
  }
  if (rank > 0 && dice().one_in(25)) shape[0] = 0;
  return shuffled(shape);
}

int32_t any_name(int axis, int rank) { return dice().coin() ? axis : axis - rank; }

Tensor generate_positions(const Ints& shape, int64_t extent, bool skip) {
  Dice& roll = dice();
  const Type type = type_holding(0, extent);
  Tensor positions = filled(type, shape, 0);
  extent = std::max<int64_t>(extent, 1);
  const int64_t start = roll.below(extent);
  const int64_t style = roll.below(7);
  const bool strays = roll.coin();
  for (int64_t i = 0; i < std::ssize(positions.values); ++i) {
    int64_t position = roll.below(extent);
    if (style == 0) position = (start + i) % extent;
    if (style == 1) position = extent - 1 - i % extent;
    if (style == 2) position = (start + position % 3) % extent;
    if (style == 3) position = (start + i * 7919) % extent;
    if (style == 4) position = position * roll.below(extent) / extent;
    Bits bits = position;
    if (strays && roll.one_in(4)) {
      if (skip) {
        bits = roll.pick<Bits>({~Bits{0}, lowest(type), highest(type), static_cast<Bits>(extent),
                                bits - extent, bits + (Bits{1} << 32)});
      } else if (type.code == STRIDA_INT) {
        bits -= extent;
      }
    }
    positions.values[i] = truncated(type, bits);
  }
  return readable(positions);
}

Tensor generate_lengths(const Ints& shape, int64_t extent) {
  Dice& roll = dice();
  const Type type = roll.coin() ? type_holding(-1, extent + 1) : roll.pick(kIntegerTypes);
  Tensor lengths = filled(type, shape, 0);
  for (Bits& bits : lengths.values) {
    bits = roll.coin() ? roll.between(-1, extent + 1) : roll.size(extent);
    if (roll.one_in(8)) bits = roll.pick<Bits>({lowest(type), highest(type), Bits{1} << 32});
    bits = truncated(type, bits);
  }
  return readable(lengths);
}

Ints any_broadcast_shape(const Ints& shape) {
  if (dice().coin()) return shape;
  Ints own(shape.begin() + (dice().coin() ? 0 : dice().between(0, std::ssize(shape))), shape.end());
  for (int64_t& extent : own) extent = dice().one_in(3) ? 1 : extent;
  return own;
}

Tensor generate_where(const Ints& shape) {
  Tensor where = filled(kBool, any_broadcast_shape(shape), 0);
  const int64_t per_mille = dice().pick<int64_t>({0, 2, 30, 500, 500, 900, 998, 1000});
  const Bits truth = dice().pick<Bits>({1, 1, 2, 0x80, 0xff});
  Dice& roll = dice();
  for (Bits& bits : where.values) bits = roll.between(0, 999) < per_mille ? truth : 0;
  return readable(std::move(where));
}

Tensor generate_bitmask(const Ints& shape) {
  Ints words = any_broadcast_shape({shape.begin(), shape.end() - 1});
  words.push_back((shape.back() + 31) / 32 + dice().pick<int64_t>({0, 0, 1, 5}));
  Tensor bitmask = filled(dice().one_in(4) ? kU32 : kI32, words, 0);
  const int64_t per_mille = dice().pick<int64_t>({0, 2, 30, 500, 500, 900, 998, 1000});
  Dice& roll = dice();
  for (Bits& word : bitmask.values) {
    for (int bit = 0; bit < 32; ++bit) word |= Bits{roll.between(0, 999) < per_mille} << bit;
  }
  return readable(std::move(bitmask));
}

}  // namespace conformance
