"""How a model is encoded for sending, and how many bytes that takes."""

import math

import numpy as np

from simulator.common.arrays import Floats
from simulator.common.compiled import compiled
from simulator.learning.factors import ItemFactors
from simulator.learning.layout import Layout
from simulator.network.config import NetworkConfig

INDEX, SCALE = np.dtype("<u4"), np.dtype("<f4")


def row_bytes(width: int, precision: str) -> int:
    return width * np.dtype(precision).itemsize + (SCALE.itemsize if precision == "int8" else 0)


class Wire:
    """Sizes are those of the payload alone: no headers, no compression."""

    def __init__(self, config: NetworkConfig, layout: Layout) -> None:
        rows, width = layout.shape
        self.precision = config.payload
        value_bytes = np.dtype(config.payload).itemsize
        self._row_bytes = row_bytes(width, config.payload)
        self._last_row, self._padding_bytes = rows - 1, (rows * width - layout.values) * value_bytes
        self.changed_rows_only = config.changed_rows_only
        self.dense_bytes = rows * self._row_bytes - self._padding_bytes
        self.bitmap_bytes = math.ceil(rows / 8)

    def encode(self, model: ItemFactors) -> ItemFactors:
        """The values that a receiver decodes."""
        if model.precision == self.precision:
            return model
        rounding = _round_to_half if self.precision == "float16" else _round_to_int8
        return model.rounded(rounding, self.precision)

    def changed_rows_bytes(self, model: ItemFactors, base: ItemFactors) -> int:
        """Each changed row with its index, or the whole matrix where that is smaller."""
        size = model.count_rows_changed_from(base) * (self._row_bytes + INDEX.itemsize)
        if self._padding_bytes and self._last_row in model.rows_changed_from(base)[-1:]:
            size -= self._padding_bytes
        return min(size, self.dense_bytes)


@compiled
def _round_to_half(matrix: Floats) -> None:
    """As NumPy's `astype(float16)` does: to 11 significant bits, and to infinity past 65,504."""
    values = matrix.ravel()
    for entry in range(len(values)):
        value = values[entry]
        exponent = np.float32(value).view(np.int32) & 0x7F800000
        exponent = max(np.int32(exponent), np.int32((127 - 14) << 23))
        step = np.int32(exponent - (10 << 23)).view(np.float32)
        inverse = np.int32(((254 + 10) << 23) - exponent).view(np.float32)
        nearest = np.rint(value * inverse) * step
        values[entry] = value * np.float32(np.inf) if abs(value) >= np.float32(65520) else nearest


@compiled
def _round_to_int8(matrix: Floats) -> None:
    """Round each row to the nearest of 255 levels that span its largest magnitude."""
    for item in range(len(matrix)):
        # Magnitudes are ordered as their bits are, and integers vectorise.
        largest_bits = np.int32(0)
        for factor in range(matrix.shape[1]):
            bits = np.float32(abs(matrix[item, factor])).view(np.int32)
            largest_bits = max(largest_bits, bits)
        # The largest entry comes out exactly, so a row that is sent again does not change.
        step = np.float64(np.int32(largest_bits).view(np.float32)) / 127 if largest_bits else 1.0
        for factor in range(matrix.shape[1]):
            matrix[item, factor] = np.rint(matrix[item, factor] / step) * step
