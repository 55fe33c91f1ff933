"""Float32 products with a matrix that is laid out once, in *panels*: strips of columns, one or two vectors wide.

Every sum runs in one order, so a row's result does not depend on the other rows, as it can with BLAS.
"""

import math

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import helper, inline
from bagvox.kernels.lanes import LANES, WIDE_REGISTERS, Lanes, aligned, fma, load, splat, splat_at, store

# A tile of a product is 6 rows by one panel, which takes twelve registers on AVX2 and on AVX-512.
ROWS = 6
PANEL = 2 * LANES if WIDE_REGISTERS else LANES
ROWS_PER_BLOCK = 8 * ROWS  # so many stay in the cache while the panels go by

SixRows = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


def to_panels(matrix: Floats) -> Floats:
    """Lay out a matrix [outputs, inputs] as [panels, inputs, PANEL], padded with zeros."""
    outputs, inputs = matrix.shape
    panels = aligned(math.ceil(outputs / PANEL), inputs, PANEL)
    padded = np.pad(matrix, ((0, -outputs % PANEL), (0, 0)))
    panels[:] = padded.reshape(len(panels), PANEL, -1).swapaxes(1, 2)
    return panels


class Linear:
    """The map from rows [count, inputs] to `(rows - centre) @ matrix.T`, for a matrix [outputs, inputs]."""

    def __init__(self, matrix: Floats, centre: Floats) -> None:
        self._panels = to_panels(matrix)
        self._outputs = len(matrix)
        self._centre = centre.astype(np.float32)

    def __call__(self, rows: Floats) -> Floats:
        count, inputs = rows.shape
        padded_count = count + -count % ROWS
        centred = np.zeros((padded_count, inputs), np.float32)
        np.subtract(rows, self._centre, out=centred[:count])
        by_panel = np.empty((len(self._panels), padded_count, PANEL), np.float32)
        _transform(centred, np.arange(inputs), self._panels, by_panel)
        return by_panel.swapaxes(0, 1).reshape(padded_count, -1)[:count, : self._outputs]


@kernel
def _transform(left: Floats, terms: Ints, panels: Floats, out: Floats) -> None:
    """Fill `out` [panels, rows, PANEL] with the product of `left` [rows, inputs] and each panel."""
    for start in range(0, len(left), ROWS_PER_BLOCK):
        rows = min(ROWS_PER_BLOCK, len(left) - start)
        for panel in range(len(panels)):
            multiply(left[start:], len(terms), 1, rows, terms, panels[panel], out[panel, start:], add=False)


@helper
def multiply(
    left: Floats, row_step: int, column_step: int, rows: int, terms: Ints, right: Floats, out: Floats, add: bool
) -> None:
    """Store `left[:rows, terms] @ right[terms]` in `out` [rows, PANEL], or add it to that. `right` is one panel.

    `left` is read flat, with the two steps, so it can be taken transposed. It and `out` must have room for whole tiles.
    """
    zero = splat(0.0)
    for first_row in range(0, rows, ROWS):
        low_sums = high_sums = (zero, zero, zero, zero, zero, zero)  # of a panel's first vector, and of any second
        for term in terms:
            column = _splat_column(left, first_row * row_step + term * column_step, row_step)
            low_sums = _add_products(column, load(right, term * PANEL), low_sums)
            if PANEL > LANES:
                high_sums = _add_products(column, load(right, term * PANEL + LANES), high_sums)
        _store_rows(out, first_row * PANEL, low_sums, add)
        if PANEL > LANES:
            _store_rows(out, first_row * PANEL + LANES, high_sums, add)


@inline
def _splat_column(left: Floats, offset: int, row_step: int) -> SixRows:
    return (
        splat_at(left, offset),
        splat_at(left, offset + row_step),
        splat_at(left, offset + 2 * row_step),
        splat_at(left, offset + 3 * row_step),
        splat_at(left, offset + 4 * row_step),
        splat_at(left, offset + 5 * row_step),
    )


@inline
def _add_products(column: SixRows, factor: Lanes, sums: SixRows) -> SixRows:
    """Return `column * factor + sums`. The rows are spelt out, so that each sum stays in a register."""
    return (
        fma(column[0], factor, sums[0]),
        fma(column[1], factor, sums[1]),
        fma(column[2], factor, sums[2]),
        fma(column[3], factor, sums[3]),
        fma(column[4], factor, sums[4]),
        fma(column[5], factor, sums[5]),
    )


@inline
def _store_rows(out: Floats, offset: int, sums: SixRows, add: bool) -> None:
    for row_sum in sums:
        if add:
            store(out, offset, load(out, offset) + row_sum)
        else:
            store(out, offset, row_sum)
        offset += PANEL


@inline
def fill_powers(frames: Floats, powers: Floats) -> None:
    """Start each row of `powers` with a frame's [x, x^2], ready for a product with the panels of a mixture's terms."""
    dimension = frames.shape[1]
    for frame in range(len(frames)):
        for d in range(dimension):
            value = frames[frame, d]
            powers[frame, d] = value
            powers[frame, dimension + d] = value**2
