"""A derived data directory: the utterances of another, and distorted copies of them."""

from collections.abc import Sequence
from pathlib import Path

from bagvox.audio.folders import walk
from bagvox.audio.sources import Source
from bagvox.audio.suffixes import SUFFIXES
from bagvox.corpus.augmentation import Augmentation, Copy, SpeakerCopies, SpeakerShare, copy_speakers, share_out
from bagvox.errors import BagvoxError
from bagvox.files import read_json, stamp, write_json
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.program import shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import split, task
from bagvox.recipe.storage.utterances import origins_of
from bagvox.recipe.work import Work

RECORDINGS_PER_TASK = 32
COPIES = "audio/copies.json"  # what was made of each speaker, who is not copied again until their audio changes


def run(context: Context, source: Path, out: Path, augmentation: str, rate: int, seed: int) -> None:
    """Augment `source` into `out`, as the section of the settings that `augmentation` names says."""
    options = context.settings.augmentation(augmentation)
    data = read_data_dir(source)
    if not data.wav:
        raise BagvoxError(f"{shown(source)} has no wav.scp, and augmentation needs audio")
    rooms = _audio_files(options.rooms)
    noises = _audio_files(options.noises)
    method = fingerprint(options, rate, seed, [(path, stamp(path)) for path in rooms + noises])
    origins = origins_of(data)
    work = Work(out, "augment_data", [out, vars(data), origins, method], ["utt2spk", "wav.scp", "audio"])
    if not context.start(work, f"{len(options.speeds)} distorted copies of {len(data.utt2spk)} utterances"):
        return

    plan = Augmentation(options, rooms, noises, rate, seed)
    shares = share_out(data, origins, plan, method)
    reused = {} if context.force else _reusable_copies(work, shares)
    waiting = [share for share in shares if share.key not in reused]
    copies = reused | _make_copies(context, work, plan, waiting)

    for share in shares:
        for name, copy in copies[share.key].made.items():
            _add_copy(data, name, copy, work.directory)
    data.write(work.staging)
    write_json(work.staging / COPIES, {key: copies[key].to_json() for key in sorted(copies)}, indent=None)
    reused_files = []
    for speaker_copies in reused.values():
        reused_files += [copy.file for copy in speaker_copies.made.values()]
    work.publish(kept=reused_files)


def _audio_files(folder: Path | None) -> list[Path]:
    if not folder:
        return []
    files = [path for path in walk(folder) if path.suffix.lower() in SUFFIXES]
    if not files:
        raise BagvoxError(f"{folder} holds no audio files; leave the option empty for synthetic rooms or noises")
    return files


def _reusable_copies(work: Work, shares: Sequence[SpeakerShare]) -> dict[str, SpeakerCopies]:
    """Find the copies of the last finished run that would come out the same again, by their share's key."""
    earlier = work.earlier(COPIES) or {}
    reusable = {}
    for share in shares:
        if share.key in earlier:
            copies = SpeakerCopies.from_json(earlier[share.key])
            if copies.suits(share.seconds):
                reusable[share.key] = copies
    return reusable


def _make_copies(
    context: Context, work: Work, plan: Augmentation, shares: Sequence[SpeakerShare]
) -> dict[str, SpeakerCopies]:
    """Copy these shares in parallel jobs, and return the copies by their share's key."""
    sizes = [len(share.recordings) for share in shares]
    tasks = []
    for group in split(shares, RECORDINGS_PER_TASK, sizes):
        name = fingerprint([share.key for share in group])[:16]
        tasks.append(task(work.scratch / f"{name}.json", copy_speakers, plan, group, work.staging))
    context.jobs.run(work, "augment_data", tasks)
    copies = {}
    for finished in tasks:
        for key, stored in read_json(finished.output).items():
            copies[key] = SpeakerCopies.from_json(stored)
    return copies


def _add_copy(data: DataDir, name: str, copy: Copy, directory: Path) -> None:
    """List a copy as an utterance, with the sex and the person of its original."""
    if name in data.utt2spk or name in data.wav:
        raise BagvoxError(f"the copy {name} would replace an utterance of that name; augment the original directory")
    person = data.person(copy.original)
    sex = data.spk2gender.get(data.utt2spk[copy.original])
    data.utt2spk[name] = copy.speaker
    data.wav[name] = Source(str(directory / copy.file)).entry()
    if data.segments:
        data.segments[name] = f"{name} 0 {copy.seconds}"
    if sex:
        data.spk2gender[copy.speaker] = sex
    if data.spk2person:
        data.spk2person[copy.speaker] = person
    if data.utt2person:
        data.utt2person[name] = person
