"""Calibrations and thresholds for a grid of durations, and what they give between its points."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.evaluation.calibration import Calibration
from bagvox.evaluation.thresholds import Thresholds

EDGE_RATE = 1.0  # percent: the threshold whose growth is carried on beyond the grid


@dataclass(frozen=True)
class GridPoint:
    calibration: Calibration
    thresholds: Thresholds
    spread: float  # the standard deviation of impostors' scores


@dataclass(frozen=True)
class DurationTable:
    """`cell(i, j)` was learnt on `rows[i]` seconds of enrolled speech against `columns[j]` of tested speech.

    Where scores are symmetric, the rows are for the longer side, whichever was enrolled. Ratios and thresholds are
    interpolated on the logarithms of the durations. Methods take arrays with one entry a trial.
    """

    rows: list[float]
    columns: list[float]
    cell: Callable[[int, int], GridPoint]
    symmetric: bool = True

    def sides(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """The seconds that go with the rows, and with the columns."""
        return (np.maximum(first, second), np.minimum(first, second)) if self.symmetric else (first, second)

    def ratios(self, scores: Floats, first: Floats, second: Floats) -> Floats:
        shifted = (scores - self._rise(first, second))[:, None]
        return np.asarray(sum(share * cell.calibration(shifted) for cell, share in self._around(first, second)))

    def thresholds(self, first: Floats, second: Floats, rate: float) -> Floats:
        return np.asarray(self._inside(first, second, rate) + self._rise(first, second))

    def spreads(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(sum(share * cell.spread for cell, share in self._around(first, second)))

    def _inside(self, first: Floats, second: Floats, rate: float) -> Floats:
        return np.asarray(sum(share * cell.thresholds.at(rate) for cell, share in self._around(first, second)))

    def _rise(self, first: Floats, second: Floats) -> Floats:
        """Impostors' scores grow with more speech. Beyond the grid, they are taken to go on as at its edge."""
        sides = self.sides(first, second)
        inside = [np.minimum(sides[0], self.rows[-1]), np.minimum(sides[1], self.columns[-1])]
        rise = np.zeros(len(first))
        for axis in (axis for axis in (0, 1) if (sides[axis] > inside[axis]).any()):
            halved = [seconds / 2 if other == axis else seconds for other, seconds in enumerate(inside)]
            per_doubling = self._inside(inside[0], inside[1], EDGE_RATE) - self._inside(halved[0], halved[1], EDGE_RATE)
            rise += np.maximum(per_doubling, 0) * np.log2(sides[axis] / inside[axis])
        return rise

    def supported(self, first: Floats, second: Floats) -> float:
        """The lowest false-accept rate that can be vouched for in all these trials."""
        return max(cell.thresholds.supported for cell, _ in self._around(first, second))

    @property
    def always_supported(self) -> float:
        """The same, whatever the durations."""
        return max(self.cell(*place).thresholds.supported for place in np.ndindex(len(self.rows), len(self.columns)))

    def _around(self, first: Floats, second: Floats) -> Iterator[tuple[GridPoint, Floats]]:
        rows, columns = map(_shares, self.sides(first, second), (self.rows, self.columns))
        for i, j in np.ndindex(len(rows), len(columns)):
            if (share := rows[i] * columns[j]).any():
                yield self.cell(i, j), share

    def to_dict(self) -> dict[str, Any]:
        cells = [[asdict(self.cell(i, j)) for j in range(len(self.columns))] for i in range(len(self.rows))]
        return {"rows": self.rows, "columns": self.columns, "cells": cells, "symmetric": self.symmetric}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "DurationTable":
        def cell(i: int, j: int) -> GridPoint:
            found = stored["cells"][i][j]
            return GridPoint(Calibration(**found["calibration"]), Thresholds(**found["thresholds"]), found["spread"])

        return cls(stored["rows"], stored["columns"], cell, stored["symmetric"])


def _shares(seconds: Floats, points: list[float]) -> list[Floats]:
    return [np.interp(np.log(np.maximum(seconds, 1e-3)), np.log(points), row) for row in np.eye(len(points))]
