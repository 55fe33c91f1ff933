"""Static cepstra and voice activity, into a new Kaldi data directory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from bagvox.arrays import Bools, Floats
from bagvox.errors import BagvoxError
from bagvox.features.frontend import Extraction
from bagvox.features.vad import VadOptions, detect_voice
from bagvox.io import archive
from bagvox.io.audio import read_audio
from bagvox.io.datadir import VAD_CONF, DataDir, Segment, read_data_dir
from bagvox.io.files import read_json, replacing, stamp, write_json, write_lines
from bagvox.io.sources import Source, parse_source
from bagvox.io.tables import Table, write_table
from bagvox.io.utterances import cut
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.settings.options import format_options
from bagvox.steps.context import Context

RECORDINGS_PER_TASK = 64

Recording = tuple[Source, dict[str, Segment]]


def run(context: Context, source: Path, out: Path, frontend: str, max_rate: int) -> None:
    data = replace(read_data_dir(source), spk2person=Table(), utt2person=Table())  # no system may see who is who
    extraction = context.settings.extraction(frontend)
    if data.wav:
        extraction = _limited(extraction, max_rate or extraction.mfcc.rate, frontend)
        recordings = [(parse_source(data.wav[name]), cuts) for name, cuts in data.recordings().items()]
        data = replace(data, mfcc_conf=format_options(extraction.mfcc))
        state: object = [audio.state() for audio, _ in recordings]
    else:
        state = {file: stamp(file) for file in map(archive.entry_file, [*data.feats.values(), *data.vad.values()])}
    work = Work(out, "make_mfcc", [out, vars(data), extraction.vad, state], ["utt2spk", "feats.scp", "vad.scp"])
    if not context.start(work, f"features of {len(data.utt2spk)} utterances"):
        return

    if data.wav:
        shares = enumerate(split(recordings, RECORDINGS_PER_TASK), 1)
        tasks = [task(work.scratch / f"{n}.json", _extract, work.staging, share, extraction) for n, share in shares]
    else:
        entries = [(name, data.feats[name], data.vad.get(name)) for name in sorted(data.utt2spk)]
        parts = enumerate(split(entries, RECORDINGS_PER_TASK), 1)
        tasks = [task(work.scratch / f"{n}.json", _copy, work.staging, part, extraction.vad) for n, part in parts]
    context.jobs.run(work, "make_mfcc", tasks)

    if not data.vad:
        write_lines(work.staging / VAD_CONF, format_options(extraction.vad))
    if data.wav:
        write_lines(work.staging / "frame_shift", [f"{extraction.mfcc.frame_shift / 1000:g}"])
    _write_lists(work, data, tasks)
    work.publish()


def _limited(extraction: Extraction, rate: int, frontend: str) -> Extraction:
    try:
        return replace(extraction, mfcc=extraction.mfcc.limited_to(rate))
    except ValueError as error:
        raise BagvoxError(f"{frontend} does not suit audio at {rate} Hz: {error}") from None


def _write_lists(work: Work, data: DataDir, tasks: list[Task]) -> None:
    data, lengths = replace(data, feats=Table(), vad=Table()), {}
    for done in tasks:
        feats_ark, vad_ark = _archives(work.directory, done.output)
        for name, (feats_offset, vad_offset, length) in read_json(done.output).items():
            data.feats[name], data.vad[name] = f"{feats_ark}:{feats_offset}", f"{vad_ark}:{vad_offset}"
            lengths[name] = length
    data.write(work.staging)
    if all(lengths.values()):  # Kaldi's validator refuses a count of zero
        write_table(work.staging / "utt2num_frames", lengths)


def _archives(directory: Path, index: Path) -> tuple[Path, Path]:
    return directory / f"data/raw_mfcc.{index.stem}.ark", directory / f"data/vad.{index.stem}.ark"


def _extract(index: Path, staging: Path, recordings: list[Recording], extraction: Extraction) -> None:
    def features() -> Iterator[tuple[str, Floats, Bools]]:
        options = extraction.mfcc
        for source, segments in recordings:
            audio = read_audio(source)
            allowed = options.allow_downsample if audio.rate > options.rate else options.allow_upsample
            if audio.rate != options.rate and not allowed:
                remedy = "set allow-downsample" if audio.rate > options.rate else f"give --max-rate {audio.rate}"
                raise BagvoxError(
                    f"{source.path or source.entry()} is at {audio.rate} Hz, not {options.rate}; {remedy}"
                )
            for name, segment in segments.items():
                yield name, *extraction(cut(audio, name, segment), audio.rate)

    _write_archives(index, staging, features())


def _copy(index: Path, staging: Path, entries: list[tuple[str, str, str | None]], options: VadOptions) -> None:
    """Take features that came in place of audio."""

    def features() -> Iterator[tuple[str, Floats, Bools]]:
        for name, feats, vad in entries:
            cepstra = archive.read_matrix(feats)
            yield (
                name,
                cepstra,
                archive.read_vector(vad) > 0.5 if vad else detect_voice(cepstra[:, :1].ravel(), options),
            )

    _write_archives(index, staging, features())


def _write_archives(index: Path, staging: Path, features: Iterable[tuple[str, Floats, Bools]]) -> None:
    feats_path, vad_path = _archives(staging, index)
    with replacing(feats_path) as feats, replacing(vad_path) as vad:
        entries = {
            name: [
                archive.append(feats, name, cepstra),
                archive.append(vad, name, voiced.astype("f")),
                len(voiced),
            ]
            for name, cepstra, voiced in features
        }
    write_json(index, entries)
