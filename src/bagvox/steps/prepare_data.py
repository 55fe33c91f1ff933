"""Stage 0: run a corpus's script from `local/`, check what it returns, and write the lists."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

from bagvox.corpus.checks import check
from bagvox.corpus.inspection import Finding, Findings, inspect
from bagvox.corpus.protocol import SETS, Corpus, Request
from bagvox.corpus.scripts import corpus_script
from bagvox.io.archive import entry_file
from bagvox.io.datadir import DataDir
from bagvox.io.files import stamp, write_json, write_lines
from bagvox.io.sources import parse_source
from bagvox.jobs.work import Work, fingerprint
from bagvox.program import say
from bagvox.steps.context import Context

SUMMARY = "corpus.json"


def run(context: Context, out: Path, corpus: str, corpus_dir: Path | None, seed: int) -> None:
    script = corpus_script(context.recipe, corpus)
    sys.path.insert(0, str(script.parent))
    request = Request(corpus, corpus_dir, out, seed, context)
    prepared: Corpus = importlib.import_module(script.stem).prepare(request)

    trials = prepared.trials
    labels = None if trials.targets is None else fingerprint(trials.targets.tobytes().hex())
    inputs = [corpus, prepared.description, prepared.notes, prepared.synthetic, trials.digest(), labels]
    inputs += [sys.executable, len(request.problems), *map(_state, prepared.sets().values())]
    work = Work(out, "prepare_data", inputs, [*SETS, "trials", SUMMARY])
    count = sum(len(data.utt2spk) for data in prepared.sets().values())
    if not context.start(work, f"checking {count} utterances and {len(trials)} trials"):
        return
    findings = inspect(prepared, context.jobs, work)
    check(prepared, findings, request.problems)
    request.problems.raise_if_any()

    summary = _summary(corpus, prepared, findings)
    for name, data in prepared.sets().items():
        _make_readable_by_kaldi(data, findings.by_set[name])
        data.write(work.staging / name)
    trials.write(work.staging / "trials")
    write_lines(work.staging / "sample_rate", [str(min(finding.rate for finding in findings.all()))])
    write_json(work.staging / SUMMARY, summary)
    work.publish()
    say(f"  {prepared.description}")
    for note in prepared.notes:
        say(f"  {note}")


def _state(data: DataDir) -> object:
    archives = {file: stamp(file) for file in set(map(entry_file, [*data.feats.values(), *data.vad.values()]))}
    return vars(data), {key: parse_source(entry).state() for key, entry in data.wav.items()}, archives


def _make_readable_by_kaldi(data: DataDir, found: dict[str, Finding]) -> None:
    """Kaldi's programs read only 16-bit RIFF, so other files get a pipe through `bagvox wav`."""
    for recording, segments in data.recordings().items() if data.wav else ():
        source = parse_source(data.wav[recording])
        if source.path and source.channel is None and not found[next(iter(segments))].kaldi_reads:
            source = replace(source, channel=1)
        data.wav[recording] = source.entry()


def _summary(name: str, corpus: Corpus, findings: Findings) -> dict[str, object]:
    """Describe the corpus, adding what the inspection found to its notes."""
    rates = sorted({finding.rate for finding in findings.all()})
    if len(rates) > 1:
        listed = ", ".join(map(str, rates))
        corpus.notes.append(f"The audio is at {listed} Hz. All of it is processed at {rates[0]} Hz or less.")
    unchosen = sum(
        finding.channels > 1 and data.source(utterance).channel is None
        for part, data in corpus.sets().items()
        for utterance, finding in findings.by_set[part].items()
    )
    if unchosen:
        corpus.notes.append(f"{unchosen} utterances have several channels and name none. The first is used.")
    sets = {
        part: {
            "speakers": len(data.spk2utt()),
            "utterances": len(data.utt2spk),
            "seconds": round(sum(finding.seconds for finding in findings.by_set[part].values()), 2),
        }
        for part, data in corpus.sets().items()
    }
    return {
        "name": name,
        "description": corpus.description,
        "synthetic": corpus.synthetic,
        "audio": bool(corpus.test.wav),
        "sets": sets,
        "trials": len(corpus.trials),
        "labelled": corpus.trials.targets is not None,
        "notes": corpus.notes,
    }
