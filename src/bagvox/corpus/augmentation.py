"""Distorted copies of speakers' utterances: how much of whom is copied, and the task that makes the copies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio, write_wav
from bagvox.audio.resample import resample
from bagvox.audio.sources import Source
from bagvox.errors import BagvoxError
from bagvox.features import sounds
from bagvox.features.distortion import distort
from bagvox.files import replacing, write_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.datadir import DataDir, at_speed, copy_name
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.seeds import stream
from bagvox.settings.training import AugmentationOptions


@dataclass(frozen=True)
class Augmentation:
    """How copies are made."""

    options: AugmentationOptions
    rooms: list[Path]  # files of impulse responses; without any, rooms are synthetic
    noises: list[Path]  # without any, noises are synthetic
    rate: int  # of the copies; 0 keeps each recording's own
    seed: int


class Copy(NamedTuple):
    """One distorted piece of an utterance."""

    original: str
    speaker: str
    file: str  # relative to the new data directory
    seconds: float


@dataclass(frozen=True)
class SpeakerCopies:
    """The copies that were made of one speaker."""

    made: dict[str, Copy]  # by utterance id
    allowed_seconds: float  # of the original speech
    used_seconds: float

    def suits(self, allowed_seconds: float) -> bool:
        """Say whether this allowance would give the same copies: it is equal, or neither of the two is a limit."""
        if allowed_seconds == self.allowed_seconds:
            return True
        return min(allowed_seconds, self.allowed_seconds) > self.used_seconds + 1

    def to_json(self) -> dict[str, object]:
        return {"made": self.made, "allowed": self.allowed_seconds, "used": self.used_seconds}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> SpeakerCopies:
        made = {name: Copy._make(fields) for name, fields in stored["made"].items()}
        return cls(made, stored["allowed"], stored["used"])


@dataclass(frozen=True)
class SpeakerShare:
    """The recordings of one speaker, and how many seconds of them may be copied."""

    speaker: str
    recordings: list[Segmented]
    seconds: float
    key: str  # a digest of all else that decides the copies


class _Speech(NamedTuple):
    utterance: str
    samples: Floats
    rate: int


def share_out(data: DataDir, origins: Mapping[str, str], augmentation: Augmentation, method: str) -> list[SpeakerShare]:
    """Give every speaker an equal part of max-hours. If those parts would be too short, some speakers get none.

    `origins` has a digest of each utterance's audio, and `method` is a digest of the augmentation and its files.
    """
    options = augmentation.options
    total_seconds = 3600 * options.max_hours / len(options.speeds)
    max_speakers = max(int(total_seconds / (3 * options.seconds)), 1)
    shuffled = sorted(data.spk2utt(), key=lambda speaker: stream(augmentation.seed, "augment", speaker).random())
    speakers = sorted(shuffled[:max_speakers])

    shares = []
    for speaker, recordings in _recordings_by_speaker(data, speakers).items():
        audio = []
        for recording in recordings:
            audio += [(utterance, origins[utterance]) for utterance in recording.names]
        key = fingerprint(method, speaker, audio)[:16]
        shares.append(SpeakerShare(speaker, recordings, total_seconds / len(speakers), key))
    return shares


def _recordings_by_speaker(data: DataDir, speakers: Sequence[str]) -> dict[str, list[Segmented]]:
    """For each of these speakers, list the recordings in which they speak, with only their own segments."""
    by_speaker: dict[str, list[Segmented]] = {speaker: [] for speaker in speakers}
    for recording in recordings_of(data):
        present = {data.utt2spk[utterance] for utterance in recording.segments}
        for speaker in by_speaker.keys() & present:
            segments = {name: segment for name, segment in recording.segments.items() if data.utt2spk[name] == speaker}
            by_speaker[speaker].append(replace(recording, segments=segments))
    return by_speaker


def copy_speakers(output: Path, augmentation: Augmentation, shares: Sequence[SpeakerShare], directory: Path) -> None:
    """Write these speakers' copies into `directory`, and list them in `output` under each share's key."""
    copies = {share.key: _copy_speaker(augmentation, share, directory).to_json() for share in shares}
    write_json(output, copies)


def _copy_speaker(augmentation: Augmentation, share: SpeakerShare, directory: Path) -> SpeakerCopies:
    """Write one copy of the share at each speed, in pieces that are each distorted in another way."""
    options = augmentation.options
    draw_room = _SoundFiles(augmentation.rooms).draw_response if augmentation.rooms else sounds.room
    draw_noise = _SoundFiles(augmentation.noises).draw if augmentation.noises else sounds.noise
    speed_rng = stream(augmentation.seed, "speeds", share.speaker)
    speeds = [round(speed_rng.uniform(*limits), 2) for limits in options.speed_ranges]
    originals = list(_read_share(share, augmentation.rate))

    made: dict[str, Copy] = {}
    for speech in originals:
        for copy_number, speed in enumerate(speeds, 1):
            for piece_number, piece in enumerate(_pieces_at_speed(speech, speed, options.seconds), 1):
                name = copy_name(speech.utterance, copy_number, piece_number, speed)
                rng = stream(augmentation.seed, name)
                distorted = distort(piece, speech.rate, options, rng, draw_room, draw_noise)
                # Files are numbered, since an utterance's id need not be a safe name for one.
                file = f"audio/{share.key}.{len(made)}.wav"
                with replacing(directory / file) as output:
                    write_wav(output, distorted, speech.rate)
                made[name] = Copy(speech.utterance, at_speed(share.speaker, speed), file, len(piece) / speech.rate)
    used_seconds = sum(len(speech.samples) / speech.rate for speech in originals)
    return SpeakerCopies(made, share.seconds, used_seconds)


def _read_share(share: SpeakerShare, wanted_rate: int) -> Iterator[_Speech]:
    """Yield a speaker's utterances until the share is full. Those of less than half a second are left out."""
    seconds_left = share.seconds
    for recording in share.recordings:
        for utterance, sound in recording.sounds():
            rate = wanted_rate or sound.rate
            samples = sound.at(rate)[: round(seconds_left * rate)]
            if len(samples) >= rate / 2:
                yield _Speech(utterance, samples, rate)
                seconds_left -= len(samples) / rate
            if seconds_left < 1:
                return


def _pieces_at_speed(speech: _Speech, speed: float, piece_seconds: float) -> list[Floats]:
    """Play the speech faster or slower, and cut it into equal pieces of about the given length."""
    samples = resample(speech.samples, round(100 * speed), 100)
    count = max(round(len(samples) / speech.rate / piece_seconds), 1)
    return np.array_split(samples, count)


class _SoundFiles:
    """The user's own impulse responses or noises. Of several channels, the first is used."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files

    def draw(self, rate: int, rng: np.random.Generator) -> Floats:
        """Return the samples of a random file, at this rate."""
        path = self._files[rng.integers(len(self._files))]
        audio = read_audio(Source(str(path)))
        if not audio.samples.any():
            raise BagvoxError(f"{path} is silent; take it out of its folder")
        return resample(audio.samples, audio.rate, rate)

    def draw_response(self, rate: int, rng: np.random.Generator) -> Floats:
        """Return up to 2 s of a random impulse response.

        It starts 2 ms before the direct sound, so that the speech is not delayed.
        """
        samples = self.draw(rate, rng)
        magnitudes = np.abs(samples)
        direct_sound = int(np.argmax(magnitudes >= magnitudes.max() / 2))
        start = max(direct_sound - rate // 500, 0)
        return samples[start : start + 2 * rate]
