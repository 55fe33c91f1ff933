"""Whole runs and commands beside those of an earlier commit, with the same Python and the same libraries."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from bench import PAPER_SYSTEMS, Bench, Watched, disk_bytes
from generated import write_ten_million
from rows import Row, agree

from bagvox.api import Model, Speakers, read_trials
from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.recogniser.store import DATABASE
from bagvox.trials.reading import read_scores

RELEASE_COMMIT = "4b85abb"
PEER = "bagvox 0.1.0"
BAGVOX = (sys.executable, "-P", "-m", "bagvox")
ENROLLED = 1000
COMMANDS = {"compare": "two files of 10 s", "identify": f"among {ENROLLED:,}"}  # and the work that each is given


def _release_tree(bench: Bench) -> Path:
    """Return the release's source tree. On first use it is unpacked, and its kernels are compiled by a short run."""
    tree = bench.exp / "release"
    if not tree.exists():
        unpacked = bench.scratch / "release"
        unpacked.mkdir()
        tar_file = bench.scratch / "release.tar"
        bench.call("git", "-C", bench.context.recipe, "archive", "--output", tar_file, RELEASE_COMMIT)
        bench.call("tar", "-xf", tar_file, "-C", unpacked)
        unpacked.rename(tree)
        bench.call(sys.executable, "-m", "compileall", "-q", tree / "src")
        bench.call(*_importing_from(tree), tree / "run.sh", "--stop-stage", 1)
    return tree


def _importing_from(tree: Path) -> list[object]:
    """Return the start of a command that makes Python take bagvox from this tree."""
    return ["env", f"PYTHONPATH={tree}/src"]


def _run_seconds(bench: Bench, tree: Path, out: Path, systems: str) -> float:
    """Time a tree's run.sh from nothing, with two jobs, into the folder `out`."""
    shutil.rmtree(out, ignore_errors=True)
    places = ("--corpus", "kaldi", "--corpus-dir", bench.corpus, "--data", out / "data", "--exp", out / "exp")
    return bench.watch(*_importing_from(tree), tree / "run.sh", *places, "--systems", systems, "--nj", 2).seconds


def papers(bench: Bench) -> Iterator[Row]:
    """Run the papers' six systems. The sides take turns, and each has its better time of two."""
    release = _release_tree(bench)
    their_run = bench.scratch / "theirs"
    our_run = bench.scratch / "ours"
    peer_seconds = []
    our_seconds = []
    for _ in range(2):
        peer_seconds.append(_run_seconds(bench, release, their_run, PAPER_SYSTEMS))
        our_seconds.append(_run_seconds(bench, bench.context.recipe, our_run, PAPER_SYSTEMS))
    agreement = _score_agreement(bench, their_run, our_run)
    yield Row("./run.sh, the six paper systems, 2 jobs", PEER, min(peer_seconds), min(our_seconds), agreement)


def everything(bench: Bench) -> Iterator[Row]:
    """Run each side's default systems.

    Ours is more work: its `best` trains on an augmented background, and its model checks for unusual recordings.
    """
    their_run = bench.exp / "release_run"  # is kept, since `commands` needs its model
    our_run = bench.scratch / "ours"
    peer_seconds = _run_seconds(bench, _release_tree(bench), their_run, "auto")
    our_seconds = _run_seconds(bench, bench.context.recipe, our_run, "auto")
    sizes = f"{disk_bytes(our_run) / 1e9:.2f} GB on disk; its {disk_bytes(their_run) / 1e9:.2f}"
    agreement = _score_agreement(bench, their_run, our_run)
    yield Row("./run.sh, all systems, 2 jobs", PEER, peer_seconds, our_seconds, f"{agreement}; {sizes}")


def _score_agreement(bench: Bench, their_run: Path, our_run: Path) -> str:
    trials = read_trials(bench.data / "trials")

    def scores(run: Path) -> Floats:
        return np.array([read_scores(run / "exp/scores" / system, trials) for system in PAPER_SYSTEMS.split(",")])

    return agree("the paper systems' scores", float(np.abs(scores(our_run) - scores(their_run)).max()), 0.01)


