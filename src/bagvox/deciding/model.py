"""An exported model: from audio files to voiceprints, and from two voiceprints to a decision."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.deciding.durations import DurationTable
from bagvox.errors import BagvoxError
from bagvox.features.bandwidth import real_rate
from bagvox.features.frontend import Extraction, FrontEnd
from bagvox.io.audio import read_audio
from bagvox.io.sources import MIX, Source
from bagvox.io.spaces import read_space
from bagvox.io.stored import read_description
from bagvox.models.supervector import Space, Voices, collect

PathLike = str | os.PathLike[str]

KIND = "recogniser"
EARLIER_MODELS = "earlier_models"  # beside a run's model
MIN_SPEECH_SECONDS = 1.0
# Unless the user names a rate, nothing is accepted at more risk than these, in percent: of one comparison, and of all.
MAX_DEFAULT_RATE, MAX_DEFAULT_RISK = 10, 50
SYNTHETIC = "This model was trained on SYNTHETIC voices. Its answers say nothing about real speech."
UNCALIBRATED = "This model has no calibration, for lack of labelled trials: it gives a score and no decision."


@dataclass(frozen=True)
class Voiceprint:
    """All that a model keeps of some speech. Voiceprints of one speaker add up."""

    statistics: Sequence[Floats]  # for each member of the ensemble
    seconds: float  # of speech
    recordings: frozenset[str]  # digests of the samples

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        statistics = [ours + theirs for ours, theirs in zip(self.statistics, other.statistics, strict=True)]
        return Voiceprint(statistics, self.seconds + other.seconds, self.recordings | other.recordings)


@dataclass(frozen=True)
class Decision:
    score: float  # as in the recipe's score files
    spread: float  # the standard deviation of the ensemble's scores
    seconds: tuple[float, float]  # of speech: enrolled, and tested
    llr: float | None = None  # the natural-log likelihood ratio; None from a model without a calibration
    llr_range: tuple[float, float] | None = None  # from the lowest member's score to the highest's
    accept: bool | None = None  # None where no decision can be vouched for
    threshold: float | None = None  # on the score
    false_accept: float | None = None  # the upper 95% bound on the risk, in percent
    notes: list[str] = field(default_factory=list)


class Model:
    """The folder that the recipe leaves as `<exp>/model`."""

    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory)
        self._description = read_description(self.directory, KIND)
        try:
            self.id: str = self._description["space_id"]  # models with the same id make the same voiceprints
            self.synthetic: bool = self._description["synthetic"]
            self._table = self._description["table"] and DurationTable.from_dict(self._description["table"])
            self._frontends = [FrontEnd.from_dict(each) for each in self._description["frontends"]]
        except (KeyError, TypeError, ValueError) as error:
            raise BagvoxError(f"{self.directory}: its model.json is damaged ({error!r}); export it again") from None

    def voiceprint(self, audio: PathLike, channel: int = MIX) -> Voiceprint:
        """Of one file. Its channels are mixed, unless one is chosen, counting from 1."""
        sound = read_audio(Source(os.fspath(audio), channel))
        frontends = self._frontends
        extractions = [Extraction(each.mfcc, each.vad) for each in frontends if each.mfcc and each.vad]
        needed = max(extraction.mfcc.rate for extraction in extractions)
        if (rate := real_rate(sound.samples, sound.rate)) < needed:
            raise BagvoxError(
                f"{audio} has speech up to {rate // 2} Hz, and this model needs {needed // 2} Hz; "
                "use a model that was trained on audio like it"
            )
        frames = [
            each.processing(*extract(sound.samples, sound.rate))
            for each, extract in zip(frontends, extractions, strict=True)
        ]
        statistics = [collect(space.ubm, each) for space, each in zip(self._spaces, frames, strict=True)]
        recording = hashlib.sha256(sound.samples.data).hexdigest()
        return Voiceprint(statistics, len(frames[0]) * frontends[0].frame_seconds, frozenset([recording]))

    def compare(
        self, first: PathLike, second: PathLike, false_accept: float | None = None, channel: int = MIX
    ) -> Decision:
        """Are two files of one speaker? `false_accept` is in percent, and by default the model's own."""
        one, other = (enough(self.voiceprint(audio, channel), audio) for audio in (first, second))
        return self.decide({"": one}, other, false_accept)[""]

    def decide(
        self, enrolled: Mapping[str, Voiceprint], test: Voiceprint, false_accept: float | None = None
    ) -> dict[str, Decision]:
        """Try a test against each voiceprint. The risk is that of falsely accepting any of them."""
        if false_accept is not None and not 0 < false_accept < 100:
            raise BagvoxError("the false-accept rate is in percent, and must be between 0 and 100")
        members = np.empty((len(enrolled), len(self._spaces)), np.float32)
        for index, space in enumerate(self._spaces):
            voices: Voices = space.embed([each.statistics[index] for each in (*enrolled.values(), test)])
            members[:, index] = voices[:-1].compare(voices[-1:], space.scoring.norm)[:, 0]
        notes = [SYNTHETIC] * self.synthetic + [UNCALIBRATED] * (not self._table)
        decisions = [
            Decision(float(row.mean()), float(row.std()), (round(each.seconds, 2), round(test.seconds, 2)), notes=notes)
            for row, each in zip(members.astype(np.float64), enrolled.values(), strict=True)
        ]
        if self._table:
            decisions = self._judge(self._table, decisions, members, false_accept)
        return dict(zip(enrolled, decisions, strict=True))

    def _judge(
        self, table: DurationTable, scored: list[Decision], members: Floats, asked: float | None
    ) -> list[Decision]:
        scores, (first, second) = (
            np.array([each.score for each in scored]),
            np.array([each.seconds for each in scored]).T,
        )
        rate, count, notes = self._description["false_accept"] if asked is None else asked, len(scored), []
        # Each of the comparisons gets an equal share of the risk.
        thresholds, supported = table.thresholds(first, second, rate / count), table.supported(first, second)
        risk = min(max(rate, count * supported), 100)
        vouched = risk == rate or (asked is None and supported <= MAX_DEFAULT_RATE and risk < MAX_DEFAULT_RISK)
        if risk > rate:
            against = f" against {count} speakers" * (count > 1)
            notes.append(
                f"The calibration has too few people to vouch for {rate:g}% false accepts{against}. The threshold "
                f"aims at that, but only {math.ceil(risk * 10) / 10:g}% is supported."
                + " Nothing is accepted unless that rate is asked for."
                * (not vouched)
            )
        if max(*first, *second) > 4 * table.longer[-1] or np.minimum(first, second).max() > 4 * table.shorter[-1]:
            notes.append(
                f"This is far more speech than the calibration had ({table.longer[-1]:.0f} s against "
                f"{table.shorter[-1]:.0f} s), so the ratio and the risk are extrapolated."
            )
        ratios, lows, highs = (table.ratios(each, first, second) for each in (scores, members.min(1), members.max(1)))
        return [
            replace(
                each,
                llr=float(ratios[n]),
                llr_range=(float(lows[n]), float(highs[n])),
                accept=(vouched or None) if scores[n] > thresholds[n] else False,
                threshold=float(thresholds[n]),
                false_accept=risk,
                notes=each.notes + notes,
            )
            for n, each in enumerate(scored)
        ]

    @cached_property
    def _spaces(self) -> list[Space]:
        return [read_space(self.directory, self._description, n) for n in range(len(self._frontends))]


def enough(voiceprint: Voiceprint, name: object) -> Voiceprint:
    """Refuse too little speech."""
    if voiceprint.seconds < MIN_SPEECH_SECONDS:
        raise BagvoxError(
            f"{name} has {voiceprint.seconds:.2f} s of speech; at least {MIN_SPEECH_SECONDS:g} s is needed"
        )
    return voiceprint
