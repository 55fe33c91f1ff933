"""Thresholds for rarer false accepts than a calibration's own people can show. Rates are in percent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bagvox.arrays import Floats
from bagvox.evaluation.thresholds import Thresholds
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.model_description import ModelDescription

TAIL_FACTOR = 1.1  # strangers' highest scores lie this much further out than a normal distribution's
CAUTIOUS_RATE = 1.0  # down to this, an earlier reserve is kept whole. Lower rates are for stores, which need none
RATES_PER_DECADE = 12


@dataclass(frozen=True)
class Earlier:
    """The calibration that a model had before a new one."""

    table: DurationTable
    reserve: float  # its `Caution.reserve`

    @classmethod
    def of(cls, model: ModelDescription) -> Earlier | None:
        if not model.table or not model.guard:
            return None
        return cls(DurationTable.from_dict(model.table), model.guard["caution"]["reserve"])

    def thresholds(self, seconds: tuple[float, float], rates: Floats) -> Floats:
        """Return its threshold for each rate, given the seconds of enrolled and of tested speech."""
        first, second = np.array(seconds)[:, None]
        reserve = self.reserve * self.table.spreads(first, second)
        plain = [self.table.thresholds(first, second, rate) for rate in rates]
        cautious = [self.table.thresholds(first, second, max(rate, CAUTIOUS_RATE)) + reserve for rate in rates]
        return np.asarray(np.maximum(plain, cautious)).ravel()


def for_same_sex(point: GridPoint, share: float) -> GridPoint:
    """Make the rates hold for strangers of the speaker's sex, if only this `share` of the nontarget trials were such.

    Nearly all false accepts are in those trials. The strictest threshold, above every such trial, keeps its rate.
    """
    measured = point.thresholds
    bounds = np.minimum(np.array(measured.bounds) / share, 100)
    bounds[-1] = measured.bounds[-1]
    return replace(point, thresholds=replace(measured, bounds=bounds.tolist()))


def with_earlier(point: GridPoint, share: float, seconds: tuple[float, float], earlier: Earlier) -> GridPoint:
    """Add the rates that only the earlier calibration can vouch for. `share` is as for `for_same_sex`.

    Their thresholds are the earlier ones, or higher if the new people's scores point higher.
    """
    rates = _rates_below(point.thresholds.supported, earlier.table.always_supported)
    if not len(rates):
        return point
    median = point.thresholds.scores[0]
    normal_tail = median - TAIL_FACTOR * point.spread * ndtri(share * rates / 100)
    scores = np.maximum(earlier.thresholds(seconds, rates), normal_tail)
    return replace(point, thresholds=_continued(point.thresholds, rates, scores))


def _rates_below(highest: float, lowest: float) -> Floats:
    """Return falling rates, from just below the one down to the other. Whole powers of ten are among them."""
    if lowest >= highest:
        return np.zeros(0)
    steps = np.arange(2 * RATES_PER_DECADE, np.floor(RATES_PER_DECADE * np.log10(lowest)), -1)
    rates = 10 ** (steps / RATES_PER_DECADE)
    return np.append(rates[(rates < highest) & (rates > lowest)], lowest)


def _continued(thresholds: Thresholds, rates: Floats, scores: Floats) -> Thresholds:
    """Put stricter thresholds after those for the supported rates."""
    kept = thresholds.place(thresholds.supported) + 1
    all_scores = np.maximum.accumulate([*thresholds.scores[:kept], *scores])
    all_bounds = [*thresholds.bounds[: kept - 1], thresholds.supported, *rates.tolist()]
    return Thresholds(all_scores.tolist(), all_bounds, all_bounds[-1])
