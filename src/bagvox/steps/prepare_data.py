"""Stage 0: run a corpus's script from `local/`, check what it returns, and write the lists."""

import importlib
import sys
from dataclasses import asdict, replace
from pathlib import Path

from bagvox.audio.sources import parse_source
from bagvox.corpus.checks import check
from bagvox.corpus.exclusion import ListOptions, exclude
from bagvox.corpus.inspection import Finding, Findings, inspect
from bagvox.corpus.pairing import fit_to_sets
from bagvox.corpus.protocol import SETS, Corpus
from bagvox.corpus.rates import NARROW_LIST, common_rate, narrow_audio, rate_notes
from bagvox.corpus.request import BACKGROUND_PREFIX, Request
from bagvox.errors import BagvoxError, counted
from bagvox.files import write_json, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import write_table
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.corpus_scripts import corpus_script
from bagvox.recipe.storage.utterances import NO_ENERGY, lack_energy, origins_of
from bagvox.recipe.work import Work
from bagvox.settings.selection import SUMMARY


def run(
    context: Context,
    out: Path,
    corpus: str,
    corpus_dir: Path | None,
    key: Path | None,
    trials: Path | None,
    background_dir: Path | None,
    seed: int,
) -> None:
    script = corpus_script(context.recipe, corpus)
    sys.path.insert(0, str(script.parent))
    sys.dont_write_bytecode = True  # on a full disk, Python 3.11 can leave half a .pyc, which stops every later run
    paths = {"corpus-dir": corpus_dir, "key": key, "trials": trials, "background-dir": background_dir}
    request = Request(corpus, out, seed, context, paths)
    prepared = fit_to_sets(importlib.import_module(script.stem).prepare(request))
    request.refuse_unused()
    prepared.notes += request.notes
    if excluded := request.options(ListOptions, "lists").exclude:
        prepared = exclude(prepared, excluded, request.problems)

    _keep_vectors_of_all(prepared)

    pairs, origins = prepared.trials, {name: origins_of(data) for name, data in prepared.sets().items()}
    inputs = [corpus, prepared.description, prepared.notes, prepared.synthetic, pairs.digest(), pairs.targets]
    inputs += [prepared.own_voices, prepared.cost, sys.executable, len(request.problems), origins]
    inputs += map(_state, prepared.sets().values())
    work = Work(out, "prepare_data", inputs, [*SETS, "trials", SUMMARY])
    count = sum(len(data.utt2spk) for data in prepared.sets().values())
    if not context.start(work, f"checking {count} utterances and {len(pairs)} trials"):
        return
    findings = inspect(prepared, origins, context.jobs, work, context.force)
    check(prepared, findings, request.problems)
    request.problems.raise_if_any(
        "To go on without bad or shared audio, list its ids in a file: see --lists.exclude in docs/corpora.md."
    )

    prepared.notes += rate_notes(findings)
    if lack_energy(prepared.sets().values()):
        prepared.notes.append(NO_ENERGY)
    prepared.notes += (note for name, data in prepared.sets().items() for note in data.order_notes(name))
    summary = _summary(corpus, prepared, findings)
    for name, data in prepared.sets().items():
        if data.wav:
            _make_readable_by_kaldi(data, findings.by_set[name])
        data.write(work.staging / name)
    pairs.write(work.staging / "trials")
    write_lines(work.staging / "sample_rate", [str(common_rate(findings))])
    if narrow := narrow_audio(findings):
        write_table(work.staging / NARROW_LIST, narrow)
    write_json(work.staging / SUMMARY, summary)
    work.publish()
    say(f"  {prepared.description}")
    for note in prepared.notes:
        say(f"  {note}")


def _keep_vectors_of_all(corpus: Corpus) -> None:
    """Drop vectors that only some sets have. Where a set has only vectors, drop the others' audio and features."""
    sets = corpus.sets()
    lacking = [name for name, data in sets.items() if data.utt2spk and not data.vectors]
    if lacking and any(data.vectors for data in sets.values()):
        fault = f"{' and '.join(lacking)} has no xvector.scp or ivector.scp"
        if any(data.vectors and not data.wav and not data.feats for data in sets.values()):
            raise BagvoxError(f"some sets have only vectors, and {fault}; give vectors for all three, or audio")
        corpus.notes.append(f"The corpus's vectors are not used, since {fault}.")
        for data in sets.values():
            data.vectors.clear()
            data.num_utts.clear()
    elif any(data.vectors and not data.wav and not data.feats for data in sets.values()):
        for data in sets.values():
            for table in (data.wav, data.feats, data.vad):
                table.clear()


def _state(data: DataDir) -> object:
    return fingerprint(vars(data), entries_state([*data.feats.values(), *data.vad.values(), *data.vectors.values()]))


def _make_readable_by_kaldi(data: DataDir, found: dict[str, Finding]) -> None:
    """Kaldi's programs read only 16-bit RIFF, so other files get a pipe through `bagvox wav`."""
    for recording, segments in data.recordings().items():
        source = parse_source(data.wav[recording])
        finding = found[next(iter(segments))]
        if source.path and finding.kaldi_reads and finding.channels == 1:
            source = replace(source, channel=None)
        elif source.path and (source.channel is None or finding.channels == 1):
            source = replace(source, channel=1)
        data.wav[recording] = source.entry()


def _summary(name: str, corpus: Corpus, findings: Findings) -> dict[str, object]:
    """Describe the corpus, adding what the inspection found to its notes."""
    unchosen = [
        utterance
        for part, data in corpus.sets().items()
        for utterance, finding in findings.by_set[part].items()
        if finding.channels > 1 and data.source(utterance).channel is None
    ]
    corpus.notes += counted("Utterances with several channels, of which only the first is used", unchosen)
    evaluated = {data.person(utterance) for data in (corpus.enroll, corpus.test) for utterance in data.utt2spk}
    outsiders = {
        corpus.background.person(utterance).removeprefix(BACKGROUND_PREFIX) for utterance in corpus.background.utt2spk
    }
    if namesakes := sorted(evaluated & outsiders):
        corpus.notes.append(
            f"Some ids are both in --background-dir and enrolled or tested ({len(namesakes)}, such as {namesakes[0]}). "
            "They are taken for different people; if they are not, the figures are optimistic."
        )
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
        "own_voices": corpus.own_voices,
        "cost": asdict(corpus.cost),
        "audio": bool(corpus.test.wav),
        "features": bool(corpus.test.feats),
        "vectors": bool(corpus.test.vectors),
        "sets": sets,
        "trials": len(corpus.trials),
        "labelled": corpus.trials.targets is not None,
        "notes": corpus.notes,
    }
