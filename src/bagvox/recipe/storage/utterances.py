"""The utterances of a data directory as static features: cut from audio, or supplied ready made."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.audio.reading import Audio, read_audio
from bagvox.audio.sources import Source, parse_source
from bagvox.errors import BagvoxError
from bagvox.features.frontend import Extraction
from bagvox.features.sound import Sound
from bagvox.features.vad import detect_voice, is_log_energy
from bagvox.fingerprints import installation
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.datadir import DataDir, Segment
from bagvox.kaldi.segments import cut
from bagvox.seeds import spread

ENERGY_SAMPLE = 30  # utterances of each set
NO_ENERGY = (
    "The features have no vad.scp, and their column 0 is not a log energy on Kaldi's scale. So every frame counts as "
    "speech, silence included; for better results, give a vad.scp."
)


Features = Iterator[tuple[str, list[tuple[Floats, Bools]]]]  # each utterance, with its features from each extraction


@dataclass(frozen=True)
class Segmented:
    """A recording, and the utterances that are cut from it."""

    source: Source
    segments: dict[str, Segment]

    @property
    def names(self) -> list[str]:
        return list(self.segments)

    def features(self, extractions: Sequence[Extraction]) -> Features:
        audio = read_audio(self.source)
        for options in (extraction.mfcc for extraction in extractions if extraction.mfcc.rate != audio.rate):
            if not (options.allow_downsample if audio.rate > options.rate else options.allow_upsample):
                remedy = "set allow-downsample" if audio.rate > options.rate else f"give --max-rate {audio.rate}"
                raise BagvoxError(
                    f"{self.source.path or self.source.entry()} is at {audio.rate} Hz, not {options.rate}; {remedy}"
                )
        for name, sound in self._sounds(audio):
            yield name, [each.archived(sound) for each in extractions]

    def sounds(self) -> Iterator[tuple[str, Sound]]:
        """Each utterance's audio."""
        return self._sounds(read_audio(self.source))

    def _sounds(self, audio: Audio) -> Iterator[tuple[str, Sound]]:
        return ((name, Sound(cut(audio, name, segment), audio.rate)) for name, segment in self.segments.items())


@dataclass(frozen=True)
class Supplied:
    name: str
    feats: str
    vad: str | None

    @property
    def names(self) -> list[str]:
        return [self.name]

    def features(self, extractions: Sequence[Extraction]) -> Features:
        cepstra = read_matrix(self.feats)
        given = read_vector(self.vad) > 0.5 if self.vad else None
        energy = cepstra[:, :1].ravel()
        yield self.name, [(cepstra, detect_voice(energy, each.vad) if given is None else given) for each in extractions]


def recordings_of(data: DataDir) -> list[Segmented]:
    return [Segmented(parse_source(data.wav[name]), cuts) for name, cuts in data.recordings().items()]


def origins_of(data: DataDir) -> dict[str, str]:
    """For each utterance with audio, a digest of where that is. It changes with the audio or the code, not the id."""
    if not data.wav:
        return {}
    states = {name: repr(parse_source(entry).state()) for name, entry in data.wav.items()}
    places = ((name, *data.segments.get(name, name).split()) for name in data.utt2spk)
    return {
        name: hashlib.sha256(f"{installation()} {states[recording]} {times}".encode()).hexdigest()[:24]
        for name, recording, *times in places
    }


def supplied_in(data: DataDir) -> list[Supplied]:
    return [Supplied(name, data.feats[name], data.vad.get(name)) for name in sorted(data.utt2spk)]


def lack_energy(sets: Iterable[DataDir]) -> bool:
    """Whether some features have no vad.scp, and a column 0 that cannot stand in for one. A sample is read."""
    entries = [data.feats[n] for data in sets if not data.vad for n in spread(sorted(data.feats), ENERGY_SAMPLE)]
    matrices = [matrix for matrix in map(read_matrix, entries) if matrix.size]
    alike = [matrix for matrix in matrices if matrix.shape[1] == matrices[0].shape[1]]
    return bool(alike) and not is_log_energy(np.concatenate(alike))
