#include "cpu/draw/short_rows.hpp"

#include "cpu/copy/copy.hpp"

namespace strida::cpu {
namespace {

template <class Real>
constexpr int64_t kRealSize = sizeof(Real);

// With no branch, since a mask may be as good as random.
template <class Real>
void keep_if(bool is_present, Real& logit) {
  const Real choices[] = {-kInfinite<Real>, logit};
  logit = choices[is_present ? 1 : 0];
}

}  // namespace

template <class Real>
ShortRows<Real>::ShortRows(const TokenPlan& plan, Arena& arena, bool has_scores)
    : plan_(plan), kernels_(column_kernels<Real>()), has_scores_(has_scores) {
  const int64_t width =
      plan.may_go_across ? round_up(plan.tile_rows, TokenColumns<Real>::kAlignedRows) : 0;
  columns_ = {arena.take<Real>(plan.logits.length, width), plan.logits.length, width};
  for (Real** array : {&temperatures_, &scales_, &largest_, &factors_}) {
    *array = arena.take<Real>(width);
  }
  high_ = arena.take<Limb<Real>>(width);
  low_ = arena.take<Limb<Real>>(width);
  if (!has_scores) return;
  scores_ = {arena.take<Real>(plan.logits.length, width),
             arena.take<Limb<Real>>(width),
             arena.take<Limb<Real>>(width),
             arena.take<Real>(width),
             arena.take<Limb<Real>>(width),
             arena.take<Real>(width)};
}

template <class Real>
void ShortRows<Real>::load_logits(const TokenTile& tile) {
  const Logits logits = plan_.logits;
  const int64_t rows = tile.axis.extent;
  const int64_t width = columns_.width;
  Real* values = columns_.values;
  // The spare lanes must not hold subnormal numbers, which are slow.
  if (rows < width) std::fill_n(values, logits.length * width, 0);
  convert_block({logits.data + tile.start[TokenTensor::kLogits],
                 reinterpret_cast<std::byte*>(values),
                 {logits.length, {logits.stride, width * kRealSize<Real>}},
                 {rows, {tile.axis.stride[TokenTensor::kLogits], kRealSize<Real>}}},
                logits.dtype, kRealType<Real>);
  if (!logits.has_where && !logits.has_bitmask) return;
  for (int64_t number = 0; number < rows; ++number) {
    const TileRow row{tile, number};
    const int64_t where = row[TokenTensor::kWhere];
    const int64_t bitmask = row[TokenTensor::kBitmask];
    for (int64_t token = 0; token < logits.length; ++token) {
      keep_if(logits.present(where, bitmask, token), values[token * width + number]);
    }
  }
}

template <class Real>
void ShortRows<Real>::weigh(const TokenTile& tile, const Setting& temperature) {
  const int64_t rows = tile.axis.extent;
  columns_.width = round_up(rows, TokenColumns<Real>::kAlignedRows);
  load_logits(tile);
  const int64_t distinct = tile.axis.stride[TokenTensor::kTemperature] == 0 ? 1 : rows;
  for (int64_t row = 0; row < distinct; ++row) {
    const double given = temperature.real(TileRow{tile, row}[TokenTensor::kTemperature]);
    const auto softmax = Softmax<Real>::of(0, rounded_temperature(given));
    temperatures_[row] = softmax.temperature;
    scales_[row] = softmax.plain() && !softmax.spoiled() ? softmax.scale : 0;
  }
  std::fill(temperatures_ + distinct, temperatures_ + rows, Real{temperatures_[0]});
  std::fill(scales_ + distinct, scales_ + columns_.width, Real{scales_[0]});
  kernels_.weigh(columns_, scales_, largest_, high_, low_, scores());
}

template <class Real>
void ShortRows<Real>::write_gradient(const TokenTile& tile, std::byte* gradient, int64_t stride) {
  for (int64_t row = tile.axis.extent; row < columns_.width; ++row) set_gradient(row, {});
  kernels_.gradient(columns_, factors_, scores());
  convert_block({reinterpret_cast<const std::byte*>(columns_.values),
                 gradient + tile.start[TokenTensor::kGradient],
                 {tile.axis.extent, {kRealSize<Real>, tile.axis.stride[TokenTensor::kGradient]}},
                 {columns_.length, {columns_.width * kRealSize<Real>, stride}}},
                kRealType<Real>, plan_.logits.dtype);
}

template class ShortRows<float>;
template class ShortRows<double>;

}  // namespace strida::cpu
