"""Is a recording like those of the calibration, and do two recordings differ from those in the same way?

Whatever two recordings share, and most others lack, makes their voices seem alike: a noise, a room, a codec. So the
threshold rises with what they share, and a recording that is far outside the usual range gets no decision at all.
The constants were chosen on the conditions of docs/results.md.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, middle_of
from bagvox.features.profile import BAND, Profile
from bagvox.systems import Sensitivity

FAR = 8  # the length of a recording's deviations, in standard deviations, beyond which nothing is decided
SHORTEST = 1.0  # the least seconds of speech in a recording that the usual range is learnt from


@dataclass(frozen=True)
class Measure:
    """One way in which a recording can be unusual."""

    weight: float  # how far impostors' scores may rise, in their standard deviations, for each one of this measure
    widest: float  # a calibration on very mixed recordings cannot make that standard deviation larger than this
    low: str = ""  # what a value below the usual range means; empty if that is harmless
    high: str = ""  # what a value above the usual range means; empty if that is harmless
    is_fixed: bool = False  # its standard deviation is taken to be `widest`, since most recordings have none of it


# In the order of the columns of `_measure`.
MEASURES = (
    Measure(
        weight=0.45,
        widest=0.17,
        low="noise or echo fills the gaps in the speech",
        high="a noise gate or reducer cuts into the speech",
    ),
    Measure(
        weight=1.0,
        widest=0.35,
        low="the loudest sounds are clipped or compressed",
        high="there are clicks or sharp peaks",
    ),
    Measure(weight=1.6, widest=0.5, high="there is a steady tone, or a ringing room"),
    Measure(weight=1.35, widest=0.3, high="another sound, such as a beep, comes and goes during the speech"),
    Measure(
        weight=1.2, widest=0.15, high="some frequencies hold steady noise or nothing, as after a filter or a codec"
    ),
    Measure(
        weight=1.2,
        widest=0.16,
        low="the spectrum's detail is flattened, as by noise or a codec",
        high="the spectrum is full of holes",
    ),
    Measure(weight=3.1, widest=0.1, low="the sound is rough, as after a codec of low quality"),
    Measure(weight=3.2, widest=0.6, high="{distance}"),
    Measure(weight=2.4, widest=0.1, high="the voice is high, as when it is raised or a child's", is_fixed=True),
    Measure(weight=6.0, widest=1.0, high="there are beeps during the speech", is_fixed=True),
)
DISTANCE = 7  # the column of the distance from the system's background speakers
PITCH = 8


@dataclass(frozen=True)
class Caution:
    """How little two recordings may share before the threshold rises."""

    free: float = 1.25  # the part of an allowance that is not counted, in standard deviations of impostors' scores
    brief: float = 4.5  # seconds. Less speech has so few words that strangers can share them all, so it counts more
    reserve: float = 0  # added to every threshold, in those same deviations, for what no measure tells

    @classmethod
    def among(cls, seconds: Floats) -> Caution:
        """Return the caution for recordings known to be like the calibration's, which have these seconds of speech."""
        return cls(free=3, brief=min(cls.brief, float(np.median(seconds))))


@dataclass(frozen=True)
class Conditions:
    """What the guard needs to know about some recordings."""

    profiles: Profile  # with a row for each recording
    distance: Floats  # [recordings]: from the system's background speakers

    def __getitem__(self, rows: Bools) -> Conditions:
        return Conditions(Profile(self.profiles.sums[rows]), self.distance[rows])


@dataclass(frozen=True)
class Deviations:
    """How far some recordings are from the usual, in standard deviations of each measure."""

    # [recordings, measures], for judging a recording by itself: reduced where the kind of system is insensitive.
    individual: Floats
    # [recordings, measures], for judging what two recordings share: with no standard deviation above its measure's
    # `widest`, and enlarged for brief speech or a sensitive kind of system.
    sharable: Floats
    free: float  # `Caution.free`, reduced where the kind of system is insensitive
    reserve: Floats  # [recordings]: `Caution.reserve`, enlarged for brief speech

    def __getitem__(self, rows: Any) -> Deviations:
        return Deviations(self.individual[rows], self.sharable[rows], self.free, self.reserve[rows])

    @property
    def far(self) -> Bools:
        """Whether each recording is too unusual for any decision."""
        return np.asarray(np.linalg.norm(np.nan_to_num(self.individual), axis=-1) > FAR)

    def shared(self, other: Deviations) -> Floats:
        """Return the part of each deviation that both have. An unknown one is taken to be as bad as the other's."""
        ours = np.where(np.isnan(self.sharable), other.sharable, self.sharable)
        theirs = np.where(np.isnan(other.sharable), self.sharable, other.sharable)
        same_direction = ours * theirs > 0
        smaller = np.minimum(np.abs(ours), np.abs(theirs))
        return np.where(same_direction, np.sign(ours) * smaller, 0)

    def allowance(self, other: Deviations) -> Floats:
        """Return how far what each pair shares may have raised its score, in deviations of impostors' scores."""
        rises = self.shared(other) * [measure.weight for measure in MEASURES]
        return np.asarray(np.maximum(np.linalg.norm(rises, axis=-1) - self.free, 0))


def describe(deviations: Floats, sensitivity: Sensitivity) -> str:
    """Put into words the largest of one recording's deviations [measures], and the next if it is nearly as large."""
    sizes = np.abs(np.nan_to_num(deviations))
    causes = []
    for column in np.argsort(-sizes)[:2]:
        if sizes[column] >= 0.8 * sizes.max():
            measure = MEASURES[column]
            causes.append(measure.low if deviations[column] < 0 else measure.high)
    return ", and ".join(causes).format(distance=sensitivity.meaning)


