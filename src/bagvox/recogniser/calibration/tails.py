"""Thresholds for rarer false accepts than a calibration's own people can show. Rates are in percent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bagvox.arrays import Floats
from bagvox.evaluation.thresholds import Thresholds
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.model_description import ModelDescription

SURE_RATE = 5.0  # even a few people show this threshold well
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

    Nearly all false accepts are in those trials. To vouch for as low a rate as before, the tail is carried on.
    """
    if share == 1:
        return point
    measured = point.thresholds
    bounds = np.minimum(np.array(measured.bounds) / share, 100)
    thresholds = Thresholds(measured.scores, bounds.tolist(), min(measured.supported / share, 100))
    rates = _rates_below(thresholds.supported, measured.supported)
    scores = _normal_tail(thresholds, thresholds.supported, point.spread, rates)
    return replace(point, thresholds=_continued(thresholds, rates, scores))


def with_earlier(point: GridPoint, seconds: tuple[float, float], earlier: Earlier) -> GridPoint:
    """Add the rates that only the earlier calibration can vouch for.

    Their thresholds are the earlier ones, or higher if the new people's scores point higher.
    """
    rates = _rates_below(point.thresholds.supported, earlier.table.always_supported)
    if not len(rates):
        return point
    own_tail = _normal_tail(point.thresholds, max(SURE_RATE, point.thresholds.supported), point.spread, rates)
    scores = np.maximum(earlier.thresholds(seconds, rates), own_tail)
    return replace(point, thresholds=_continued(point.thresholds, rates, scores))


def _rates_below(highest: float, lowest: float) -> Floats:
    """Return falling rates, from just below the one down to the other. Whole powers of ten are among them."""
    if lowest >= highest:
        return np.zeros(0)
    steps = np.arange(2 * RATES_PER_DECADE, np.floor(RATES_PER_DECADE * np.log10(lowest)), -1)
    rates = 10 ** (steps / RATES_PER_DECADE)
    return np.append(rates[(rates < highest) & (rates > lowest)], lowest)


def _normal_tail(thresholds: Thresholds, known_rate: float, spread: float, rates: Floats) -> Floats:
    """Go on from one threshold as if strangers' scores were normally distributed."""
    known_rate = min(known_rate, 50)
    return np.asarray(thresholds.at(known_rate) + spread * (ndtri(known_rate / 100) - ndtri(rates / 100)))


def _continued(thresholds: Thresholds, rates: Floats, scores: Floats) -> Thresholds:
    """Put stricter thresholds after those for the supported rates."""
    if not len(rates):
        return thresholds
    kept = thresholds.place(thresholds.supported) + 1
    all_scores = np.maximum.accumulate([*thresholds.scores[:kept], *scores])
    all_bounds = [*thresholds.bounds[: kept - 1], thresholds.supported, *rates.tolist()]
    return Thresholds(all_scores.tolist(), all_bounds, all_bounds[-1])
