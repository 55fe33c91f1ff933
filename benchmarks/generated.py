"""Generated lists and vectors of the size of published evaluations. None of it is speech."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.files import replacing, write_lines
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import DataDir
from bagvox.seeds import stream

VECTOR_SIZE = 512
VOICE_SIZE = 200  # of the hidden vector that sets a speaker's mean
SPEAKERS_PER_ARCHIVE = 200
LINES_PER_BLOCK = 1 << 16


class Pairs(NamedTuple):
    """Trials between numbered utterances. Each field is [trials]."""

    left: Ints
    right: Ints
    same: Ints  # 1 for a target, and 0 for a nontarget


def voices(name: str, count: int) -> Floats:
    """Draw the hidden vectors [count, VOICE_SIZE] of some speakers. The same name gives the same speakers."""
    return stream(0, "voices", name).normal(size=(count, VOICE_SIZE))


def speaker_of(utterance: str) -> str:
    """Return the speaker's part of a name that `write_vectors` has given."""
    return utterance[:7]


def write_vectors(folder: Path, voices: Floats, per_speaker: int, first_speaker: int = 0) -> DataDir:
    """Write a data directory with `per_speaker` vectors of each voice, under names like VoxCeleb's."""
    world = stream(0, "world")  # all folders share the covariances between and within speakers
    between = world.normal(0, 0.3, (VOICE_SIZE, VECTOR_SIZE))
    within = world.normal(size=(VECTOR_SIZE, VECTOR_SIZE)) + 30 * np.eye(VECTOR_SIZE)
    rng = stream(0, folder.name)
    data = DataDir()
    for start in range(0, len(voices), SPEAKERS_PER_ARCHIVE):
        path = folder / f"xvector.{start}.ark"
        with replacing(path) as file:
            for speaker, voice in enumerate(voices[start : start + SPEAKERS_PER_ARCHIVE], first_speaker + start):
                vectors = voice @ between + rng.standard_normal((per_speaker, VECTOR_SIZE), np.float32) @ within
                for take, vector in enumerate(vectors):
                    name = f"id{speaker:05}-{folder.name[:5]}{take // 8:06}-{take:05}"
                    offset = archive.append(file, name, vector)
                    data.utt2spk[name] = speaker_of(name)
                    data.vectors[name] = f"{path}:{offset}"
    data.write(folder)
    return data


def utterance_pairs(people: int, per_person: int) -> Pairs:
    """Make four trials for each utterance, as in VoxCeleb's E list. Utterances are numbered person by person."""
    trial = np.arange(4 * people * per_person)
    left = trial // 4
    same = trial % 2
    left_person = left // per_person
    other_person = (left_person + stream(0, "pairs").integers(1, people, len(trial))) % people
    right_person = np.where(same, left_person, other_person)
    right_take = (left + 1 + trial % 4) % per_person
    return Pairs(left, right_person * per_person + right_take, same)


def write_evaluation(folder: Path) -> None:
    """Write 145,000 vectors of 1,250 people, and their 580,000 `trials`."""
    people = 1250
    per_person = 116
    names = list(write_vectors(folder, voices("tested", people), per_person, first_speaker=10_000).utt2spk)
    pairs = utterance_pairs(people, per_person)
    labels = ("nontarget", "target")
    trials = zip(pairs.left.tolist(), pairs.right.tolist(), pairs.same.tolist(), strict=True)
    write_lines(folder / "trials", (f"{names[left]} {names[right]} {labels[same]}" for left, right, same in trials))


def write_ten_million(folder: Path, models: int, tests: int) -> None:
    """Write ten million `trials` in order of test, and their `scores` in order of model."""
    per_test = 10**7 // tests
    test = np.repeat(np.arange(tests), per_test)
    step = np.tile(np.arange(per_test), tests)  # from the test's true model
    stride = 1 if per_test == models else 1 + test % 997
    model = (test + step * stride) % models
    is_target = step == 0
    scores = stream(0, "evaluate").normal(size=len(test)) + 3 * is_target
    write_lines(folder / "trials", _lines(model, test, np.where(is_target, "target", "nontarget")))
    order = np.argsort(model, kind="stable")
    write_lines(folder / "scores", _lines(model[order], test[order], scores[order].round(6)))


def _lines(models: Ints, tests: Ints, values: np.ndarray) -> Iterator[str]:
    """Format the lines of a list a block at a time, so that they are never all in memory."""
    for start in range(0, len(models), LINES_PER_BLOCK):
        block = slice(start, start + LINES_PER_BLOCK)
        yield from map(
            "model{} test{} {}".format,
            models[block].tolist(),
            tests[block].tolist(),
            values[block].tolist(),
            strict=False,
        )
