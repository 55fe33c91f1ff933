"""Who talks when in each recording of a wav.scp: an RTTM, and a data directory with a speaker for each talker."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from bagvox.audio.channels import take_channels
from bagvox.audio.sources import MIX, Source, parse_source
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.extractors.onnx_files import network_digest
from bagvox.files import read_json, write_json, write_lines
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.existing import existing_recordings
from bagvox.kaldi.rttm import RttmTurn, rttm_lines
from bagvox.kaldi.tables import read_table
from bagvox.program import say, shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import task
from bagvox.recipe.work import Work
from bagvox.recogniser.model import Model
from bagvox.talkers.finding import Passage, joined_turns

COUNTS = "reco2num_spk"  # Kaldi's list of how many talk in each recording
OUTPUTS = ("rttm", "wav.scp", "segments", "utt2spk", "spk2utt")


def run(context: Context, source: Path, out: Path, model: Path | None, num_talkers: int) -> None:
    if source.resolve() == out.resolve():
        raise BagvoxError(f"{shown(out)} is the source itself; name a new directory")
    if num_talkers < 0:
        raise BagvoxError("--num-talkers must not be negative")
    sources = {name: parse_source(entry) for name, entry in sorted(existing_recordings(source).items())}
    for name in sources:
        other = re.fullmatch(r"(.*)-channel\d+", name)
        if other and other[1] in sources:
            raise BagvoxError(f"{shown(source)}: the id {name} is needed for a channel of {other[1]}; rename it")
    counts = dict.fromkeys(sources, num_talkers) if num_talkers else _read_counts(source / COUNTS)
    opened = _open_model(model)  # this also downloads its network, which the jobs may be unable to
    network = network_digest(opened.network_file) if opened.has_network else None
    inputs = [{name: audio.state() for name, audio in sources.items()}, counts, opened.description.to_dict(), network]
    work = Work(out, "diarize", inputs, OUTPUTS)
    if not context.start(work, f"finding the talkers in {len(sources)} recordings"):
        return

    # A recording may last hours, so each is a task of its own.
    tasks = {}
    for number, (name, audio) in enumerate(sources.items()):
        tasks[name] = task(work.scratch / f"{number}.json", _diarise, model, audio, counts.get(name))
    context.jobs.run(work, "diarize", list(tasks.values()))

    data = DataDir()
    lines = []
    silent = []
    for name, finished in tasks.items():
        found = read_json(finished.output)
        talkers = [[Passage(*passage) for passage in passages] for passages in found["talkers"]]
        if not talkers:
            silent.append(name)
        audio = sources[name] if found["kaldi_reads"] else replace(sources[name], channel=sources[name].channel or MIX)
        lines += rttm_lines(name, _add_recording(data, name, audio, talkers))
    write_lines(work.staging / "rttm", lines)
    data.write(work.staging)
    work.publish()
    say(f"    {len(data.spk2utt())} talkers, in {len(data.utt2spk)} turns")
    for note in counted("Recordings without speech", silent) + data.order_notes(shown(out)):
        say(f"    {note}")


def _read_counts(path: Path) -> Mapping[str, int]:
    problems = Problems()
    table = read_table(path, problems, "recording count")
    for name, count in table.items():
        if not count.isdecimal() or not int(count):
            table.complain(problems, name, f"'{count}' is not a number of talkers")
    problems.raise_if_any()
    return {name: int(count) for name, count in table.items()}


@cache
def _open_model(directory: Path | None) -> Model:
    return Model(directory)


def _diarise(output: Path, model: Path | None, source: Source, count: int | None) -> None:
    audio = take_channels(source, source.channel or MIX)
    conversation = _open_model(model).hear_talkers(source.path or source.entry(), audio, count)
    kaldi_reads = audio.mix.kaldi_reads and audio.mix.channels == 1
    write_json(output, {"kaldi_reads": kaldi_reads, "talkers": [talker.passages for talker in conversation.talkers]})


def _add_recording(data: DataDir, name: str, audio: Source, talkers: list[list[Passage]]) -> list[RttmTurn]:
    """Add each turn as an utterance, and return the turns. A channel that was heard apart becomes a recording."""
    turns = []
    for number, passages in enumerate(talkers, 1):
        speaker = f"{name}-talker{number}"
        turns += [RttmTurn(start, end, speaker) for start, end in joined_turns(passages)]
        for start, end, channel in passages:
            is_apart = channel not in (MIX, audio.channel)
            recording = f"{name}-channel{channel}" if is_apart else name
            data.wav[recording] = (replace(audio, channel=channel) if is_apart else audio).entry()
            utterance = f"{speaker}-{round(100 * start):07d}-{round(100 * end):07d}"
            data.utt2spk[utterance] = speaker
            data.segments[utterance] = f"{recording} {start:.2f} {end:.2f}"
    return turns
