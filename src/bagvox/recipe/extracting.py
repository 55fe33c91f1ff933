"""Making data directories of features or embeddings, for several front ends from one reading of the audio."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, counted
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.features.vad import EVERY_FRAME
from bagvox.files import read_json, write_json, write_lines
from bagvox.fingerprints import contents_of, fingerprint, installation
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.datadir import VAD_CONF, DataDir, is_copy, read_data_dir
from bagvox.kaldi.tables import Table, write_table
from bagvox.plugins import users_files
from bagvox.program import say, shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.archivers import Archiver, EmbeddingArchiver, FrameArchiver
from bagvox.recipe.storage.archiving import Earlier, Filed, Portion, fill_archives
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
from bagvox.settings.frontends import FrontEndSettings
from bagvox.settings.options import format_options

RECORDINGS_PER_TASK = 64
CATALOGUE = "data/catalogue.json"  # how the archives were made, and what they hold of each origin

type Stock = dict[
    str, dict[str, Earlier]
]  # utterances that can be copied, by the method that made them and their origin


@dataclass(frozen=True)
class RateLimit:
    """The bandwidth of the audio, to which front ends of frames are fitted."""

    rate: int  # or 0, for each front end's own
    upsample: bool = False  # take audio below that rate, whatever a front end's options say


@dataclass(frozen=True)
class _Target:
    """One front end's directory for one set."""

    work: Work
    archiver: Archiver

    @property
    def method(self) -> str:
        """A digest of how its utterances are made."""
        return fingerprint(self.archiver, installation())


class _Set:
    """A source directory, and those of its targets that are not up to date."""

    def __init__(self, data: DataDir, origins: dict[str, str], targets: list[_Target], is_augmented: bool) -> None:
        self.data = data
        self.origins = origins
        self.targets = targets
        self.is_augmented = is_augmented
        sources: Sequence[Segmented | Supplied] = recordings_of(data) if data.wav else supplied_in(data)
        self.shares = dict(enumerate(split(sources, RECORDINGS_PER_TASK), 1))  # by the number of their archives


def extract(
    context: Context, wanted: Mapping[Path, Mapping[str, Path]], limit: RateLimit, augmented: Collection[Path] = ()
) -> None:
    """For each source directory in `wanted`, make the directory that it gives for each front end.

    The features of `augmented` sources are compressed: those sets are large, and noisier than the compression.
    """
    sources = {source: _read_without_people(source) for source in wanted}
    every_frame = lack_energy(sources.values())
    sets = []
    works = []
    for source, data in sources.items():
        origins = origins_of(data)
        inputs = fingerprint(vars(data), origins, entries_state([*data.feats.values(), *data.vad.values()]))
        targets = []
        for name, out in wanted[source].items():
            frontend = context.settings.frontend(name)
            if data.wav:
                archiver = _archiver_of_audio(frontend, limit, compressed=source in augmented)
            elif data.feats and not frontend.needs_audio:
                archiver = _archiver_of_supplied(frontend, every_frame and not data.vad)
            else:
                raise BagvoxError(f"{shown(source)} has no wav.scp, and {name} needs audio")
            work = Work(out, "make_mfcc", [out, inputs, archiver], ["utt2spk", *archiver.stems])
            works.append(work)
            if context.start(work, f"features of {len(data.utt2spk)} utterances"):
                targets.append(_Target(work, archiver))
        if targets:
            sets.append(_Set(data, origins, targets, source in augmented))
    silent = _make(context, sets, works)
    if every_frame and sets:
        say(f"    {NO_ENERGY}")
    for note in counted("Utterances without speech", sorted(silent)):
        say(f"    {note}")


def _read_without_people(source: Path) -> DataDir:
    """No system may see who is who."""
    return replace(read_data_dir(source), spk2person=Table(), utt2person=Table())


def _archiver_of_audio(frontend: FrontEndSettings, limit: RateLimit, compressed: bool) -> Archiver:
    if frontend.gives_embeddings:  # a network hears as it was trained to, whatever the audio's rate
        return EmbeddingArchiver(frontend.extractor())
    extraction = frontend.extraction()
    extraction = extraction.limited_to(limit.rate or extraction.mfcc.rate, frontend.name, limit.upsample)
    code = fingerprint(contents_of(users_files())) if extraction.custom else ""
    return FrameArchiver(extraction, compressed, code)


def _archiver_of_supplied(frontend: FrontEndSettings, every_frame: bool) -> Archiver:
    extraction = frontend.extraction()
    if every_frame:
        extraction = replace(extraction, vad=EVERY_FRAME)
    return FrameArchiver(extraction, compressed=False, code="")


