"""The notes that a model gives beside its answer."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bagvox.arrays import Floats
from bagvox.errors import NAMES_SHOWN
from bagvox.extractors.pretrained import VARIABLE
from bagvox.recogniser.guard import Deviations, describe
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.rule import Verdicts
from bagvox.recogniser.support import people_needed, rounded_up
from bagvox.recogniser.voiceprint import Voiceprint
from bagvox.systems import Sensitivity

UNNAMED = ""  # in place of an enrolled speaker's name, where two files are compared

SYNTHETIC = "This model was trained on SYNTHETIC voices. Its answers say nothing about real speech."
UNCALIBRATED = "This model has no calibration, for lack of labelled trials: it gives a score and no decision."
UNGUARDED = (
    "This model is from bagvox 0.1, which could not tell when a shared room, noise or microphone makes strangers seem "
    "alike, so it gives a score and no decision. For decisions, run the recipe again and enrol in a new store. Or "
    "calibrate the model on folders of speakers: bagvox adapt {model}VOICES OUT. Your store then works, but those whom "
    "0.1 enrolled get fewer decisions until you remove them and enrol them again."
)
OTHER_NETWORK = (
    "{variable} names another network than the one that the ready model was calibrated with, so it gives a score and "
    "no decision. To calibrate it on folders of speakers: bagvox adapt VOICES OUT."
)
UNLIKE = "{what} is unlike the recordings that this model was calibrated on: {cause}."
REMEDY = (
    "Record as the calibration's speakers did, or calibrate on folders of speakers who were recorded like this: "
    "bagvox adapt {model}VOICES OUT."
)
REPEATED = "This very recording is also {where}, so the answer says nothing about a new one."
SHARED = (
    "The voices seem alike, but both recordings differ from those that this model was calibrated on in the same way, "
    "which could explain that: {cause}."
)

CLOSE_VOICES = (
    "This voice is close to many of those enrolled, as with children or one shared microphone, so the threshold is "
    "raised. More speech, in the enrolment or the test, helps."
)

FAR_BEYOND_GRID = 4  # with more than this many times the calibration's longest speech, the answer gets a note
NARROW_BAND = 0.8  # speech with less than this share of the model's bandwidth is said to be narrow


@dataclass(frozen=True)
class Explainer:
    """Writes the notes that depend on the model: what is wrong with it, or why it doubts a recording."""

    description: ModelDescription
    sensitivity: Sensitivity
    sample_rate: int  # of the model's first front end
    folder: Path | None  # as the user named it, or None for the ready model
    network_notes: list[str]

    def on_model(self) -> list[str]:
        """Return the notes that go with every answer of this model."""
        notes = [SYNTHETIC] if self.description.synthetic else []
        if self.description.predates_guard:
            notes.append(self._advice(UNGUARDED))
        elif not self.description.guard:
            notes.append(UNCALIBRATED if self.folder else OTHER_NETWORK.format(variable=VARIABLE))
        return notes + self.network_notes

    def on_voices(self) -> list[str]:
        """Return those of the notes that hold even if the calibration is not used."""
        return [SYNTHETIC, *self.network_notes] if self.description.synthetic else self.network_notes

    def on_unusual_enrolment(self, name: str, voiceprint: Voiceprint, deviations: Deviations) -> list[str]:
        """Say why an enrolment will get no decisions, and give the remedy."""
        unlike = self._unlike(f"The enrolment of {name}", voiceprint, deviations)
        return [f"{unlike} It will get no decisions.", self._advice(REMEDY)]

    def on_doubt(self, verdicts: Verdicts, trial: int, name: str, enrolled: Voiceprint, test: Voiceprint) -> list[str]:
        """Say why one of the trials gets no decision, and give the remedy."""
        first = verdicts.first.deviations[trial]
        second = verdicts.second.deviations[trial]
        doubts = []
        if first.far:
            title = "The first file" if name == UNNAMED else f"The enrolment of {name}"
            doubts.append(self._unlike(title, enrolled, first))
        if second.far:
            title = "The second file" if name == UNNAMED else "The recording"
            doubts.append(self._unlike(title, test, second))
        if not doubts and not enrolled.profile:
            return [
                f"The voices seem alike, but {name} was enrolled with bagvox 0.1, which did not keep how the speech "
                "was recorded. So a room, noise or microphone that both share cannot be ruled out.",
                f"For a decision, remove {name} and enrol them again.",
            ]
        if not doubts:
            cause = self._cause(first.shared(second), max(enrolled.bandwidth, test.bandwidth))
            doubts.append(SHARED.format(cause=cause))
        return [*doubts, self._advice(REMEDY)]

    def _unlike(self, title: str, voiceprint: Voiceprint, deviations: Deviations) -> str:
        return UNLIKE.format(what=title, cause=self._cause(deviations.individual, voiceprint.bandwidth))

    def _cause(self, deviations: Floats, bandwidth: int) -> str:
        """Put deviations [measures] into words. A bandwidth of 0 is unknown."""
        words = describe(deviations, self.sensitivity)
        if 0 < bandwidth < NARROW_BAND * self.sample_rate / 2:
            return f"the speech reaches only {bandwidth} Hz, and {words}"
        return words

    def _advice(self, text: str) -> str:
        """Fill in the option that names this model in a command."""
        option = f"--model {shlex.quote(str(self.folder))} " if self.folder else ""
        return text.format(model=option)


def on_repetition(name: str, enrolled: Voiceprint, test: Voiceprint) -> list[str]:
    """Return a note if the tested recording is among those that were enrolled under this name."""
    if not enrolled.recordings & test.recordings:
        return []
    where = "the other file" if name == UNNAMED else f"in the enrolment of {name}"
    return [REPEATED.format(where=where)]


def on_several_names(accepted: Sequence[str]) -> list[str]:
    """Return a note if a test is accepted as more than one of those enrolled."""
    if len(accepted) < 2:
        return []
    return [
        f"More than one name passes: {_listed(accepted)}. They may be one person who was enrolled twice, or voices "
        "that the model cannot tell apart."
    ]


def on_known_voice(name: str, others: Sequence[str]) -> list[str]:
    """Return a note if a voice that has just been enrolled is accepted under other names."""
    if not others:
        return []
    return [
        f"{name} sounds like {_listed(others)}, already enrolled. If that is one person, remove one of the names: "
        "identify may give either."
    ]


def on_known_recording(file: str, others: Sequence[str]) -> list[str]:
    """Return a note if a recording that has just been enrolled is in the store under other names."""
    return [f"{file} is also enrolled as {_listed(others)}."] if others else []


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def on_close_voices(verdicts: Verdicts) -> list[str]:
    """Return a note if nobody is accepted only because the store has raised the threshold."""
    best = verdicts.margins.argmax()
    return [CLOSE_VOICES] if -verdicts.rises[best] < verdicts.margins[best] <= 0 else []


def on_risk(rate: float, risk: float, count: int, talkers: int, vouched: bool) -> list[str]:
    """Return a note if the `risk` that can be stated against `count` speakers is not the `rate` that was wanted.

    The recording has so many `talkers`. `vouched` tells whether the model accepts at that larger risk.
    """
    if risk == rate:
        return []
    against = f" against {count} speakers" if count > 1 else ""
    if talkers > 1:
        against += f" for {talkers} talkers"
    note = (
        f"The calibration has too few people to vouch for {rate:g}% false accepts{against}; that takes "
        f"{people_needed(rate / count / talkers)}. With these, only {rounded_up(risk)} is supported."
    )
    if not vouched:
        note += " Nothing is accepted unless that rate is asked for."
    return [note]


def on_duration(verdicts: Verdicts) -> list[str]:
    """Return a note if any of the trials has far more speech than the calibration had."""
    table = verdicts.table
    row_seconds, column_seconds = table.sides(verdicts.first.seconds, verdicts.second.seconds)
    last_row = table.rows[-1]
    last_column = table.columns[-1]
    if row_seconds.max() <= FAR_BEYOND_GRID * last_row and column_seconds.max() <= FAR_BEYOND_GRID * last_column:
        return []
    return [
        f"This is far more speech than the calibration had ({last_row:.0f} s against {last_column:.0f} s), "
        "so the ratio and the risk are extrapolated."
    ]
