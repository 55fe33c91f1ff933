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
MAX_BRIEF_FACTOR = 3  # the most that brevity multiplies a deviation by
SHORTEST = 1.0  # seconds of speech in a recording that the usual range is learnt from


@dataclass(frozen=True)
class Measure:
    weight: float  # how far impostors' scores may rise, in their standard deviations, for each one of this measure
    widest: float  # a calibration on very mixed recordings cannot make that standard deviation larger than this
    low: str  # what a value below the usual range means; empty if that is harmless
    high: str = ""


MEASURES = (
    Measure(0.45, 0.17, "noise or echo fills the gaps in the speech", "a noise gate or reducer cuts into the speech"),
    Measure(1.0, 0.35, "the loudest sounds are clipped or compressed", "there are clicks or sharp peaks"),
    Measure(1.6, 0.5, "", "there is a steady tone, or a ringing room"),
    Measure(1.35, 0.3, "", "another sound, such as a beep, comes and goes during the speech"),
    Measure(1.2, 0.15, "", "some frequencies hold steady noise or nothing, as after a filter or a codec"),
    Measure(1.2, 0.16, "the spectrum's detail is flattened, as by noise or a codec", "the spectrum is full of holes"),
    Measure(3.1, 0.1, "the sound is rough, as after a codec of low quality"),
    Measure(3.2, 0.6, "", "{distance}"),
)


@dataclass(frozen=True)
class Caution:
    """How little two recordings may share before the threshold rises."""

    free: float = 1.25  # the part of an allowance that is not counted, in standard deviations of impostors' scores
    brief: float = 4.5  # seconds. Less speech has so few words that strangers can share them all, so it counts more
    reserve: float = 0  # added to every threshold, in those same deviations, for what no measure tells

    @classmethod
    def among(cls, seconds: Floats) -> "Caution":
        """For recordings that are known to be like the calibration's own, which have these seconds of speech."""
        return cls(3, min(cls.brief, float(np.median(seconds))))


@dataclass(frozen=True)
class Traits:
    """What the guard needs of each of some recordings."""

    profiles: Profile  # with a row for each
    distance: Floats

    def __getitem__(self, rows: Bools) -> "Traits":
        return Traits(Profile(self.profiles.sums[rows]), self.distance[rows])


@dataclass(frozen=True)
class Deviations:
    """How far some recordings are from the usual: [recordings, measures], in standard deviations."""

    own: Floats  # reduced where the kind of system is insensitive
    sharable: Floats  # the same, within each measure's `widest`, and enlarged for brief speech or a sensitive kind
    free: float
    reserve: Floats  # for each recording, enlarged for brief speech

    def __getitem__(self, rows: Any) -> "Deviations":
        return Deviations(self.own[rows], self.sharable[rows], self.free, self.reserve[rows])

    @property
    def far(self) -> Bools:
        return np.asarray(np.linalg.norm(np.nan_to_num(self.own), axis=-1) > FAR)

    def shared(self, other: "Deviations") -> Floats:
        """The part of each deviation that both have. One that is unknown is taken to be as bad as the other's."""
        ours = np.where(np.isnan(self.sharable), other.sharable, self.sharable)
        theirs = np.where(np.isnan(other.sharable), self.sharable, other.sharable)
        return np.where(ours * theirs > 0, np.sign(ours) * np.minimum(np.abs(ours), np.abs(theirs)), 0)

    def allowance(self, other: "Deviations") -> Floats:
        """How far what they share may have raised their score, in standard deviations of impostors' scores."""
        rises = self.shared(other) * [each.weight for each in MEASURES]
        return np.asarray(np.maximum(np.linalg.norm(rises, axis=-1) - self.free, 0))


def describe(deviations: Floats, sensitivity: Sensitivity) -> str:
    """The largest of one recording's deviations, and the next if it is nearly as large, in words."""
    sizes = np.abs(np.nan_to_num(deviations))
    largest = [n for n in np.argsort(-sizes)[:2] if sizes[n] >= 0.8 * sizes.max()]
    words = ", and ".join(MEASURES[n].low if deviations[n] < 0 else MEASURES[n].high for n in largest)
    return words.format(distance=sensitivity.meaning)


