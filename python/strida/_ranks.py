"""Where each method puts a quantile, for the layers that need its two ranks themselves.

It follows src/core/quantile.hpp. Only operators and methods that NumPy and PyTorch share are used.
"""

from typing import Any

# Hyndman and Fan's alpha and beta. The other methods start from (count - 1) * q.
_PLOTTING_POSITIONS = {
    "inverted_cdf": (0, 1),
    "averaged_inverted_cdf": (0, 1),
    "closest_observation": (0, 1),
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def quantile_place(method: str, q: Any, count: Any) -> Any:
    """A rank from 0, plus the share of the way to the next. `count` is float64, and 1 or more."""
    place = (last := count - 1) * q
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        place = count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "closest_observation":
        place = place - 0.5
    below = place // 1
    is_between = place > below
    if method == "lower":
        place = below
    elif method in ("higher", "inverted_cdf"):
        place = below + is_between
    elif method == "nearest":
        place = place.round()
    elif method == "closest_observation":
        place = below + (is_between | (below % 2 == 0))
    elif method == "midpoint":
        place = below + is_between / 2
    elif method == "averaged_inverted_cdf":
        place = below + 0.5 + is_between / 2
    return place.clip(0 * last, last)
