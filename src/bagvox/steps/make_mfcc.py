"""Static cepstra and voice activity, into a new Kaldi data directory."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, counted
from bagvox.features.frontend import MIN_SPEECH_FRAMES, Extraction
from bagvox.features.vad import EVERY_FRAME
from bagvox.files import read_json, replacing, write_json, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.io.datadir import NETWORK_CONF, VAD_CONF, DataDir, read_data_dir
from bagvox.io.utterances import NO_ENERGY, Segmented, Supplied, lack_energy, recordings_of, supplied_in
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.kaldi import archive
from bagvox.kaldi.tables import Table, write_table
from bagvox.program import say, shown
from bagvox.settings.options import format_options

RECORDINGS_PER_TASK = 64


@dataclass(frozen=True)
class Output:
    """One front end's share of a task. Its index of offsets is written last."""

    index: Path
    staging: Path
    extraction: Extraction


def run(context: Context, source: Path, out: Path, frontend: str, max_rate: int) -> None:
    make(context, {source: {frontend: out}}, max_rate)


def make(context: Context, jobs: Mapping[Path, Mapping[str, Path]], max_rate: int, upsample: bool = False) -> None:
    """For each source directory, make one directory for each front end, from a single reading of the audio.

    With `upsample`, audio below `max_rate` is taken whatever a front end's own options say.
    """
    tasks: list[Task] = []
    begun: list[tuple[Work, DataDir, Extraction, int]] = []
    # No system may see who is who.
    sets = {source: replace(read_data_dir(source), spk2person=Table(), utt2person=Table()) for source in jobs}
    every_frame = lack_energy(sets.values())
    for (source, data), outputs in zip(sets.items(), jobs.values(), strict=True):
        items, state = _items(data)
        shares, targets, inputs = split(items, RECORDINGS_PER_TASK), [], fingerprint(vars(data), state)
        for frontend, out in outputs.items():
            extraction = context.settings.extraction(frontend)
            if data.wav:
                extraction = extraction.limited_to(max_rate or extraction.mfcc.rate, frontend, upsample)
            elif extraction.network or not data.feats:
                raise BagvoxError(f"{shown(source)} has no wav.scp, and {frontend} needs audio")
            elif every_frame and not data.vad:
                extraction = replace(extraction, vad=EVERY_FRAME)
            work = Work(out, "make_mfcc", [out, inputs, extraction], ["utt2spk", "feats.scp", "vad.scp"])
            if context.start(work, f"features of {len(data.utt2spk)} utterances"):
                begun.append((work, data, extraction, len(shares)))
                targets.append((work, extraction))
        for number, share in enumerate(shares, 1):
            parts = [Output(work.scratch / f"{number}.json", work.staging, extraction) for work, extraction in targets]
            if waiting := [part for part in parts if not part.index.exists()]:
                tasks.append(task(waiting[-1].index, _extract, waiting, share))
    if begun:
        context.jobs.run(begun[0][0], "make_mfcc", tasks)
    silent = {name for each in begun for name in _publish(*each)}
    for note in [
        *([NO_ENERGY] if every_frame and begun else []),
        *counted("Utterances without speech", sorted(silent)),
    ]:
        say(f"    {note}")


def _items(data: DataDir) -> tuple[Sequence[Segmented | Supplied], object]:
    """What there is to read, and what changes when that does."""
    if data.wav:
        recordings = recordings_of(data)
        return recordings, [each.source.state() for each in recordings]
    return supplied_in(data), archive.entries_state([*data.feats.values(), *data.vad.values()])


def _publish(work: Work, data: DataDir, extraction: Extraction, archives: int) -> list[str]:
    """Return the utterances without speech."""
    if not data.vad:
        write_lines(work.staging / VAD_CONF, format_options(extraction.vad))
    if extraction.network:
        write_json(work.staging / NETWORK_CONF, asdict(extraction.network))
    if data.wav:
        data = replace(data, mfcc_conf=format_options(extraction.mfcc))
        write_lines(work.staging / "frame_shift", [f"{extraction.mfcc.frame_shift / 1000:g}"])
    data, lengths, silent = replace(data, feats=Table(), vad=Table()), {}, []
    for index in (work.scratch / f"{number}.json" for number in range(1, archives + 1)):
        feats_ark, vad_ark = _archives(work.directory, index)
        for name, (feats_offset, vad_offset, length, speech) in read_json(index).items():
            data.feats[name], data.vad[name] = f"{feats_ark}:{feats_offset}", f"{vad_ark}:{vad_offset}"
            lengths[name] = length
            if speech < MIN_SPEECH_FRAMES:
                silent.append(name)
    data.write(work.staging)
    if all(lengths.values()):  # Kaldi's validator refuses a count of zero
        write_table(work.staging / "utt2num_frames", lengths)
    work.publish()
    return silent


def _archives(directory: Path, index: Path) -> tuple[Path, Path]:
    return directory / f"data/raw_mfcc.{index.stem}.ark", directory / f"data/vad.{index.stem}.ark"


def _extract(_: Path, parts: list[Output], items: Sequence[Segmented | Supplied]) -> None:
    indexes: list[dict[str, list[int]]] = [{} for _ in parts]
    with ExitStack() as stack:
        files = [[stack.enter_context(replacing(path)) for path in _archives(p.staging, p.index)] for p in parts]
        for name, features in (found for item in items for found in item.features([p.extraction for p in parts])):
            for index, (feats, vad), (cepstra, voiced) in zip(indexes, files, features, strict=True):
                offsets = archive.append(feats, name, cepstra), archive.append(vad, name, voiced.astype("f"))
                index[name] = [*offsets, len(voiced), int(voiced.sum())]
    for part, index in zip(parts, indexes, strict=True):
        write_json(part.index, index)
