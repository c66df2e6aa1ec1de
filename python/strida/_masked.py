"""Takes the data and the mask out of the containers that NumPy's own conversion would flatten.

`numpy.asarray` drops a mask, or turns a column with gaps into floats or objects.
"""

import array
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strida._packages import lineage

Mask: TypeAlias = NDArray[np.bool_]
Parts: TypeAlias = tuple[Any, Mask | None]
Splitter: TypeAlias = Callable[[Any], Parts]

# NumPy's own limit. It ends the walk through a list that holds itself.
_MOST_LEVELS = 64


def _without(data: Any, absent: Any) -> Parts:
    data, present = split(data)
    if absent is None or not np.any(absent):
        return data, present
    unmasked = np.broadcast_to(np.logical_not(absent), np.shape(data))
    return data, unmasked if present is None else unmasked & present


def _masked_array(masked: Any) -> Parts:
    has_fields = masked.dtype.names is not None  # The call refuses those.
    return _without(np.asarray(masked), None if has_fields else masked.mask)


def _with_gaps(values: Any, present: Any) -> Parts:
    """Spreads a column's present values over its length. Without gaps they keep their type."""
    values, present = np.asarray(values), np.asarray(present)
    has_no_type = not values.size and values.dtype == object
    data = np.zeros(present.shape, np.float64 if has_no_type else values.dtype)
    data[present] = values
    return data, present


def _arrow_column(column: Any) -> Parts:
    if hasattr(column.type, "index_type"):  # A dictionary, whose entries may be null themselves.
        column = column.cast(column.type.value_type)
    if column.null_count:
        return _with_gaps(column.drop_null(), column.is_valid())
    return np.asarray(column), None


def _arrow_tensors(column: Any) -> Parts:
    if column.null_count or column.storage.flatten().null_count:
        raise TypeError("expected a column of tensors without nulls, got one with")
    return column.to_numpy_ndarray(), None


def _polars_column(column: Any) -> Parts:
    if shape := getattr(column.dtype, "shape", ()):  # Each element is an array.
        data, present = split(column.reshape((-1,)))
        return data.reshape(-1, *shape), None if present is None else present.reshape(-1, *shape)
    if column.null_count():
        return _with_gaps(column.drop_nulls(), column.is_not_null())
    return np.asarray(column), None


def _categories(column: Any) -> Parts:
    present = column.codes >= 0
    values, _ = split(column.categories.take(column.codes[present]))
    return (values, None) if present.all() else _with_gaps(values, present)


def _pandas_column(column: Any) -> Parts:
    return (column.to_numpy(), None) if isinstance(column.dtype, np.dtype) else split(column.array)


def _joined_masks(parts: Sequence[Parts]) -> Mask | None:
    if all(present is None for _, present in parts):
        return None
    return np.array([np.ones(np.shape(d), bool) if p is None else p for d, p in parts])


def _table(columns: Iterable[Any], order: Literal["C", "F"] = "F") -> Parts:
    """`order` is that of the package's own conversion, since the last bits of a sum follow it."""
    parts = [split(column) for column in columns]
    present = _joined_masks(parts)
    try:
        table = np.array([data for data, _ in parts])
    except OverflowError:  # Older releases of NumPy wrap around, which is caught below.
        raise ValueError(
            "expected columns that fit one unit of time, got some that do not"
        ) from None
    if table.dtype.kind in "Mm":  # The finest unit may not hold the other columns.
        for row, (data, _) in zip(table, parts, strict=True):
            is_same = np.array_equal(row.astype(data.dtype), data, equal_nan=True)
            if data.dtype.kind != table.dtype.kind or not is_same:
                raise ValueError(f"expected columns that fit {table.dtype}, got some that do not")
    return np.asarray(table.T, order=order), None if present is None else present.T


def _frame(frame: Any) -> Parts:
    types = set(frame.dtypes)
    if len(types) <= 1 and all(isinstance(dtype, np.dtype) for dtype in types):
        return frame.to_numpy(), None
    return _table(column for _, column in frame.items())


def _converted(value: Any) -> Parts:
    """`__array__` may give a masked array, as that of a netCDF4 variable does."""
    return split(np.asanyarray(value))


