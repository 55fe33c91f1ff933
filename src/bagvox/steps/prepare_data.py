"""Stage 0: run a corpus's script from `local/`, check what it returns, and write the lists."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

from bagvox.audio.sources import parse_source
from bagvox.corpus.checks import check
from bagvox.corpus.exclusion import ListOptions, exclude
from bagvox.corpus.findings import Finding, Findings
from bagvox.corpus.inspection import Origins, inspect
from bagvox.corpus.pairing import fit_to_sets
from bagvox.corpus.protocol import SETS, Corpus
from bagvox.corpus.rates import NARROW_LIST, common_rate, narrow_audio
from bagvox.corpus.request import Request
from bagvox.corpus.summary import inspection_notes, summarise
from bagvox.errors import BagvoxError
from bagvox.files import write_json, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import write_table
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.corpus_scripts import corpus_script
from bagvox.recipe.storage.utterances import origins_of
from bagvox.recipe.work import Work
from bagvox.settings.selection import SUMMARY

ADVICE = "To go on without bad or shared audio, list its ids in a file: see --lists.exclude in docs/corpora.md."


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
    """Write the three data directories and the trial list of the corpus of this name into `out`."""
    paths = {"corpus-dir": corpus_dir, "key": key, "trials": trials, "background-dir": background_dir}
    request = Request(corpus, out, seed, context, paths)
    prepared = _prepare(request)

    origins = {set_name: origins_of(data) for set_name, data in prepared.sets().items()}
    work = Work(out, "prepare_data", _inputs(request, prepared, origins), [*SETS, "trials", SUMMARY])
    if not context.start(work, f"checking {prepared.utterance_count()} utterances and {len(prepared.trials)} trials"):
        return
    findings = inspect(prepared, origins, context.jobs, work, context.force)
    check(prepared, findings, request.problems)
    request.problems.raise_if_any(ADVICE)

    prepared.notes += inspection_notes(prepared, findings)
    _write_lists(work.staging, prepared, findings)
    write_json(work.staging / SUMMARY, summarise(corpus, prepared, findings))
    work.publish()
    say(f"  {prepared.description}")
    for note in prepared.notes:
        say(f"  {note}")


def _prepare(request: Request) -> Corpus:
    """Run the corpus's script, and do to its result what every corpus needs."""
    script = corpus_script(request.context.recipe, request.name)
    sys.path.insert(0, str(script.parent))
    sys.dont_write_bytecode = True  # on a full disk, half a .pyc would stop every later run
    module = importlib.import_module(script.stem)
    corpus = fit_to_sets(module.prepare(request))
    request.refuse_unused()
    corpus.notes += request.notes
    exclusion_list = request.options(ListOptions, "lists").exclude
    if exclusion_list:
        corpus = exclude(corpus, exclusion_list, request.problems)
    _make_sets_alike(corpus)
    return corpus


def _make_sets_alike(corpus: Corpus) -> None:
    """Drop vectors that only some sets have. Where a set has only vectors, drop the others' audio and features."""
    sets = corpus.sets().values()
    some_have_vectors = any(data.vectors for data in sets)
    some_have_only_vectors = any(data.vectors and not data.wav and not data.feats for data in sets)
    without_vectors = [set_name for set_name, data in corpus.sets().items() if data.utt2spk and not data.vectors]
    if some_have_vectors and without_vectors:
        fault = f"{' and '.join(without_vectors)} has no xvector.scp or ivector.scp"
        if some_have_only_vectors:
            raise BagvoxError(f"some sets have only vectors, and {fault}; give vectors for all three, or audio")
        corpus.notes.append(f"The corpus's vectors are not used, since {fault}.")
        for data in sets:
            data.vectors.clear()
            data.num_utts.clear()
    elif some_have_only_vectors:
        for data in sets:
            data.wav.clear()
            data.feats.clear()
            data.vad.clear()


def _inputs(request: Request, corpus: Corpus, origins: Origins) -> list[object]:
    """All that the lists depend on. The step runs again when any of it changes."""
    inputs: list[object] = [
        request.name,
        corpus.description,
        corpus.notes,
        corpus.synthetic,
        corpus.trials.digest(),
        corpus.trials.targets,
        corpus.own_voices,
        corpus.cost,
        sys.executable,  # the pipes in wav.scp name it
        len(request.problems),
        origins,
    ]
    for data in corpus.sets().values():
        archive_entries = [*data.feats.values(), *data.vad.values(), *data.vectors.values()]
        inputs.append(fingerprint(vars(data), entries_state(archive_entries)))
    return inputs


def _write_lists(directory: Path, corpus: Corpus, findings: Findings) -> None:
    for set_name, data in corpus.sets().items():
        if data.wav:
            _make_readable_by_kaldi(data, findings.by_set[set_name])
        data.write(directory / set_name)
    corpus.trials.write(directory / "trials")
    write_lines(directory / "sample_rate", [str(common_rate(findings))])
    bandwidths = narrow_audio(findings)
    if bandwidths:
        write_table(directory / NARROW_LIST, bandwidths)


def _make_readable_by_kaldi(data: DataDir, findings: dict[str, Finding]) -> None:
    """Kaldi's programs read only 16-bit RIFF, so other files get a pipe through `bagvox wav`.

    A source is written as such a pipe when it names a channel.
    """
    for recording, segments in data.recordings().items():
        source = parse_source(data.wav[recording])
        first_utterance = next(iter(segments))
        finding = findings[first_utterance]
        if source.path and finding.kaldi_reads and finding.channels == 1:
            source = replace(source, channel=None)
        elif source.path and (source.channel is None or finding.channels == 1):
            source = replace(source, channel=1)
        data.wav[recording] = source.entry()
