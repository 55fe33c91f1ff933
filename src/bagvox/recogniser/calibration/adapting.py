"""Calibrating a model on the user's own folders of speakers. Its voiceprints and scores stay as they are."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, Ints
from bagvox.audio.folders import Recording, folder_recordings
from bagvox.audio.reading import read_audio
from bagvox.audio.sources import Source
from bagvox.descriptions import write_description
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.intervals import MIN_PEOPLE
from bagvox.features.sound import Sound
from bagvox.program import cores
from bagvox.recogniser.calibration import calibrating
from bagvox.recogniser.calibration.cuts import SIDES, Design, Piece, part_of, pieces_of
from bagvox.recogniser.model import KIND, Analysis, Model, PathLike
from bagvox.recogniser.model_files import copy_members
from bagvox.recogniser.support import MAX_DEFAULT_RATE, abilities, people_needed
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.seeds import spread

MAX_PEOPLE, MAX_FILES, MAX_SECONDS = 200, 12, 60  # the last two for each half of a person's speech

Halves = tuple[list[Analysis], list[Analysis]]


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` made. Rates are in percent."""

    model: Model
    people: int
    people_needed: int  # to vouch for the model's false-accept rate
    supported: float  # the lowest rate that these people vouch for
    held_out: dict[str, dict[str, Any]]  # false accepts and misses by duration, as in results.json
    notes: list[str]


def adapt(model: Model, voices: PathLike, out: PathLike, false_accept: float | None = None) -> Adaptation:
    """Write a copy of the model to the new folder `out`, calibrated on a folder of audio for each speaker."""
    root, target, rate = Path(voices), Path(out), model.false_accept if false_accept is None else false_accept
    if not 0 < rate < 100:
        raise BagvoxError("the false-accept rate is in percent, and must be between 0 and 100")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BagvoxError(f"{target} is there already, and nothing is overwritten; name a new folder")
    notes: list[str] = []
    people = _listen(model, root, notes)
    fields = _calibrate(model, people, rate) if len(people) >= MIN_PEOPLE else calibrating.UNCALIBRATED
    if not fields["table"]:
        needs = (
            f"{root} has {len(people)} speakers with enough speech. A calibration takes {MIN_PEOPLE}, accepting anyone "
            f"takes {people_needed(MAX_DEFAULT_RATE)}, and {rate:g}% false accepts takes {people_needed(rate)}: "
            "a folder for each, with two or more recordings of a few seconds"
        )
        raise BagvoxError("\n  ".join([needs, *notes]))
    kept = {name: value for name, value in model.description.items() if name not in ("kind", "format_version")}
    copy_members(model.directory, target, model.description, model.network_file)
    write_description(target, KIND, **kept | fields | {"false_accept": rate, "adapted": {"people": len(people)}})
    notes += abilities(fields["supported"], rate)
    return Adaptation(Model(target), len(people), people_needed(rate), fields["supported"], fields["held_out"], notes)


def _calibrate(model: Model, people: list[Halves], rate: float) -> dict[str, Any]:
    """Each half of each person's speech is tried against every other half."""
    halves = [half for person in people for half in person]
    heard = {f"{n}-{index}": each for n, half in enumerate(halves) for index, each in enumerate(half)}
    names = [[f"{n}-{index}" for index in range(len(half))] for n, half in enumerate(halves)]
    person: Ints = np.arange(len(halves)) // 2
    labels = np.where(np.tri(len(halves), dtype=bool), -1, person[:, None] == person)
    design = Design(dict.fromkeys(SIDES, names), dict.fromkeys(SIDES, person), labels, "Several files against one")
    voiced = {name: each.features[0][1] for name, each in heard.items()}
    frame_seconds = model.frontends[0].frame_seconds
    cuts = design.cuts(dict.fromkeys(SIDES, voiced), frame_seconds)

    if not all(cuts.values()):
        return calibrating.UNCALIBRATED

    def reader(part: int) -> calibrating.Reader:
        def frames(piece: Piece) -> tuple[Floats, Bools]:
            return part_of(heard[piece[0]].features[part], piece)

        if not model.frontends[part].network:
            return lambda _, piece: frames(piece)
        scorer, pieces = model.scorers[part], pieces_of(cut for side in SIDES for cut in cuts[side])
        with ThreadPoolExecutor(cores()) as pool:  # a network is slow, so it hears each piece once
            embedded = dict(zip(pieces, pool.map(lambda each: scorer.condense([frames(each)])[0], pieces), strict=True))
        return lambda _, piece: embedded[piece]

    parts = [calibrating.score_cuts(scorer, design, cuts, reader(n)) for n, scorer in enumerate(model.scorers)]
    spectrograms = {name: each.spectrogram for name, each in heard.items()}
    profiles = {side: calibrating.profile_cuts(cuts[side], spectrograms, frame_seconds) for side in SIDES}
    options = EvaluationOptions()
    return calibrating.learn(model.system, design, cuts, parts, profiles, rate, options, seed=0, familiar=True)


