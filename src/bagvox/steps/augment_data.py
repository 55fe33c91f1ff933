"""A derived data directory: the utterances of another, and distorted copies of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio.folders import walk
from bagvox.audio.reading import read_audio, write_wav
from bagvox.audio.resample import resample
from bagvox.audio.sources import Source
from bagvox.audio.suffixes import SUFFIXES
from bagvox.errors import BagvoxError
from bagvox.features import sounds
from bagvox.features.distortion import distort
from bagvox.files import read_json, replacing, stamp, write_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.datadir import DataDir, at_speed, copy_name, read_data_dir
from bagvox.program import shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import split, task
from bagvox.recipe.storage.utterances import Segmented, origins_of, recordings_of
from bagvox.recipe.work import Work
from bagvox.seeds import stream
from bagvox.settings.training import AugmentationOptions

RECORDINGS_PER_TASK = 32
COPIES = "audio/copies.json"  # what was made of each speaker, who is not copied again until their audio changes


@dataclass(frozen=True)
class Plan:
    options: AugmentationOptions
    rooms: list[Path]
    noises: list[Path]
    rate: int
    seed: int
    directory: Path


@dataclass(frozen=True)
class Share:
    """The recordings of one speaker, and how many seconds of them may be copied."""

    speaker: str
    recordings: list[Segmented]
    seconds: float
    key: str  # a digest of all else that decides the copies

    def suits(self, copies: Mapping[str, Any]) -> bool:
        """Whether those were made within these seconds, or would be the same in spite of the difference."""
        return bool(self.seconds == copies["allowed"] or min(self.seconds, copies["allowed"]) > copies["used"] + 1)


def run(context: Context, source: Path, out: Path, augmentation: str, rate: int, seed: int) -> None:
    options, data = context.settings.augmentation(augmentation), read_data_dir(source)
    if not data.wav:
        raise BagvoxError(f"{shown(source)} has no wav.scp, and augmentation needs audio")
    rooms, noises = _audio_files(options.rooms), _audio_files(options.noises)
    method = fingerprint(options, rate, seed, [(path, stamp(path)) for path in (*rooms, *noises)])
    work = Work(
        out, "augment_data", [out, vars(data), origins := origins_of(data), method], ["utt2spk", "wav.scp", "audio"]
    )
    if not context.start(work, f"{len(options.speeds)} distorted copies of {len(data.utt2spk)} utterances"):
        return
    plan, shares = Plan(options, rooms, noises, rate, seed, work.staging), _shares(data, origins, method, options, seed)
    earlier = (None if context.force else work.earlier(COPIES)) or {}
    kept = {
        share.key: earlier[share.key] for share in shares if share.key in earlier and share.suits(earlier[share.key])
    }
    waiting, copies = [share for share in shares if share.key not in kept], dict(kept)
    groups = split(waiting, RECORDINGS_PER_TASK, [len(share.recordings) for share in waiting])
    tasks = [task(work.scratch / f"{fingerprint([s.key for s in own])[:16]}.json", _copy, plan, own) for own in groups]
    context.jobs.run(work, "augment_data", tasks)
    for done in tasks:
        copies |= read_json(done.output)
    for share in shares:
        for name, (original, speaker, file, seconds) in copies[share.key]["made"].items():
            _add(data, name, original, speaker, work.directory / file, seconds)
    data.write(work.staging)
    write_json(work.staging / COPIES, dict(sorted(copies.items())), indent=None)
    work.publish(kept=(file for own in kept.values() for _, _, file, _ in own["made"].values()))


def _audio_files(folder: Path | None) -> list[Path]:
    files = [path for path in walk(folder) if path.suffix.lower() in SUFFIXES] if folder else []
    if folder and not files:
        raise BagvoxError(f"{folder} holds no audio files; leave the option empty for synthetic rooms or noises")
    return files


def _shares(
    data: DataDir, origins: Mapping[str, str], method: str, options: AugmentationOptions, seed: int
) -> list[Share]:
    """Every speaker gets an equal part of max-hours. If those would be too short, some speakers get none."""
    allowed, speakers = 3600 * options.max_hours / len(options.speeds), data.spk2utt()
    drawn = sorted(speakers, key=lambda speaker: stream(seed, "augment", speaker).random())
    kept = sorted(drawn[: max(int(allowed / (3 * options.seconds)), 1)])
    owned: dict[str, list[Segmented]] = {speaker: [] for speaker in kept}
    for recording in recordings_of(data):
        for speaker in owned.keys() & {data.utt2spk[name] for name in recording.segments}:
            own = {name: segment for name, segment in recording.segments.items() if data.utt2spk[name] == speaker}
            owned[speaker].append(replace(recording, segments=own))
    sources = {
        speaker: [(name, origins[name]) for each in own for name in each.names] for speaker, own in owned.items()
    }
    return [
        Share(each, owned[each], allowed / len(kept), fingerprint(method, each, sources[each])[:16]) for each in owned
    ]


def _add(data: DataDir, name: str, original: str, speaker: str, path: Path, seconds: float) -> None:
    if name in data.utt2spk or name in data.wav:
        raise BagvoxError(f"the copy {name} would replace an utterance of that name; augment the original directory")
    person = data.person(original)
    data.utt2spk[name], data.wav[name] = speaker, Source(str(path)).entry()
    if data.segments:
        data.segments[name] = f"{name} 0 {seconds}"
    if sex := data.spk2gender.get(data.utt2spk[original]):
        data.spk2gender[speaker] = sex
    if data.spk2person:
        data.spk2person[speaker] = person
    if data.utt2person:
        data.utt2person[name] = person


def _copy(output: Path, plan: Plan, shares: Sequence[Share]) -> None:
    """Files are numbered, since an utterance's id need not be a safe name for one."""
    options, copies = plan.options, {}
    rooms = _Library(plan.rooms).response if plan.rooms else sounds.room
    noises = _Library(plan.noises).noise if plan.noises else sounds.noise
    for share in shares:
        draws = stream(plan.seed, "speeds", share.speaker)
        speeds = [round(draws.uniform(*limits), 2) for limits in options.speed_ranges]
        made, speech = dict[str, list[object]](), _speech(share, plan.rate)
        used = sum(len(samples) / rate for samples, rate in speech.values())
        copies[share.key] = {"made": made, "allowed": share.seconds, "used": used}
        for original, (samples, rate) in speech.items():
            for number, speed in enumerate(speeds, 1):
                changed = resample(samples, round(100 * speed), 100)
                pieces = np.array_split(changed, max(round(len(changed) / rate / options.seconds), 1))
                for index, piece in enumerate(pieces, 1):
                    name = copy_name(original, number, index, speed)
                    file = f"audio/{share.key}.{len(made)}.wav"
                    with replacing(plan.directory / file) as stored:
                        write_wav(stored, distort(piece, rate, options, stream(plan.seed, name), rooms, noises), rate)
                    made[name] = [original, at_speed(share.speaker, speed), file, len(piece) / rate]
    write_json(output, copies)