def ten_million(bench: Bench) -> Iterator[Row]:
    """Evaluate ten million trials, with few distinct tests and with many."""
    command = (*BAGVOX, "evaluate", "trials", "scores", "--json")
    for models, tests in ((1000, 10_000), (10_000, 1_000_000)):
        write_ten_million(bench.scratch, models, tests)
        theirs = bench.watch(*_importing_from(_release_tree(bench)), *command)
        ours = bench.watch(*command)
        gap = np.abs(_eer_and_interval(theirs.printed) - _eer_and_interval(ours.printed)).max()
        outputs = f"{agree('EERs and intervals', gap, 1e-4)}; {ours.memory_bytes / 1e9:.1f} GB"
        work = f"bagvox evaluate, 10 million trials of {models:,} models and {tests:,} tests"
        yield Row(work, PEER, theirs.seconds, ours.seconds, outputs)


def _eer_and_interval(printed: str) -> Floats:
    figures = json.loads(printed)["verification"]["scores"]
    return np.array([figures["eer"], *figures["eer_ci"]])


def commands(bench: Bench) -> Iterator[Row]:
    """Run `compare` and `identify` with the model that each side's default run exports, and with our ready model."""
    release = _release_tree(bench)
    their_model = bench.exp / "release_run/exp/model"
    if not their_model.exists():
        _run_seconds(bench, release, bench.exp / "release_run", "auto")
    bench.call(bench.context.recipe / "run.sh", "--exp", bench.exp, "--stage", 7, "--stop-stage", 7)
    bench.write_pair()

    their_program = (*_importing_from(release), *BAGVOX)
    bench.call(*their_program, "enroll", "--model", their_model, "--speakers", "theirs", "0", "a.wav")
    _fill_store(bench.scratch / "theirs")
    theirs = {command: _best_of_seven(bench, their_program, command, "theirs", their_model) for command in COMMANDS}

    for name, model in (("best", bench.exp / "model"), ("the ready model", None)):
        store = Speakers(bench.scratch / name, Model(model))
        store.enroll("0", bench.scratch / "a.wav")
        _fill_store(bench.scratch / name)
        store.enroll("0", bench.scratch / "a.wav")  # which gives all of them their templates
        for command, work in COMMANDS.items():
            peer = theirs[command]
            ours = _best_of_seven(bench, BAGVOX, command, name, model)
            sizes = f"{ours.memory_bytes / 1e6:.0f} MB; its {peer.memory_bytes / 1e6:.0f}"
            yield Row(f"bagvox {command}, {work}, with {name}", PEER, peer.seconds, ours.seconds, sizes)


def _best_of_seven(bench: Bench, program: Sequence[object], command: str, store: str, model: Path | None) -> Watched:
    """Return the fastest run of `compare` or `identify`. Without a `model`, it uses the ready one."""
    arguments: list[object] = ["--model", model] if model else []
    if command == "compare":
        arguments += ["a.wav", "b.wav"]
    else:
        arguments += ["b.wav", "--speakers", store]
    best = min(bench.watch(*program, command, *arguments, answers=True) for _ in range(7))
    if "score" not in best.printed:
        raise BagvoxError(f"{command} gave no score: {best.printed}")
    return best


def _fill_store(store: Path) -> None:
    """Copy the voiceprint of speaker 0 until there are ENROLLED, in our store or in the release's."""
    with closing(sqlite3.connect(store / DATABASE)) as database, database:
        copies = ["INSERT INTO speakers SELECT ?, seconds, recordings, arrays FROM speakers WHERE name = '0'"]
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'recordings'").fetchall():
            copies = [
                "INSERT INTO speakers SELECT ?, seconds, recordings FROM speakers WHERE name = '0'",
                "INSERT INTO recordings SELECT NULL, ?, file, seconds, digests, arrays FROM recordings WHERE name='0'",
            ]
        for copy in copies:
            database.executemany(copy, ([str(number)] for number in range(1, ENROLLED)))
