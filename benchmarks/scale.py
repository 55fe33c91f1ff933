"""Time, memory and disk on generated data of the size of a NIST evaluation."""

import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench import Bench, chosen, measure_all

from bagvox.arrays import Floats
from bagvox.files import replacing, write_lines
from bagvox.io.audio import read_audio, write_wav
from bagvox.io.datadir import DataDir, read_data_dir
from bagvox.io.trials import make_trials
from bagvox.jobs.context import Context
from bagvox.kaldi import archive
from bagvox.kaldi.tables import Table
from bagvox.seeds import stream

PAPER_SYSTEMS = "vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging"
# It reports the largest resident size of any one process below it. A small parent keeps its own out of that.
WATCHER = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=2, check=True); " \
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"  # fmt: skip

Rows = Iterator[list[str]]


def run(context: Context, corpus: Path, exp: Path, only: tuple[str, ...]) -> None:
    caption, header = (
        f"On generated data, with {context.jobs.count} jobs",
        ["Work", "Seconds", "Largest process, GB", "Disk, GB"],
    )
    measure_all(
        context, corpus, 1, chosen([sre, background, recording, evaluate], only), exp / "scale.txt", caption, header
    )


def measure(bench: Bench, work: str, *command: object, output: Path | None = None) -> list[str]:
    """The work, its seconds, its largest process in GB, and the GB that `output` takes."""
    start = time.perf_counter()
    kilobytes = int(bench.call(sys.executable, "-c", WATCHER, *command))
    seconds, files = time.perf_counter() - start, output.rglob("*") if output else ()
    disk = f"{sum(path.stat().st_size for path in files if path.is_file()) / 1e9:.1f}" if output else ""
    return [work, f"{seconds:.1f}", f"{kilobytes * 1024 / 1e9:.2f}", disk]


def _run(bench: Bench, corpus: Path, *options: object) -> list[object]:
    places = "--corpus-dir", corpus, "--data", f"{corpus}.data", "--exp", f"{corpus}.exp"
    return [bench.context.recipe / "run.sh", "--corpus", "kaldi", *places, "--nj", bench.context.jobs.count, *options]


