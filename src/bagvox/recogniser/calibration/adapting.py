"""Calibrating a model on the user's own folders of speakers. Its voiceprints and scores stay as they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Bools
from bagvox.errors import BagvoxError
from bagvox.evaluation.intervals import MIN_PEOPLE
from bagvox.features.frames import Piece
from bagvox.recogniser.calibration.calibrating import CalibrationOptions, LabelledSpeech, calibrate
from bagvox.recogniser.calibration.cuts import NO_TRIAL, Cut, Design, Owners, Sides, Stretch, stretches_of
from bagvox.recogniser.calibration.measuring import Measurements, PieceSource, profile_cuts, score_cuts
from bagvox.recogniser.calibration.voices import Halves, VoiceReader
from bagvox.recogniser.hearing import Analysis
from bagvox.recogniser.model import Model, PathLike
from bagvox.recogniser.model_files import copy_members
from bagvox.recogniser.support import MAX_DEFAULT_RATE, abilities, people_needed, require_percent
from bagvox.threads import side_by_side


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` made. Rates are in percent."""

    model: Model
    people: int
    people_needed: int  # to vouch for the model's false-accept rate
    supported: float  # the lowest rate that the new model can vouch for
    held_out: dict[str, dict[str, Any]]  # false accepts and misses by duration, as in results.json
    notes: list[str]


def adapt(model: Model, voices: PathLike, out: PathLike, false_accept: float | None = None) -> Adaptation:
    """Write a copy of the model to the new folder `out`, calibrated on a folder of audio for each speaker."""
    root = Path(voices)
    target = Path(out)
    rate = model.false_accept if false_accept is None else false_accept
    require_percent(rate)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BagvoxError(f"{target} is there already, and nothing is overwritten; name a new folder")

    reader = VoiceReader(model, root)
    people = reader.read()
    description = replace(model.description, false_accept=rate, adapted={"people": len(people)})
    if len(people) >= MIN_PEOPLE:
        description = calibrate(description, _HeardSpeech(model, people), CalibrationOptions(familiar=True))
    if len(people) < MIN_PEOPLE or description.supported is None:
        needs = (
            f"{root} has {len(people)} speakers with enough speech. A calibration takes {MIN_PEOPLE}, accepting anyone "
            f"takes {people_needed(MAX_DEFAULT_RATE)}, and {rate:g}% false accepts takes {people_needed(rate)}: "
            "a folder for each, with two or more recordings of a few seconds"
        )
        raise BagvoxError("\n  ".join([needs, *reader.notes]))

    copy_members(model.directory, target, description, model.network_file)
    description.write(target)
    return Adaptation(
        model=Model(target),
        people=len(people),
        people_needed=people_needed(rate),
        supported=description.supported,
        held_out=description.held_out,
        notes=reader.notes + abilities(description.supported, rate),
    )


class _HeardSpeech(LabelledSpeech):
    """Speech that is all in memory. Each half of each person's speech is tried once against every other half."""

    def __init__(self, model: Model, people: list[Halves]) -> None:
        self.system = model.system
        self.sensitivity = model.scorers[0].sensitivity
        self.frame_seconds = model.frontends[0].frame_seconds
        self._model = model
        self._analyses: dict[str, Analysis] = {}  # by a name that is made up for each file

        halves = [half for person in people for half in person]
        utterances = []
        for number, half in enumerate(halves):
            names = [f"{number}-{place}" for place in range(len(half))]
            self._analyses.update(zip(names, half, strict=True))
            utterances.append(names)
        person_of_half = np.arange(len(halves)) // 2
        same_person = person_of_half[:, None] == person_of_half
        labels = np.where(np.tri(len(halves), dtype=bool), NO_TRIAL, same_person)
        owners = Owners(utterances, person_of_half)
        self.design = Design(owners, owners, labels, "Several files against one")

    def voiced(self) -> Sides[Mapping[str, Bools]]:
        voiced = {name: analysis.frames[0].voiced for name, analysis in self._analyses.items()}
        return Sides(voiced, voiced)

    def make_pieces(self, cuts: Sides[list[Cut]]) -> list[Sides[PieceSource]]:
        stretches = stretches_of(cuts.enroll + cuts.test)  # the two sides are cut from the same files
        sources: list[Sides[PieceSource]] = []
        for part in range(len(self._model.frontends)):
            pieces = dict(zip(stretches, side_by_side(partial(self._piece, part), stretches), strict=True))
            sources.append(Sides(pieces.__getitem__, pieces.__getitem__))
        return sources

    def measure(self, cuts: Sides[list[Cut]], pieces: list[Sides[PieceSource]]) -> Measurements:
        parts = []
        for scorer, sources in zip(self._model.scorers, pieces, strict=True):
            parts.append(score_cuts(scorer, self.design, cuts, sources))
        spectrograms = {name: analysis.spectrogram for name, analysis in self._analyses.items()}
        profiles = Sides(
            enroll=profile_cuts(cuts.enroll, spectrograms, self.frame_seconds),
            test=profile_cuts(cuts.test, spectrograms, self.frame_seconds),
        )
        return Measurements(parts, profiles)

    def _piece(self, part: int, stretch: Stretch) -> Piece:
        frames = self._analyses[stretch.utterance].frames[part]
        return self._model.frontends[part].piece(frames.stretch(stretch.start, stretch.end))