def _make(context: Context, sets: list[_Set], works: list[Work]) -> set[str]:
    """Make all the targets, and return the utterances without speech. Earlier results of the `works` are used again."""
    silent = set()
    usable = [] if context.force else list(works)
    for group in _rounds(sets):
        targets = [target for one_set in group for target in one_set.targets]
        stock = _stock(usable, {target.method for target in targets})
        tasks = [one_task for one_set in group for one_task in _tasks(one_set, stock)]
        context.jobs.run(targets[0].work, "make_mfcc", tasks)
        for one_set in group:
            for target in one_set.targets:
                silent.update(_publish(one_set, target))
        if context.force:  # only what has just been made may be copied
            usable += [target.work for target in targets]
    return silent


def _rounds(sets: list[_Set]) -> list[list[_Set]]:
    """A set that shares utterances with an earlier one waits for it, and then copies them."""
    first = []
    second = []
    planned: set[tuple[str, str]] = set()
    for one_set in sets:
        methods = {target.method for target in one_set.targets}
        needed = {(method, origin) for method in methods for origin in one_set.origins.values()}
        if planned.isdisjoint(needed):
            first.append(one_set)
        else:
            second.append(one_set)
        planned |= needed
    return [group for group in (first, second) if group]


def _stock(works: list[Work], methods: set[str]) -> Stock:
    """What the works' finished directories hold that was made by these methods."""
    stock: Stock = {method: {} for method in methods}
    for work in works:
        catalogue = work.earlier(CATALOGUE)
        if catalogue and catalogue["method"] in methods:
            made = stock[catalogue["method"]]
            for origin, filed in catalogue["origins"].items():
                made[origin] = Earlier(work.directory, Filed(*filed))
    return stock


def _tasks(one_set: _Set, stock: Stock) -> list[Task]:
    stocks = [stock[target.method] for target in one_set.targets]
    tasks = []
    for number, sources in one_set.shares.items():
        origins = {name: one_set.origins.get(name, "") for source in sources for name in source.names}
        portions = []
        for target, made in zip(one_set.targets, stocks, strict=True):
            index = target.work.scratch / f"{number}.json"
            if not index.exists():
                earlier = {name: made[origin] for name, origin in origins.items() if origin in made}
                portions.append(Portion(index, target.work.staging, target.archiver, earlier))
        if portions:
            tasks.append(task(portions[-1].index, fill_archives, number, portions, sources))
    return tasks


def _publish(one_set: _Set, target: _Target) -> list[str]:
    """Write a target's tables, and return its utterances without speech."""
    staging = target.work.staging
    index: dict[str, Filed] = {}
    for number in one_set.shares:
        for name, filed in read_json(target.work.scratch / f"{number}.json").items():
            index[name] = Filed(*filed)
    _write_tables_and_settings(one_set.data, target.archiver, staging)
    _write_lists(target, index, one_set.shares)
    if all(filed.frames for filed in index.values()):  # Kaldi's validator refuses a count of zero
        write_table(staging / "utt2num_frames", {name: filed.frames for name, filed in index.items()})
    by_origin = {one_set.origins[name]: index[name] for name in sorted(one_set.origins)}
    write_json(staging / CATALOGUE, {"method": target.method, "origins": by_origin}, indent=None)
    target.work.publish()

    silent = [name for name, filed in index.items() if filed.speech_frames < MIN_SPEECH_FRAMES]
    if one_set.is_augmented:  # the user cannot mend a copy
        return [name for name in silent if not is_copy(name)]
    return silent


def _write_tables_and_settings(data: DataDir, archiver: Archiver, staging: Path) -> None:
    if not data.vad:
        write_lines(staging / VAD_CONF, format_options(archiver.vad))
    if data.wav:
        data = replace(data, mfcc_conf=format_options(archiver.framing))
        write_lines(staging / "frame_shift", [f"{archiver.framing.frame_shift / 1000:g}"])
    archiver.write_settings(staging)
    replace(data, feats=Table(), vad=Table()).write(staging)


def _write_lists(target: _Target, index: Mapping[str, Filed], numbers: Collection[int]) -> None:
    """Write the scp files, which point into the archives as they will lie once published."""
    archiver = target.archiver
    for list_name in archiver.stems:
        archives = {number: str(archiver.archive_path(target.work.directory, list_name, number)) for number in numbers}
        entries = {}
        for name, filed in index.items():
            if list_name in filed.spans:
                entries[name] = f"{archives[filed.number]}:{filed.spans[list_name][0]}"
        write_table(target.work.staging / list_name, entries)