@dataclass(frozen=True)
class Guard:
    """The usual range of each measure, which depends on the amount of speech."""

    caution: Caution
    levels: Floats  # [bands, bands]: the usual covariance of a profile's levels
    changes: Floats  # [bands, bands]: that of their changes from frame to frame
    seconds: Floats  # [2]: the least and the most speech that was seen
    centres: Floats  # [3, measures]: each measure's mean, as a quadratic in the logarithm of the seconds
    widths: Floats  # [2, measures]: its standard deviation, as a line in that logarithm

    @classmethod
    def learn(cls, conditions: Conditions, caution: Caution) -> Guard:
        """Learn the usual ranges from the recordings of a calibration."""
        conditions = conditions[conditions.profiles.seconds >= SHORTEST]
        log_seconds = np.log(conditions.profiles.seconds)
        seconds = np.exp([log_seconds.min(), log_seconds.max()])
        levels = conditions.profiles.levels.mean(axis=0)
        changes = conditions.profiles.changes.mean(axis=0)
        values = _measure(conditions, levels, changes)
        centres = np.linalg.lstsq(np.vander(log_seconds, 3), values)[0]
        # The factor turns a normal distribution's mean absolute error into its standard deviation.
        errors = np.abs(values - np.vander(log_seconds, 3) @ centres) * np.sqrt(np.pi / 2)
        widths = np.linalg.lstsq(np.vander(log_seconds, 2), errors)[0]
        return cls(caution, levels, changes, seconds, centres, widths)

    def deviations(self, conditions: Conditions, sensitivity: Sensitivity) -> Deviations:
        """Compare recordings with the usual. What an older store has not measured is NaN."""
        seconds = conditions.profiles.seconds
        log_seconds = np.log(np.clip(seconds, *self.seconds))

        gaps = _measure(conditions, self.levels, self.changes) - np.vander(log_seconds, 3) @ self.centres
        low_matters = [bool(measure.low) for measure in MEASURES]
        high_matters = [bool(measure.high) for measure in MEASURES]
        gaps *= np.where(gaps < 0, low_matters, high_matters)
        gaps[seconds == 0] = np.nan

        widest = np.array([measure.widest for measure in MEASURES])
        narrowest = np.where([measure.is_fixed for measure in MEASURES], widest, widest / 8)
        widths = np.maximum(np.vander(log_seconds, 2) @ self.widths, narrowest)  # a fitted line can reach zero
        scales = np.full(len(MEASURES), sensitivity.recording, float)
        scales[DISTANCE] = sensitivity.distance
        scales[PITCH] = sensitivity.pitch
        if sensitivity.is_rise:
            widths[:, DISTANCE] = widest[DISTANCE]
            scales[DISTANCE] = widest[DISTANCE] / MEASURES[DISTANCE].weight
        brevity = np.clip(self.caution.brief / np.maximum(seconds, 1e-3), 1, sensitivity.most_brevity)
        return Deviations(
            individual=np.minimum(scales, 1) * gaps / widths,
            sharable=brevity[:, None] * scales * gaps / np.minimum(widths, widest),
            free=min(sensitivity.recording, 1) * self.caution.free,
            reserve=brevity * self.caution.reserve,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the guard as model.json has it."""
        arrays = {name: value.tolist() for name, value in vars(self).items() if name != "caution"}
        return {"caution": asdict(self.caution), "usual": arrays}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Guard:
        """Rebuild a guard from what `to_dict` gave."""
        caution = Caution(**stored["caution"])
        arrays = {name: np.array(values) for name, values in stored["usual"].items()}
        for name in ("centres", "widths"):  # format version 2 lacks the last measures, whose usual value is 0
            arrays[name] = np.pad(arrays[name], [(0, 0), (0, len(MEASURES) - arrays[name].shape[1])])
        return cls(caution, **arrays)


def _measure(conditions: Conditions, usual_levels: Floats, usual_changes: Floats) -> Floats:
    """Return the values [recordings, measures], in the order of MEASURES."""
    profiles = conditions.profiles
    middle_variances = np.diagonal(profiles.levels, axis1=1, axis2=2)[:, 1500 // BAND : 4000 // BAND]
    levels = _log_variance_ratios(profiles.levels, usual_levels)
    changes = _log_variance_ratios(profiles.changes, usual_changes)
    median = middle_of(levels)
    return np.column_stack(
        [
            np.log(middle_variances).mean(axis=1) / 2,  # how widely the level swings from 1.5 to 4 kHz
            profiles.crest,
            profiles.tone,
            levels[:, -1] - median,  # one pattern of bands varies far more than usual
            np.log(changes.std(axis=1) + 1e-6),  # some patterns change faster than usual, and others slower
            median,  # all patterns vary more, or less
            levels.mean(axis=1) - changes.mean(axis=1),  # slow variation, against that from frame to frame
            np.log(conditions.distance + 1e-6),
            profiles.pitch,
            profiles.beep,
        ]
    )


def _log_variance_ratios(covariances: Floats, usual: Floats) -> Floats:
    """Compare covariances [recordings, bands, bands] with the usual one, by their generalised eigenvalues.

    The result [recordings, bands] is the logarithm of the variance over the usual, along each direction, ascending.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(usual))
    ratios = np.linalg.eigvalsh(whitening @ covariances @ whitening.T)
    return np.asarray(np.log(np.maximum(ratios, 1e-6)))
