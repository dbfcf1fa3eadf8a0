"""One compiled pass over a large table of plain numbers, which is what most large files are.

It gives up at the first byte that needs judgement: a sign, a leading zero, a blank, a quote, or
a point that may stand between thousands. The general readers then take the whole file.
"""

import numpy as np
import pyarrow as pa

from simulator.arrays import Bools, Floats, Ints
from simulator.compiled import compiled

_NEWLINE, _POINT, _ZERO, _NINE = b"\n.09"
_EXACT_DIGITS = 15  # With no more, one division gives the correctly rounded float.
_BLOCK_BYTES = 2**18


def scan_numbers(
    data: bytes, start: int, delimiter: str, width: int
) -> list[pa.ChunkedArray] | None:
    """Columns of int64, or of float64 where there is a point."""
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)[start:]
    blocks = range(0, len(text), _BLOCK_BYTES)
    lines = sum(np.count_nonzero(text[k : k + _BLOCK_BYTES] == _NEWLINE) for k in blocks)
    whole = np.empty((width, min(lines, len(text) // (2 * width) + 1)), np.int64)
    real = whole.view(np.float64)
    is_real = np.zeros(width, dtype=bool)
    rows = _scan(text, ord(delimiter), whole, real, is_real)
    if rows <= 0:
        return None
    return [pa.chunked_array([(real if is_real[k] else whole)[k, :rows]]) for k in range(width)]


@compiled
def _scan(text: Ints, delimiter: int, whole: Ints, real: Floats, is_real: Bools) -> int:
    """The number of rows, or -1. `text` ends in a newline; `whole` and `real` share memory."""
    width = len(is_real)
    row = 0
    one = np.uint64(1)  # Unsigned indices spare each byte a check for a negative one.
    at = np.uint64(0)
    while at < len(text):
        if text[at] == _NEWLINE:
            at += one
            continue
        for column in range(width):
            first, value = at, np.int64(0)
            while text[at] >= _ZERO and text[at] <= _NINE:
                value = 10 * value + np.int64(text[at]) - _ZERO
                at += one
            digits = np.int64(at - first)
            if digits == 0 or (digits > 1 and text[first] == _ZERO):
                return -1
            scale = 1
            if text[at] == _POINT:
                at += one
                may_be_thousands = digits <= 3 and value > 0
                while text[at] >= _ZERO and text[at] <= _NINE:
                    value = 10 * value + np.int64(text[at]) - _ZERO
                    scale, digits = 10 * scale, digits + 1
                    at += one
                if scale == 1 or (scale == 1000 and may_be_thousands):
                    return -1
                if not is_real[column]:
                    is_real[column] = True
                    for earlier in range(row):
                        real[column, earlier] = whole[column, earlier]
            ending = delimiter if column < width - 1 else _NEWLINE
            if digits > _EXACT_DIGITS or text[at] != ending:
                return -1
            at += one
            if is_real[column]:
                real[column, row] = value / scale
            else:
                whole[column, row] = value
        row += 1
    return row