def _listen(model: Model, root: Path, notes: list[str]) -> list[Halves]:
    """Two halves of speech for each speaker who has enough. What is passed over goes into the notes."""
    if not root.is_dir():
        raise BagvoxError(f"{root} is not a directory; it should hold a folder of audio for each speaker")
    speakers: dict[str, list[Recording]] = defaultdict(list)
    passed: dict[str, list[str]] = defaultdict(list)
    for recording in folder_recordings(root, notes):
        if recording.path.parent == root:
            passed["Files outside any speaker's folder"].append(recording.path.name)
        else:
            speakers[recording.path.relative_to(root).parts[0]].append(recording)
    if len(speakers) > MAX_PEOPLE:
        notes.append(f"Of the {len(speakers)} speakers, {MAX_PEOPLE} are used.")
    people, problems, one_session = [], Problems(), 0
    for speaker in spread(list(speakers), MAX_PEOPLE):
        halves: Halves = [], []
        for half, path, sound in _sounds(speakers[speaker], problems):
            try:
                if (heard := model.hear(sound, path)).seconds:
                    halves[half].append(heard)
                else:
                    passed["Files with no speech"].append(os.path.relpath(path, root))
            except BagvoxError:
                passed["Files with too little bandwidth for this model"].append(os.path.relpath(path, root))
        if min(sum(each.seconds for each in half) for half in halves) < MIN_SPEECH_SECONDS:
            passed["Speakers with too little speech"].append(speaker)
            continue
        people.append(halves)
        one_session += len({each.session for each in speakers[speaker]}) < 2
    problems.raise_if_any("Repair these files, or take them out.")
    for kind, names in passed.items():
        notes += counted(f"{kind}, passed over", names)
    if one_session:
        notes.append(
            f"The misses and the likelihood ratios are optimistic: for {one_session} of the {len(people)} speakers no "
            "two sessions are known. Give each speaker a subfolder for each day."
        )
    return people


def _sounds(recordings: list[Recording], problems: Problems) -> Iterator[tuple[int, Path, Sound]]:
    """One speaker's audio, each with its half: 0 or 1. Sessions are halved, or else files, or else the one file."""
    sessions = sorted({each.session for each in recordings})
    if len(sessions) > 1:
        first = [each for each in recordings if each.session in sessions[: len(sessions) // 2]]
    else:
        first = recordings[: len(recordings) // 2]
    halves = first or recordings, [each for each in recordings if each not in first]
    for number, own in enumerate(halves):
        left = float(MAX_SECONDS)
        for recording in spread(own, MAX_FILES):
            try:
                audio = read_audio(Source(str(recording.path), recording.channel))
            except BagvoxError as error:
                problems.add(recording.path, None, str(error).removeprefix(f"{recording.path}: "))
                continue
            samples = (audio.samples if first else np.array_split(audio.samples, 2)[number])[: int(left * audio.rate)]
            yield number, recording.path, Sound(samples, audio.rate)
            if (left := left - len(samples) / audio.rate) < MIN_SPEECH_SECONDS:
                break
