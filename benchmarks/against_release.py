"""Whole runs and commands beside those of an earlier commit, with the same Python and the same libraries."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from bench import PAPER_SYSTEMS, Bench, Row, agree, disk
from generated import write_ten_million

from bagvox.api import Model, Speakers, read_trials
from bagvox.errors import BagvoxError
from bagvox.recogniser.store import DATABASE
from bagvox.trials.reading import read_scores

RELEASE, PEER = "4b85abb", "bagvox 0.1.0"
ENROLLED = 1000


def _release(bench: Bench) -> Path:
    """Its tree, with the kernels compiled."""
    if not (tree := bench.exp / "release").exists():
        (new := bench.scratch / "release").mkdir()
        bench.call("git", "-C", bench.context.recipe, "archive", "--output", bench.scratch / "release.tar", RELEASE)
        bench.call("tar", "-xf", "release.tar", "-C", new)
        new.rename(tree)
        bench.call(sys.executable, "-m", "compileall", "-q", tree / "src")
        bench.call(*_within(tree), tree / "run.sh", "--stop-stage", 1)
    return tree


def _within(tree: Path) -> list[object]:
    return ["env", f"PYTHONPATH={tree}/src"]


def _run(bench: Bench, tree: Path, out: Path, systems: str) -> float:
    shutil.rmtree(out, ignore_errors=True)
    places = "--corpus", "kaldi", "--corpus-dir", bench.corpus, "--data", out / "data", "--exp", out / "exp"
    return bench.watch(*_within(tree), tree / "run.sh", *places, "--systems", systems, "--nj", 2)[0]


def papers(bench: Bench) -> Iterator[Row]:
    """The sides take turns, and each has its better time of two."""
    sides = {bench.scratch / "theirs": _release(bench), bench.scratch / "ours": bench.context.recipe}
    peer, ours = np.min([[_run(bench, tree, out, PAPER_SYSTEMS) for out, tree in sides.items()] for _ in range(2)], 0)
    yield Row("./run.sh, the six paper systems, 2 jobs", PEER, peer, ours, _agreement(bench, *sides))


def everything(bench: Bench) -> Iterator[Row]:
    """Ours is more work: its `best` trains on an augmented background, and its model checks for unusual recordings."""
    sides = {bench.exp / "release_run": _release(bench), bench.scratch / "ours": bench.context.recipe}
    peer, ours = (_run(bench, tree, out, "auto") for out, tree in sides.items())
    theirs, own = (f"{disk(out) / 1e9:.2f}" for out in sides)
    outputs = f"{_agreement(bench, *sides)}; {own} GB on disk; its {theirs}"
    yield Row("./run.sh, all systems, 2 jobs", PEER, peer, ours, outputs)


def _agreement(bench: Bench, *runs: Path) -> str:
    trials, names = read_trials(bench.data / "trials"), PAPER_SYSTEMS.split(",")
    theirs, own = (np.array([read_scores(out / "exp/scores" / name, trials) for name in names]) for out in runs)
    return agree("the paper systems' scores", float(np.abs(own - theirs).max()), 0.01)


def ten_million(bench: Bench) -> Iterator[Row]:
    for models, tests in ((1000, 10_000), (10_000, 1_000_000)):
        write_ten_million(bench.scratch, models, tests)
        command = sys.executable, "-P", "-m", "bagvox", "evaluate", "trials", "scores", "--json"
        (peer, _, theirs), (ours, memory, own) = (bench.watch(*p, *command) for p in (_within(_release(bench)), []))
        first, second = (json.loads(each)["verification"]["scores"] for each in (theirs, own))
        gap = np.abs(np.r_[first["eer"] - second["eer"], np.subtract(first["eer_ci"], second["eer_ci"])]).max()
        work = f"bagvox evaluate, 10 million trials of {models:,} models and {tests:,} tests"
        yield Row(work, PEER, peer, ours, f"{agree('EERs and intervals', gap, 1e-4)}; {memory / 1e9:.1f} GB")


def commands(bench: Bench) -> Iterator[Row]:
    """On the models that each side's default run exports, and on the ready one. The stores repeat one voiceprint."""
    if not (released := bench.exp / "release_run/exp/model").exists():
        _run(bench, _release(bench), bench.exp / "release_run", "auto")
    bench.call(bench.context.recipe / "run.sh", "--exp", bench.exp, "--stage", 7, "--stop-stage", 7)
    bench.write_pair()
    program = sys.executable, "-P", "-m", "bagvox"
    theirs = *_within(_release(bench)), *program
    bench.call(*theirs, "enroll", "--model", released, "--speakers", "theirs", "0", "a.wav")
    _repeat(bench.scratch / "theirs")

    def best_of_seven(start: tuple[object, ...], command: str, store: str, *model: object) -> tuple[float, int]:
        """The seconds, and the bytes of memory."""
        asked = ["a.wav", "b.wav"] if command == "compare" else ["b.wav", "--speakers", store]
        seconds, memory, said = min(bench.watch(*start, command, *model, *asked, answers=True) for _ in range(7))
        if "score" not in said:
            raise BagvoxError(f"{command} gave no score: {said}")
        return seconds, memory

    peers = {each: best_of_seven(theirs, each, "theirs", "--model", released) for each in ("compare", "identify")}
    for name, folder in (("best", bench.exp / "model"), ("the ready model", None)):
        people = Speakers(bench.scratch / name, Model(folder))
        people.enroll("0", bench.scratch / "a.wav")
        _repeat(bench.scratch / name)
        people.enroll("0", bench.scratch / "a.wav")  # which gives all of them their templates
        for command, work in (("compare", "two files of 10 s"), ("identify", f"among {ENROLLED:,}")):
            seconds, memory = best_of_seven(program, command, name, *(["--model", folder] if folder else []))
            sizes = f"{memory / 1e6:.0f} MB; its {peers[command][1] / 1e6:.0f}"
            yield Row(f"bagvox {command}, {work}, with {name}", PEER, peers[command][0], seconds, sizes)


def _repeat(store: Path) -> None:
    """In a way that both versions of the store can read."""
    with closing(sqlite3.connect(store / DATABASE)) as database, database:
        copy = "INSERT INTO speakers SELECT ?, seconds, recordings, arrays FROM speakers WHERE name = '0'"
        database.executemany(copy, ([str(number)] for number in range(1, ENROLLED)))