@dataclass(frozen=True)
class Guard:
    """The usual range of each measure, which depends on the amount of speech."""

    caution: Caution
    levels: Floats  # the usual covariances of a profile
    changes: Floats
    seconds: Floats  # the least and the most speech that was seen
    centres: Floats  # [3, measures]: polynomials in the logarithm of the seconds
    widths: Floats  # [2, measures]

    @classmethod
    def learn(cls, traits: Traits, caution: Caution) -> "Guard":
        traits = traits[traits.profiles.seconds >= SHORTEST]
        profiles, logs = traits.profiles, np.log(traits.profiles.seconds)
        usual = profiles.levels.mean(axis=0), profiles.changes.mean(axis=0), np.exp([logs.min(), logs.max()])
        values = cls(caution, *usual, np.empty(0), np.empty(0))._measure(traits)
        centres = np.linalg.lstsq(np.vander(logs, 3), values)[0]
        errors = np.abs(values - np.vander(logs, 3) @ centres) * np.sqrt(np.pi / 2)
        return cls(caution, *usual, centres, np.linalg.lstsq(np.vander(logs, 2), errors)[0])

    def deviations(self, traits: Traits, sensitivity: Sensitivity) -> Deviations:
        """They are NaN for a recording with an empty profile, as in a store of version 1."""
        seconds = np.clip(traits.profiles.seconds, *self.seconds)
        gaps = self._measure(traits) - np.vander(np.log(seconds), 3) @ self.centres
        gaps *= np.where(gaps < 0, [bool(each.low) for each in MEASURES], [bool(each.high) for each in MEASURES])
        gaps[traits.profiles.seconds == 0] = np.nan
        widest = np.array([each.widest for each in MEASURES])
        widths = np.maximum(np.vander(np.log(seconds), 2) @ self.widths, widest / 8)  # a fitted line can reach zero
        brevity = np.clip(self.caution.brief / np.maximum(traits.profiles.seconds, 1e-3), 1, MAX_BRIEF_FACTOR)
        scales = np.array([sensitivity.recording] * (len(MEASURES) - 1) + [sensitivity.distance])
        sharable = brevity[:, None] * scales * gaps / np.minimum(widths, widest)
        free = min(sensitivity.recording, 1) * self.caution.free
        return Deviations(np.minimum(scales, 1) * gaps / widths, sharable, free, brevity * self.caution.reserve)

    def _measure(self, traits: Traits) -> Floats:
        """[recordings, measures], in the order of MEASURES."""
        profiles = traits.profiles
        middle = np.diagonal(profiles.levels, axis1=1, axis2=2)[:, 1500 // BAND : 4000 // BAND]
        levels, changes = _log_ratios(profiles.levels, self.levels), _log_ratios(profiles.changes, self.changes)
        median = middle_of(levels)
        return np.column_stack(
            [
                np.log(middle).mean(axis=1) / 2,  # how widely the level swings from 1.5 to 4 kHz
                profiles.crest,
                profiles.tone,
                levels[:, -1] - median,  # one pattern of bands varies far more than usual
                np.log(changes.std(axis=1) + 1e-6),  # some patterns change faster than usual, and others slower
                median,  # all patterns vary more, or less
                levels.mean(axis=1) - changes.mean(axis=1),  # slow variation, against that from frame to frame
                np.log(traits.distance + 1e-6),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: value.tolist() for name, value in vars(self).items() if name != "caution"}
        return {"caution": asdict(self.caution), "usual": arrays}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Guard":
        return cls(Caution(**stored["caution"]), **{name: np.array(each) for name, each in stored["usual"].items()})


def _log_ratios(covariances: Floats, usual: Floats) -> Floats:
    """The logarithms of each one's variance over the usual, along the directions where those differ least to most."""
    whitening = np.linalg.inv(np.linalg.cholesky(usual))
    return np.asarray(np.log(np.maximum(np.linalg.eigvalsh(whitening @ covariances @ whitening.T), 1e-6)))