def sre(bench: Bench) -> Rows:
    """The shape of SRE 2000. A generated speaker is stretches of the corpus's cepstra, mixed by their own matrix."""
    corpus, background, rng = bench.scratch / "sre", bench.features("mfcc_gmm", "background"), stream(0, "sre")
    background.data.write(corpus / "background")
    shutil.copytree(background.path / "conf", corpus / "background/conf", dirs_exist_ok=True)
    pool = np.concatenate(
        [archive.read_matrix(each.feats) for each in bench.features("mfcc_gmm", "enroll").utterances.values()]
    )
    voices = np.eye(pool.shape[1]) + rng.normal(0, 0.02, (1000, pool.shape[1], pool.shape[1]))
    voices[:, :, 0] = np.eye(pool.shape[1])[0]  # the energy stays as it is

    def speech(speaker: int, seconds: int) -> Floats:
        starts = rng.integers(len(pool) - 300, size=seconds // 3)
        return np.asarray(np.concatenate([pool[start : start + 300] for start in starts]) @ voices[speaker])

    for part, count, seconds in (("enroll", 1000, 120), ("test", 6000, 30)):
        data = DataDir(mfcc_conf=background.data.mfcc_conf)
        with replacing(path := corpus / f"{part}.ark") as file:
            for number in range(count):
                name = f"generated-{part}{number:04}"
                data.utt2spk[name] = name
                data.feats[name] = f"{path}:{archive.append(file, name, speech(number % 1000, seconds))}"
        data.write(corpus / part)
    make_trials(
        (f"generated-enroll{(test + step) % 1000:04}", f"generated-test{test:04}", step == 0)
        for test in range(6000)
        for step in [0, *(1 + rng.choice(999, 10, replace=False))]
    ).write(corpus / "trials")
    bench.call(*_run(bench, corpus, "--systems", PAPER_SYSTEMS, "--stop-stage", 4))
    work = "1,000 speakers of 2 minutes, 6,000 tests of 30 s, 66,000 trials: stages 5 to 8"
    yield measure(bench, work, *_run(bench, corpus, "--stage", 5), output=Path(f"{corpus}.exp"))


def background(bench: Bench) -> Rows:
    once = read_data_dir(bench.data / "background")
    for times in (1, 10):
        folder, copies = bench.scratch / f"background{times}", [once.prefixed(f"{n}-") for n in range(times)]
        merged = {
            name: Table({k: v for copy in copies for k, v in getattr(copy, name).items()})
            for name in ("utt2spk", "wav", "segments", "spk2gender")
        }
        replace(DataDir(), **merged).write(folder)  # type: ignore[arg-type]
        steps, jobs = bench.context.recipe / "steps", ("--nj", bench.context.jobs.count)
        yield measure(
            bench, f"The background x {times}: features", steps / "make_mfcc.sh", *jobs, folder, folder / "mfcc"
        )
        yield measure(
            bench, f"The background x {times}: UBM", steps / "train_ubm.sh", *jobs, folder / "mfcc", folder / "ubm"
        )


def recording(bench: Bench) -> Rows:
    """Two long enrolments and two long tests, each one file, through every system."""
    enroll = read_data_dir(bench.data / "enroll")
    sounds = [read_audio(enroll.source(name)) for name in enroll.utt2spk]
    samples, rate = np.concatenate([sound.samples for sound in sounds]), sounds[0].rate
    for minutes in (6, 60):
        corpus = bench.scratch / f"minutes{minutes}"
        for number, (part, name) in enumerate((part, name) for part in ("enroll", "test") for name in "ab"):
            with replacing(corpus / f"{part}-{name}.wav") as file:
                write_wav(file, np.resize(np.roll(samples, number * len(samples) // 4), minutes * 60 * rate), rate)
        for part in ("enroll", "test"):
            DataDir(Table({"a": "a", "b": "b"}), Table({n: str(corpus / f"{part}-{n}.wav") for n in "ab"})).write(
                corpus / part
            )
        bench.call(
            *_run(bench, corpus, "--background-dir", bench.data / "background", "--systems", "all", "--stop-stage", 4)
        )
        steps = bench.context.recipe / "steps"
        yield measure(
            bench,
            f"Two recordings of {minutes} minutes: features",
            steps / "make_mfcc.sh",
            "--nj",
            1,
            corpus / "test",
            corpus / "mfcc",
        )
        yield measure(
            bench,
            "... enrolling two and testing two, all systems: stages 5 and 6",
            *_run(bench, corpus, "--stage", 5, "--stop-stage", 6),
        )


def evaluate(bench: Bench) -> Rows:
    """Ten million trials, as a dense list and as a sparse one. The scores are in another order than the trials."""
    rng = stream(0, "evaluate")
    for models, tests, each in ((1000, 10_000, 1000), (10_000, 1_000_000, 10)):
        test = np.repeat(np.arange(tests), each)
        step = np.tile(np.arange(each), tests)
        model, scores = (
            (test + step * (1 if each == models else 1 + test % 997)) % models,
            rng.normal(size=len(test)) + 3 * (step == 0),
        )
        order = np.argsort(model, kind="stable")
        write_lines(bench.scratch / "trials", _lines(model, test, np.where(step == 0, "target", "nontarget")))
        write_lines(bench.scratch / "scores", _lines(model[order], test[order], scores[order].round(6)))
        command = sys.executable, "-P", "-m", "bagvox", "evaluate", "trials", "scores"
        work = f"bagvox evaluate, 10 million trials of {models:,} models and {tests:,} tests"
        yield measure(bench, f"{work}: figures only", *command, "--resamples", 0)
        yield measure(bench, "... with intervals", *command)


def _lines(*columns: np.ndarray) -> Iterator[str]:
    for start in range(0, len(columns[0]), 1 << 16):
        yield from map("model{} test{} {}".format, *(column[start : start + (1 << 16)].tolist() for column in columns))
