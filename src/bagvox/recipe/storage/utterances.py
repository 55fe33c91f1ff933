"""Where a data directory's utterances come from: cut from audio, or supplied as features that are ready made."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.audio.reading import Audio, read_audio
from bagvox.audio.sources import Source, parse_source
from bagvox.errors import BagvoxError
from bagvox.features.frames import Frames
from bagvox.features.mfcc import MfccOptions
from bagvox.features.sound import Sound
from bagvox.features.vad import detect_voice, is_log_energy
from bagvox.fingerprints import installation
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.datadir import DataDir, Segment
from bagvox.kaldi.segments import cut
from bagvox.recipe.storage.archivers import Archiver
from bagvox.seeds import spread

ENERGY_SAMPLE = 30  # utterances of each set
NO_ENERGY = (
    "The features have no vad.scp, and their column 0 is not a log energy on Kaldi's scale. So every frame counts as "
    "speech, silence included; for better results, give a vad.scp."
)


@dataclass(frozen=True)
class Segmented:
    """A recording, and the utterances that are cut from it."""

    source: Source
    segments: dict[str, Segment]

    @property
    def names(self) -> list[str]:
        return list(self.segments)

    def analyse(self, archivers: Sequence[Archiver]) -> Iterator[tuple[str, list[Frames]]]:
        """Each utterance's name, and its frames for each of the archivers."""
        audio = read_audio(self.source)
        for archiver in archivers:
            self._check_rate(audio.rate, archiver.framing)
        for name, sound in self._sounds(audio):
            yield name, [archiver.analyse(sound) for archiver in archivers]

    def sounds(self) -> Iterator[tuple[str, Sound]]:
        """Each utterance's name and audio."""
        return self._sounds(read_audio(self.source))

    def _sounds(self, audio: Audio) -> Iterator[tuple[str, Sound]]:
        for name, segment in self.segments.items():
            yield name, Sound(cut(audio, name, segment), audio.rate)

    def _check_rate(self, rate: int, options: MfccOptions) -> None:
        if rate > options.rate and not options.allow_downsample:
            remedy = "set allow-downsample"
        elif rate < options.rate and not options.allow_upsample:
            remedy = f"give --max-rate {rate}"
        else:
            return
        raise BagvoxError(f"{self.source.path or self.source.entry()} is at {rate} Hz, not {options.rate}; {remedy}")


@dataclass(frozen=True)
class Supplied:
    """One utterance's entries in the feats.scp and the vad.scp that came with the corpus."""

    name: str
    feats: str
    vad: str | None

    @property
    def names(self) -> list[str]:
        return [self.name]

    def analyse(self, archivers: Sequence[Archiver]) -> Iterator[tuple[str, list[Frames]]]:
        """As for `Segmented`. Without a vad.scp, speech is found by the energy in column 0."""
        values = read_matrix(self.feats)
        if self.vad:
            yield self.name, [Frames(values, read_vector(self.vad) > 0.5)] * len(archivers)
        else:
            energy = values[:, :1].ravel()
            yield self.name, [Frames(values, detect_voice(energy, archiver.vad)) for archiver in archivers]


def recordings_of(data: DataDir) -> list[Segmented]:
    return [Segmented(parse_source(data.wav[name]), segments) for name, segments in data.recordings().items()]


def supplied_in(data: DataDir) -> list[Supplied]:
    return [Supplied(name, data.feats[name], data.vad.get(name)) for name in sorted(data.utt2spk)]


def origins_of(data: DataDir) -> dict[str, str]:
    """For each utterance with audio, a digest of where that is. It changes with the audio or the code, not the id."""
    if not data.wav:
        return {}
    states = {name: repr(parse_source(entry).state()) for name, entry in data.wav.items()}
    origins = {}
    for name in data.utt2spk:
        recording, *times = data.segments.get(name, name).split()
        origins[name] = hashlib.sha256(f"{installation()} {states[recording]} {times}".encode()).hexdigest()[:24]
    return origins


def lack_energy(sets: Iterable[DataDir]) -> bool:
    """Whether some features have no vad.scp, and a column 0 that cannot stand in for one. A sample is read."""
    entries = []
    for data in sets:
        if not data.vad:
            entries += [data.feats[name] for name in spread(sorted(data.feats), ENERGY_SAMPLE)]
    matrices = [matrix for matrix in map(read_matrix, entries) if matrix.size]
    equally_wide = [matrix for matrix in matrices if matrix.shape[1] == matrices[0].shape[1]]
    return bool(equally_wide) and not is_log_energy(np.concatenate(equally_wide))