def _holder(value: Any) -> Parts:
    data, present = split(value.data)
    return np.asarray(data), present


def _absent_number(_: Any) -> Parts:
    """False leaves the type of a list to its other numbers."""
    return np.zeros((), bool), np.zeros((), bool)


_SPLITTERS: dict[str, Splitter] = {
    "numpy.MaskedConstant": _absent_number,
    "numpy.MaskedArray": _masked_array,
    "astropy.MaskedNDArray": _masked_array,
    "astropy.NDData": lambda image: _without(image.data, image.mask),
    "dask.DaskMethodsMixin": lambda lazy: split(lazy.compute()),
    "netCDF4._Variable": lambda of_several_files: split(of_several_files[:]),
    "pint.PlainQuantity": lambda quantity: (np.asarray(quantity), split(quantity.magnitude)[1]),
    "xarray.DataArray": _holder,
    "xarray.Variable": _holder,
    "pandas.NAType": _absent_number,
    "pandas.BaseMaskedArray": lambda column: _without(column._data, column._mask),
    "pandas.ArrowExtensionArray": lambda column: _arrow_column(column.__arrow_array__()),
    "pandas.Categorical": _categories,
    "pandas.Series": _pandas_column,
    "pandas.Index": _pandas_column,
    "pandas.DataFrame": _frame,
    "pyarrow.Array": _arrow_column,
    "pyarrow.ChunkedArray": _arrow_column,
    "pyarrow.FixedShapeTensorArray": _arrow_tensors,
    "pyarrow.Table": lambda table: _table(table.columns, "C"),
    "pyarrow.RecordBatch": lambda table: _table(table.columns, "C"),
    "polars.Series": _polars_column,
    "polars.DataFrame": lambda table: _table(table.get_columns()),
}
_NEVER_MASKED = (str, bytes, bytearray, memoryview, range, array.array, np.generic)


def _find_splitter(cls: type) -> Splitter | None:
    if known := next((_SPLITTERS[name] for name in lineage(cls) if name in _SPLITTERS), None):
        return known
    if hasattr(cls, "__dlpack__") or issubclass(cls, _NEVER_MASKED):
        return None
    if hasattr(cls, "__array__"):
        return _converted
    if issubclass(cls, Mapping) and not issubclass(cls, dict):  # An index may hold containers.
        return lambda mapping: (dict(mapping), None)
    return _sequence if issubclass(cls, Sequence) else None


_splitter: Callable[[type], Splitter | None] = functools.lru_cache(maxsize=256)(_find_splitter)


def _sequence(items: Any, level: int = 0) -> Parts:
    if level == _MOST_LEVELS:
        raise ValueError(f"expected a list of at most {_MOST_LEVELS} levels")
    if not any(map(_splitter, set(map(type, items)))):
        return items if isinstance(items, (list, tuple)) else list(items), None
    parts = [
        _sequence(item, level + 1) if _splitter(type(item)) is _sequence else split(item)
        for item in items
    ]
    data = [data for data, _ in parts]
    if isinstance(items, (list, tuple)) and all(a is b for a, b in zip(data, items, strict=True)):
        return items, None
    try:
        return data, _joined_masks(parts)
    except ValueError:  # The call refuses a ragged list.
        return data, None


def is_container(cls: type) -> bool:
    """Whether `split` changes every object of this class. A list depends on what it holds."""
    return _splitter(cls) is not None and not issubclass(cls, (list, tuple))


def split(x: Any) -> Parts:
    """Gives x's data, and bools of its shape that are true where an element is present.

    The bools are None if nothing is masked. The data of a container is a NumPy array, a view where
    the container holds one; a lazy container is computed or read. A list with containers in it
    gives a list of their data. Anything else is its own data.
    """
    splitter = _splitter(type(x))
    return (x, None) if splitter is None else splitter(x)


def whole(x: Any, where: str) -> Any:
    """The data of an argument that has no use for a mask. `where` names it in the refusal."""
    data, present = split(x)
    if present is not None:
        raise TypeError(
            f"{where}: expected an array with every element present, got one with "
            f"{present.size - np.count_nonzero(present)} masked; fill them or leave them out"
        )
    return data
