"""Tables whose values have types already: DataFrames, Arrow tables and sparse matrices."""

import contextlib
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array, issparse, load_npz

from simulator.data.reading.delimited import passed_over
from simulator.data.reading.files import is_npz, to_utf8
from simulator.data.reading.table import CellTable, DataFile


def from_memory(content: object, source: DataFile) -> CellTable:
    if isinstance(content, pd.DataFrame):
        named = [name for name in content.index.names if name is not None and name not in content]
        frame = content.reset_index(named) if named else content
        columns = [_to_arrow(series) for _, series in frame.items()]
        return from_arrow(pa.table(columns, [str(name) for name in frame]), source, "a DataFrame")
    if isinstance(content, pa.Table):
        return from_arrow(content, source, "an Arrow table")
    if issparse(content) and len(np.shape(content)) == 2:  # type: ignore[call-overload]
        return from_matrix(coo_array(content, copy=True), 0, source)
    raise source.error(
        "give a pandas DataFrame with one interaction a row, or a SciPy sparse matrix of users x "
        f"items, not a {type(content).__name__}."
    )


def from_arrow(content: pa.Table, source: DataFile, form: str) -> CellTable:
    names, values = content.column_names, [_plain(column) for column in content.columns]
    return CellTable(source, values, names, lambda row: f"row {row} (counted from 0)", (form,))


def load_matrix(data: bytes, source: DataFile) -> tuple[coo_array, int] | None:
    """The matrix, if the file holds one, and the number that the file gives its first row."""
    is_market = bool(re.match(rb"(\xef\xbb\xbf)?\s*%%MatrixMarket", data))
    if not (is_market or is_npz(data)):
        return None
    try:
        if is_market:
            from scipy.io import mmread

            matrix = mmread(io.BytesIO(_checked_market(data, source)))
        elif (matrix := load_npz(io.BytesIO(data))).format in ("csr", "csc", "bsr"):
            matrix.check_format(full_check=True)
        return coo_array(matrix, shape=(matrix.shape[0], matrix.shape[1])), int(is_market)
    except Exception as error:  # SciPy passes on whatever its zip and array parsers raise.
        kind = "a Matrix Market file" if is_market else "a matrix saved by scipy.sparse.save_npz"
        fault = re.sub(r"<_io.*?> ", "", str(error))
        raise source.error(f"this cannot be read as {kind} ({fault}).") from error


def from_matrix(matrix: coo_array, first: int, source: DataFile) -> CellTable:
    """Rows are users and columns items, both numbered from `first`."""
    if matrix.dtype.kind not in "biuf":
        raise source.error(f"the matrix holds {matrix.dtype} values, which cannot be ratings.")
    if source.config.hold_out == "last-row":
        raise source.error('a matrix has no order of rows for data.hold_out = "last-row".')
    matrix.sum_duplicates()
    notes = passed_over(int((matrix.data == 0).sum()), "stored zero")
    matrix.eliminate_zeros()
    if _is_graph(matrix):
        raise source.error(
            "the matrix is symmetric, like a graph over users and items together. Give only its "
            "block of users x items, as in matrix[:users, users:]."
        )
    for size, used, noun in zip(matrix.shape, matrix.coords, ("row", "column"), strict=True):
        notes += passed_over(size - len(np.unique(used)), f"empty {noun}")
    users, items = matrix.row + first, matrix.col + first
    values = [pa.chunked_array([v]) for v in (users, items, matrix.data.astype(np.float64))]
    names, form = ["user", "item", "rating"], (f"a sparse matrix numbered from {first}",)
    return CellTable(
        source, values, names, lambda k: f"entry ({users[k]}, {items[k]})", form, notes
    )


def _is_graph(matrix: coo_array) -> bool:
    """Whether each entry has its mirror image, in a matrix that is neither diagonal nor full."""
    rows, columns = matrix.shape
    if rows != columns or matrix.nnz == rows * columns or (matrix.row == matrix.col).all():
        return False
    entries, mirrored = np.lexsort(matrix.coords), np.lexsort(matrix.coords[::-1])
    return np.array_equal(matrix.row[entries], matrix.col[mirrored]) and np.array_equal(
        matrix.col[entries], matrix.row[mirrored]
    )


def _checked_market(data: bytes, source: DataFile) -> bytes:
    """SciPy reads `4,5` as 4, and a NUL among the entries crashes it."""
    text = to_utf8(data, source)[0].lstrip()
    if bad := re.search(rb"(?m)^(?![ \t]*%)[\d \t.eE+-]*+[^\n]", text):
        line = text.count(b"\n", 0, bad.start()) + 1
        raise ValueError(f"line {line} holds something other than numbers with decimal points")
    return text


def _to_arrow(series: pd.Series) -> pa.Array:
    if not isinstance(series.dtype, pd.PeriodDtype):
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(series, from_pandas=True)
    return pa.array([str(cell) for cell in series], pa.string(), mask=series.isna().to_numpy())


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as numbers, timestamps or text. What is none of these counts as missing."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_boolean(kind):
        return column.cast(pa.int8())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_duration(kind):
        ticks = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), ticks)
    try:
        return pc.fill_null(column.cast(pa.string()), "")
    except pa.ArrowException:
        cells = column.to_pylist()
        texts = ["" if c is None or isinstance(c, list | dict) else str(c) for c in cells]
        return pa.chunked_array([texts], pa.string())
