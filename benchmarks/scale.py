"""Time, memory and disk on generated data of the size of NIST's evaluations and of VoxCeleb."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench import PAPER_SYSTEMS, Bench, chosen, disk, measure_all
from generated import voices, write_evaluation, write_vectors

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio
from bagvox.files import replacing
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.tables import Table
from bagvox.recipe.context import Context
from bagvox.seeds import stream
from bagvox.trials.trial_list import make_trials

Rows = Iterator[list[str]]


def run(context: Context, corpus: Path, exp: Path, only: tuple[str, ...]) -> None:
    cases = chosen([sre, background, recording, voxceleb, change], only)
    caption = f"On generated data, with {context.jobs.count} jobs"
    measure_all(context, corpus, 1, cases, exp / "scale.txt", caption, ["Work", "Seconds", "Memory, GB", "<exp>, GB"])


def measure(bench: Bench, work: str, *command: object, output: Path | None = None) -> list[str]:
    """The work, its seconds, the GB of memory of all its processes, and the GB that `output` takes."""
    seconds, memory, _ = bench.watch(*command)
    return [work, f"{seconds:.1f}", f"{memory / 1e9:.2f}", f"{disk(output) / 1e9:.1f}" if output else ""]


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
    mixes = np.eye(pool.shape[1]) + rng.normal(0, 0.02, (1000, pool.shape[1], pool.shape[1]))
    mixes[:, :, 0] = np.eye(pool.shape[1])[0]  # the energy stays as it is

    def speech(speaker: int, seconds: int) -> Floats:
        starts = rng.integers(len(pool) - 300, size=seconds // 3)
        return np.asarray(np.concatenate([pool[start : start + 300] for start in starts]) @ mixes[speaker])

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
            long = np.resize(np.roll(samples, number * len(samples) // 4), minutes * 60 * rate)
            bench.write_wav(corpus / f"{part}-{name}.wav", long, rate)
        for part in ("enroll", "test"):
            DataDir(Table({"a": "a", "b": "b"}), Table({n: str(corpus / f"{part}-{n}.wav") for n in "ab"})).write(
                corpus / part
            )
        bench.call(
            *_run(bench, corpus, "--background-dir", bench.data / "background", "--systems", "all", "--stop-stage", 4)
        )
        step = bench.context.recipe / "steps/make_mfcc.sh", "--nj", 1, corpus / "test", corpus / "mfcc"
        yield measure(bench, f"Two recordings of {minutes} minutes: features, with one job", *step)
        yield measure(
            bench,
            "... enrolling two and testing two, all systems: stages 5 and 6",
            *_run(bench, corpus, "--stage", 5, "--stop-stage", 6),
        )


def voxceleb(bench: Bench) -> Rows:
    """Its shape in vectors: a background of 7,000 speakers, and the 580,000 pairs of its longest trial list."""
    write_vectors(others := bench.scratch / "background", voices("background", 7000), 172)
    write_evaluation(corpus := bench.scratch / "tested")
    command = _run(bench, corpus, "--background-dir", others)
    work = "1.2 million background vectors, 145,000 tested, 580,000 pairs: stages 0 to 8"
    yield measure(bench, work, *command, output=Path(f"{corpus}.exp"))


def change(bench: Bench) -> Rows:
    """What it costs to change one recording, which is here one of the background."""
    corpus, data = bench.scratch / "corpus", read_data_dir(bench.data / "background")
    shutil.copytree(bench.corpus, corpus)
    name = min(data.utt2spk)
    audio, data.wav[data.segment(name).recording] = read_audio(data.source(name)), str(corpus / "changed.wav")
    data.write(corpus / "background")
    for work, gain in (("Stages 0 and 1", 1), ("... again, after one recording has changed", 0.5)):
        bench.write_wav(corpus / "changed.wav", gain * audio.samples, audio.rate)
        yield measure(bench, work, *_run(bench, corpus, "--stop-stage", 1))
