"""Calibrations and thresholds for a grid of durations, and what they give between its points."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.evaluation.calibration import Calibration
from bagvox.evaluation.thresholds import Thresholds

EDGE_RATE = 1.0  # percent: the threshold whose growth is carried on beyond the grid


@dataclass(frozen=True)
class GridPoint:
    """What was learnt from the trials with one pair of durations."""

    calibration: Calibration
    thresholds: Thresholds
    spread: float  # the standard deviation of impostors' scores


@dataclass(frozen=True)
class DurationTable:
    """A grid on which `cell(i, j)` was learnt from `rows[i]` seconds of enrolled speech against `columns[j]` tested.

    Where scores are symmetric, the rows are for the longer side, whichever was enrolled. Ratios and thresholds are
    interpolated on the logarithms of the durations. The methods take and return arrays [trials], and `first` and
    `second` are the seconds of enrolled and of tested speech.
    """

    rows: list[float]
    columns: list[float]
    cell: Callable[[int, int], GridPoint]
    symmetric: bool = True

    def sides(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Return the seconds that go with the rows, and those that go with the columns."""
        if self.symmetric:
            return np.maximum(first, second), np.minimum(first, second)
        return first, second

    def ratios(self, scores: Floats, first: Floats, second: Floats) -> Floats:
        """Turn scores into log-likelihood ratios."""
        shifted = (scores - self._rise_beyond_grid(first, second))[:, None]
        return self._interpolate(first, second, lambda point: point.calibration(shifted))

    def thresholds(self, first: Floats, second: Floats, rate: float) -> Floats:
        """Return the thresholds on the scores for a false-accept rate, in percent."""
        return np.asarray(self._thresholds_on_grid(first, second, rate) + self._rise_beyond_grid(first, second))

    def spreads(self, first: Floats, second: Floats) -> Floats:
        """Return the standard deviations of impostors' scores."""
        return self._interpolate(first, second, lambda point: point.spread)

    def supported(self, first: Floats, second: Floats) -> float:
        """Return the lowest false-accept rate that can be vouched for in all these trials."""
        return max(point.thresholds.supported for point, _ in self._neighbours(first, second))

    @property
    def always_supported(self) -> float:
        """The lowest false-accept rate that can be vouched for whatever the durations."""
        places = np.ndindex(len(self.rows), len(self.columns))
        return max(self.cell(row, column).thresholds.supported for row, column in places)

    def to_dict(self) -> dict[str, Any]:
        """Return the table as model.json has it."""
        cells = []
        for row in range(len(self.rows)):
            cells.append([asdict(self.cell(row, column)) for column in range(len(self.columns))])
        return {"rows": self.rows, "columns": self.columns, "cells": cells, "symmetric": self.symmetric}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> DurationTable:
        """Rebuild a table from what `to_dict` gave. A grid point is built only when it is needed."""

        def cell(row: int, column: int) -> GridPoint:
            point = stored["cells"][row][column]
            thresholds = Thresholds(*(point["thresholds"][field.name] for field in fields(Thresholds)))
            return GridPoint(Calibration(**point["calibration"]), thresholds, point["spread"])

        return cls(stored["rows"], stored["columns"], cell, stored["symmetric"])

    def _thresholds_on_grid(self, first: Floats, second: Floats, rate: float) -> Floats:
        return self._interpolate(first, second, lambda point: point.thresholds.at(rate))

    def _rise_beyond_grid(self, first: Floats, second: Floats) -> Floats:
        """Impostors' scores grow with more speech. Beyond the grid, they are taken to go on growing as at its edge."""
        sides = self.sides(first, second)
        clipped = [np.minimum(sides[0], self.rows[-1]), np.minimum(sides[1], self.columns[-1])]
        rise = np.zeros(len(first))
        for axis in (0, 1):
            if not (sides[axis] > clipped[axis]).any():
                continue
            halved = list(clipped)
            halved[axis] = clipped[axis] / 2
            at_edge = self._thresholds_on_grid(clipped[0], clipped[1], EDGE_RATE)
            at_half = self._thresholds_on_grid(halved[0], halved[1], EDGE_RATE)
            doublings = np.log2(sides[axis] / clipped[axis])
            rise += np.maximum(at_edge - at_half, 0) * doublings
        return rise

    def _interpolate(self, first: Floats, second: Floats, value_at: Callable[[GridPoint], Floats | float]) -> Floats:
        return np.asarray(sum(weights * value_at(point) for point, weights in self._neighbours(first, second)))

    def _neighbours(self, first: Floats, second: Floats) -> Iterator[tuple[GridPoint, Floats]]:
        """Yield each grid point that counts in any of the trials, with its weights [trials]."""
        row_seconds, column_seconds = self.sides(first, second)
        row_weights = _interpolation_weights(row_seconds, self.rows)
        column_weights = _interpolation_weights(column_seconds, self.columns)
        for row, column in np.ndindex(len(self.rows), len(self.columns)):
            weights = row_weights[row] * column_weights[column]
            if weights.any():
                yield self.cell(row, column), weights


def _interpolation_weights(seconds: Floats, points: list[float]) -> list[Floats]:
    """Return, for each point on one axis of the grid, its weights [trials]. A trial's weights sum to 1."""
    log_seconds = np.log(np.maximum(seconds, 1e-3))
    return [np.interp(log_seconds, np.log(points), indicator) for indicator in np.eye(len(points))]
