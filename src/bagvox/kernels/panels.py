"""Float32 products with a matrix that is laid out once, in panels of columns.

Every sum runs in one order, so a row's result does not depend on the other rows, as it can with BLAS.
"""

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.kernels.calling import helper, kernel
from bagvox.kernels.lanes import LANES, WIDE_REGISTERS, aligned, fma, load, splat, splat_at, store

# A tile of a product is 6 rows by one panel, which takes twelve registers on AVX2 and on AVX-512.
ROWS = 6
PANEL = 2 * LANES if WIDE_REGISTERS else LANES


def to_panels(matrix: Floats) -> Floats:
    """[outputs, inputs] as [panels, inputs, PANEL], filled up with zeros."""
    panels = aligned(-(-len(matrix) // PANEL), matrix.shape[1], PANEL)
    panels[:] = np.pad(matrix, ((0, -len(matrix) % PANEL), (0, 0))).reshape(len(panels), PANEL, -1).swapaxes(1, 2)
    return panels


class Linear:
    """Gives `(rows - centre) @ matrix.T`."""

    def __init__(self, matrix: Floats, centre: Floats) -> None:
        self._panels, self._size, self._centre = to_panels(matrix), len(matrix), centre.astype(np.float32)

    def __call__(self, rows: Floats) -> Floats:
        count, inputs = rows.shape
        left = np.zeros((count + -count % ROWS, inputs), np.float32)
        np.subtract(rows, self._centre, out=left[:count])
        out = np.empty((len(self._panels), len(left), PANEL), np.float32)
        _transform(left, np.arange(inputs), self._panels, out)
        return out.swapaxes(0, 1).reshape(len(left), -1)[:count, : self._size]


@kernel
def _transform(left: Floats, terms: Ints, panels: Floats, out: Floats) -> None:
    for start in range(0, len(left), 8 * ROWS):  # so many rows stay in the cache
        for panel in range(len(panels)):
            rows = min(8 * ROWS, len(left) - start)
            multiply(left[start:], len(terms), 1, rows, terms, panels[panel], out[panel, start:], False)


@helper
def multiply(
    left: Floats, down: int, across: int, rows: int, terms: Ints, right: Floats, out: Floats, add: bool
) -> None:
    """out[rows, PANEL] = left[:, terms] @ right[terms], or += that. `left` is read flat, with these two strides."""
    for tile in range(0, rows, ROWS):
        a = b = c = d = e = f = g = h = i = j = m = n = splat(0.0)
        for k in terms:
            at, low = tile * down + k * across, load(right, k * PANEL)
            u, v, w = splat_at(left, at), splat_at(left, at + down), splat_at(left, at + 2 * down)
            x, y, z = splat_at(left, at + 3 * down), splat_at(left, at + 4 * down), splat_at(left, at + 5 * down)
            a, b, c = fma(u, low, a), fma(v, low, b), fma(w, low, c)
            d, e, f = fma(x, low, d), fma(y, low, e), fma(z, low, f)
            if PANEL > LANES:
                high = load(right, k * PANEL + LANES)
                g, h, i = fma(u, high, g), fma(v, high, h), fma(w, high, i)
                j, m, n = fma(x, high, j), fma(y, high, m), fma(z, high, n)
        place = tile * PANEL
        for first, second in ((a, g), (b, h), (c, i), (d, j), (e, m), (f, n)):
            store(out, place, load(out, place) + first if add else first)
            if PANEL > LANES:
                store(out, place + LANES, load(out, place + LANES) + second if add else second)
            place += PANEL
