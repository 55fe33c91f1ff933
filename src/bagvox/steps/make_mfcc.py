"""Static cepstra and voice activity, into a new Kaldi data directory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, counted
from bagvox.features.frontend import MIN_SPEECH_FRAMES, Extraction
from bagvox.features.vad import EVERY_FRAME
from bagvox.files import read_json, write_json, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.datadir import NETWORK_CONF, VAD_CONF, DataDir, is_copy, read_data_dir
from bagvox.kaldi.tables import Table, write_table
from bagvox.program import say, shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.archiving import Filed, Portion, archives, fill_archives
from bagvox.recipe.storage.utterances import (
    NO_ENERGY,
    Segmented,
    Supplied,
    lack_energy,
    origins_of,
    recordings_of,
    supplied_in,
)
from bagvox.recipe.work import Work
from bagvox.settings.options import format_options

RECORDINGS_PER_TASK = 64
CATALOGUE = "data/catalogue.json"  # how the archives were made, and what they hold of each origin

Stock = dict[str, dict[str, tuple[Path, Filed]]]  # by the way that features were made, and then by their origin


@dataclass(frozen=True)
class Destination:
    """One front end's directory for one set."""

    work: Work
    extraction: Extraction
    compressed: bool

    @property
    def method(self) -> str:
        return fingerprint(self.extraction, self.compressed)


@dataclass
class Batch:
    """One set, and those of its directories that are to be made."""

    data: DataDir
    origins: dict[str, str]
    targets: list[Destination]

    def __post_init__(self) -> None:
        items: Sequence[Segmented | Supplied] = recordings_of(self.data) if self.data.wav else supplied_in(self.data)
        self.shares = dict(enumerate(split(items, RECORDINGS_PER_TASK), 1))


def run(context: Context, source: Path, out: Path, frontend: str, max_rate: int) -> None:
    make(context, {source: {frontend: out}}, max_rate)


def make(
    context: Context,
    jobs: Mapping[Path, Mapping[str, Path]],
    max_rate: int,
    upsample: bool = False,
    compressed: Collection[Path] = (),
) -> None:
    """For each source directory, make one directory for each front end, from a single reading of the audio.

    With `upsample`, audio below `max_rate` is taken whatever a front end's own options say.
    """
    # No system may see who is who.
    sets = {source: replace(read_data_dir(source), spk2person=Table(), utt2person=Table()) for source in jobs}
    every_frame, batches, works = lack_energy(sets.values()), [], list[Work]()
    for source, data in sets.items():
        origins, begun = origins_of(data), []
        inputs = fingerprint(vars(data), origins, entries_state([*data.feats.values(), *data.vad.values()]))
        for frontend, out in jobs[source].items():
            extraction = context.settings.extraction(frontend)
            if data.wav:
                extraction = extraction.limited_to(max_rate or extraction.mfcc.rate, frontend, upsample)
            elif extraction.network or not data.feats:
                raise BagvoxError(f"{shown(source)} has no wav.scp, and {frontend} needs audio")
            elif every_frame and not data.vad:
                extraction = replace(extraction, vad=EVERY_FRAME)
            settings = extraction, source in compressed
            work = Work(out, "make_mfcc", [out, inputs, settings], ["utt2spk", "feats.scp", "vad.scp"])
            works.append(work)
            if context.start(work, f"features of {len(data.utt2spk)} utterances"):
                begun.append(Destination(work, *settings))
        if begun:
            batches.append(Batch(data, origins, begun))
    silent, usable = set[str](), [] if context.force else works
    for group in _rounds(batches):
        stock = _stock(usable)
        context.jobs.run(group[0].targets[0].work, "make_mfcc", [each for own in group for each in _tasks(own, stock)])
        silent.update(name for own in group for target in own.targets for name in _publish(own, target))
        if context.force:  # only what has just been made may be copied
            usable += (target.work for own in group for target in own.targets)
    notes = [NO_ENERGY] if every_frame and batches else []
    for note in notes + counted("Utterances without speech", sorted(silent)):
        say(f"    {note}")


def _rounds(batches: list[Batch]) -> list[list[Batch]]:
    """A set that shares utterances with an earlier one waits for it, and then copies them."""
    first, second = list[Batch](), list[Batch]()
    earlier = set[tuple[str, str]]()
    for batch in batches:
        own = {(method, each) for method in {t.method for t in batch.targets} for each in batch.origins.values()}
        (first if earlier.isdisjoint(own) else second).append(batch)
        earlier |= own
    return [group for group in (first, second) if group]


def _stock(works: list[Work]) -> Stock:
    stock: Stock = {}
    for work in works:
        if found := work.earlier(CATALOGUE):
            own = {origin: (work.directory, Filed(*each)) for origin, each in found["origins"].items()}
            stock.setdefault(found["method"], {}).update(own)
    return stock


def _tasks(batch: Batch, stock: Stock) -> list[Task]:
    tasks, stocks = [], [stock.get(target.method, {}) for target in batch.targets]
    for number, items in batch.shares.items():
        origins, waiting = {name: batch.origins.get(name, "") for item in items for name in item.names}, []
        for target, own in zip(batch.targets, stocks, strict=True):
            if not (index := target.work.scratch / f"{number}.json").exists():
                made = {name: own[origin] for name, origin in origins.items() if origin in own}
                waiting.append(Portion(index, target.work.staging, target.extraction, target.compressed, made))
        if waiting:
            tasks.append(task(waiting[-1].index, fill_archives, number, waiting, items))
    return tasks


def _publish(batch: Batch, target: Destination) -> list[str]:
    """Return the utterances without speech, but for augmented copies, which the user cannot mend."""
    data, work, extraction = batch.data, target.work, target.extraction
    if not data.vad:
        write_lines(work.staging / VAD_CONF, format_options(extraction.vad))
    if extraction.network:
        write_json(work.staging / NETWORK_CONF, asdict(extraction.network))
    if data.wav:
        data = replace(data, mfcc_conf=format_options(extraction.mfcc))
        write_lines(work.staging / "frame_shift", [f"{extraction.mfcc.frame_shift / 1000:g}"])
    data, filed = replace(data, feats=Table(), vad=Table()), dict[str, Filed]()
    for number in batch.shares:
        feats, vad = map(str, archives(work.directory, number))
        for name, fields in read_json(work.scratch / f"{number}.json").items():
            filed[name] = each = Filed(*fields)
            data.feats[name], data.vad[name] = f"{feats}:{each.feats[0]}", f"{vad}:{each.vad[0]}"
    data.write(work.staging)
    if all(each.frames for each in filed.values()):  # Kaldi's validator refuses a count of zero
        write_table(work.staging / "utt2num_frames", {name: each.frames for name, each in filed.items()})
    catalogue = {
        "method": target.method,
        "origins": {batch.origins[name]: filed[name] for name in sorted(batch.origins)},
    }
    write_json(work.staging / CATALOGUE, catalogue, indent=None)
    work.publish()
    silent = [name for name, each in filed.items() if each.speech < MIN_SPEECH_FRAMES]
    return [name for name in silent if not (target.compressed and is_copy(name))]