def _speech(share: Share, rate: int) -> Mapping[str, tuple[Floats, int]]:
    """A speaker's utterances and their sample rates, until the share is full. Scraps are left out."""
    found, left = {}, share.seconds
    for name, sound in (each for recording in share.recordings for each in recording.sounds()):
        own_rate = rate or sound.rate
        if len(samples := sound.at(own_rate)[: round(left * own_rate)]) >= own_rate / 2:
            found[name], left = (samples, own_rate), left - len(samples) / own_rate
        if left < 1:
            break
    return found


class _Library:
    """The user's own impulse responses or noises. Of several channels, the first is used."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files

    def response(self, rate: int, rng: np.random.Generator) -> Floats:
        """Without the delay before the direct sound, so that the speech keeps its place."""
        samples = self._draw(rate, rng)
        start = max(int(np.argmax(np.abs(samples) >= np.abs(samples).max() / 2)) - rate // 500, 0)
        return samples[start : start + 2 * rate]

    def noise(self, rate: int, rng: np.random.Generator) -> Floats:
        return self._draw(rate, rng)

    def _draw(self, rate: int, rng: np.random.Generator) -> Floats:
        audio = read_audio(Source(str(path := self._files[rng.integers(len(self._files))])))
        if not audio.samples.any():
            raise BagvoxError(f"{path} is silent; take it out of its folder")
        return resample(audio.samples, audio.rate, rate)
