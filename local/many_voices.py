"""The people on whom the ready model's thresholds and its crowding are learnt, from manifests of Common Voice clips.

A manifest is a table with tabs, whose columns are path, speaker, sex and language. Paths start from its own folder.
Common Voice is by Ardila and others (LREC 2020), under CC0.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, unit_rows
from bagvox.audio.reading import take_audio
from bagvox.extractors.makers import USUAL_RATE
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.sound import Sound
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.threads import side_by_side

TESTED_OF_FIVE = 3  # of every five people who have several clips, the first so many are left for tests


class Voice(NamedTuple):
    """One clip of one person."""

    path: Path
    sex: str  # empty if it is unknown
    language: str
    vector: Floats  # of unit length
    seconds: float  # of speech


def read_voices(manifests: Sequence[Path]) -> list[Voice]:
    """Embed the first clip of everyone who is not left for tests."""
    clips = defaultdict(list)
    for manifest in manifests:
        with manifest.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                clips[row["speaker"]].append((manifest.parent / row["path"], row["sex"], row["language"]))
    with_several = sorted(speaker for speaker in clips if len(clips[speaker]) > 1)
    tested = {speaker for place, speaker in enumerate(with_several) if place % 5 < TESTED_OF_FIVE}
    chosen = [clips[speaker][0] for speaker in sorted(clips.keys() - tested)]

    network = ready_network()
    heard = side_by_side(lambda clip: embed(network, read_samples(clip[0])), chosen)
    voices = [Voice(*clip, *found) for clip, found in zip(chosen, heard, strict=True) if found]
    return _without_doubles(voices)


def ready_network() -> NetworkExtractor:
    network = Model().frontends[0]
    assert isinstance(network, NetworkExtractor)
    return network


def read_samples(path: Path) -> Floats:
    audio = take_audio(path)
    return Sound(audio.samples, audio.rate).at(USUAL_RATE)


def embed(network: NetworkExtractor, samples: Floats) -> tuple[Floats, float] | None:
    """Return the embedding and the seconds of speech, or None if there is too little."""
    frames = network.analyse(Sound(samples.astype(np.float32), USUAL_RATE))
    seconds = int(frames.voiced.sum()) * network.frame_seconds
    if seconds < MIN_SPEECH_SECONDS:
        return None
    return unit_rows(network.piece(frames).mean().vectors.astype(float))[0], seconds


def _without_doubles(voices: list[Voice]) -> list[Voice]:
    """One contributor may have several ids. Two count as one if they are more alike than any pair across languages."""
    vectors = np.array([voice.vector for voice in voices])
    languages = np.array([voice.language for voice in voices])
    scores = np.tril(vectors @ vectors.T, -1)
    is_double = scores.max(axis=1) > scores[languages[:, None] != languages].max()
    return [voice for voice, dropped in zip(voices, is_double, strict=True) if not dropped]
