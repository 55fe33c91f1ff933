"""Generated lists and vectors of the size of published evaluations. None of it is speech."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.files import replacing, write_lines
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import DataDir
from bagvox.seeds import stream

SIZE, VOICE_SIZE = 512, 200
SPEAKERS_PER_ARCHIVE = 200


def write_vectors(folder: Path, voices: Floats, each: int, first: int = 0) -> DataDir:
    """A data directory with so many vectors of each voice, under names like VoxCeleb's."""
    world, rng, data = stream(0, "world"), stream(0, folder.name), DataDir()
    between, within = world.normal(0, 0.3, (VOICE_SIZE, SIZE)), world.normal(size=(SIZE, SIZE)) + 30 * np.eye(SIZE)
    for start in range(0, len(voices), SPEAKERS_PER_ARCHIVE):
        with replacing(path := folder / f"xvector.{start}.ark") as file:
            for number, voice in enumerate(voices[start : start + SPEAKERS_PER_ARCHIVE], first + start):
                for take, vector in enumerate(voice @ between + rng.standard_normal((each, SIZE), "f") @ within):
                    name = f"id{number:05}-{folder.name[:5]}{take // 8:06}-{take:05}"
                    data.utt2spk[name], data.vectors[name] = name[:7], f"{path}:{archive.append(file, name, vector)}"
    data.write(folder)
    return data


def voices(name: str, count: int) -> Floats:
    return stream(0, "voices", name).normal(size=(count, VOICE_SIZE))


def utterance_pairs(people: int, each: int) -> tuple[Ints, Ints, Ints]:
    """Four trials for each utterance, as in VoxCeleb's E list: the two sides' numbers, and the label."""
    numbers = np.arange(4 * people * each)
    left, same = numbers // 4, numbers % 2
    other = (left // each + stream(0, "pairs").integers(1, people, len(numbers))) % people
    return left, np.where(same, left // each, other) * each + (left + 1 + numbers % 4) % each, same


def write_evaluation(folder: Path) -> None:
    """145,000 vectors of 1,250 people, and their 580,000 `trials`."""
    names = list(write_vectors(folder, voices("tested", 1250), 116, first=10_000).utt2spk)
    rows = zip(*(column.tolist() for column in utterance_pairs(1250, 116)), strict=True)
    write_lines(folder / "trials", (f"{names[a]} {names[b]} {'' if same else 'non'}target" for a, b, same in rows))


def write_ten_million(folder: Path, models: int, tests: int) -> None:
    """`trials`, and `scores` in another order."""
    each = 10**7 // tests
    test, step = np.repeat(np.arange(tests), each), np.tile(np.arange(each), tests)
    model = (test + step * (1 if each == models else 1 + test % 997)) % models
    scores, order = stream(0, "evaluate").normal(size=len(test)) + 3 * (step == 0), np.argsort(model, kind="stable")
    write_lines(folder / "trials", _lines(model, test, np.where(step == 0, "target", "nontarget")))
    write_lines(folder / "scores", _lines(model[order], test[order], scores[order].round(6)))


def _lines(*columns: np.ndarray) -> Iterator[str]:
    for start in range(0, len(columns[0]), 1 << 16):
        yield from map("model{} test{} {}".format, *(column[start : start + (1 << 16)].tolist() for column in columns))
