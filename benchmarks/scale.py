"""Time, memory and disk on generated data of the size of NIST's evaluations and of VoxCeleb."""

import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cases
import numpy as np
from bench import PAPER_SYSTEMS, Bench, disk_bytes
from generated import voices, write_evaluation, write_vectors
from rows import SCALE_HEADER, ScaleRow

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio
from bagvox.files import replacing
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.tables import Table
from bagvox.recipe.context import Context
from bagvox.seeds import stream
from bagvox.trials.trial_list import make_trials

SRE_SPEAKERS = 1000
SRE_TESTS = 6000
SRE_IMPOSTORS_PER_TEST = 10
STRETCH_SECONDS = 3
STRETCH_FRAMES = 300


def run(context: Context, corpus: Path, exp: Path, only: tuple[str, ...]) -> None:
    """Run the recipe on a corpus as far as its features, and then the cases that `only` names."""
    chosen = cases.choose([sre, background, recording, voxceleb, change], only)
    cases.run_recipe(context, corpus, exp, stop_stage=1)
    rows = cases.measure(context, corpus, exp, chosen)
    cases.publish(exp / "scale.txt", f"On generated data, with {context.jobs.count} jobs", SCALE_HEADER, rows)


def _measure(bench: Bench, work: str, *command: object, output: Path | None = None) -> ScaleRow:
    """Measure a command's time and memory, and the disk that its `output` folder then takes."""
    watched = bench.watch(*command)
    return ScaleRow(work, watched.seconds, watched.memory_bytes, disk_bytes(output) if output else None)


def _exp_of(corpus: Path) -> Path:
    return Path(f"{corpus}.exp")


def _recipe_command(bench: Bench, corpus: Path, *options: object) -> list[object]:
    """Return the command that runs the recipe on a generated corpus, into folders beside it."""
    places = ["--corpus-dir", corpus, "--data", f"{corpus}.data", "--exp", _exp_of(corpus)]
    return [bench.context.recipe / "run.sh", "--corpus", "kaldi", *places, "--nj", bench.context.jobs.count, *options]


def sre(bench: Bench) -> Iterator[ScaleRow]:
    """Run the papers' systems on a corpus of the shape of SRE 2000."""
    corpus = bench.scratch / "sre"
    _write_sre_corpus(bench, corpus)
    bench.call(*_recipe_command(bench, corpus, "--systems", PAPER_SYSTEMS, "--stop-stage", 4))
    work = "1,000 speakers of 2 minutes, 6,000 tests of 30 s, 66,000 trials: stages 5 to 8"
    yield _measure(bench, work, *_recipe_command(bench, corpus, "--stage", 5), output=_exp_of(corpus))


def _write_sre_corpus(bench: Bench, corpus: Path) -> None:
    """Write a corpus of features. A generated speaker is stretches of real cepstra, mixed by their own matrix."""
    real_background = bench.features("mfcc_gmm", "background")
    real_background.data.write(corpus / "background")
    shutil.copytree(real_background.path / "conf", corpus / "background/conf", dirs_exist_ok=True)

    utterances = bench.features("mfcc_gmm", "enroll").utterances.values()
    pool = np.concatenate([archive.read_matrix(utterance.feats) for utterance in utterances])
    dimension = pool.shape[1]
    rng = stream(0, "sre")
    mixes = np.eye(dimension) + rng.normal(0, 0.02, (SRE_SPEAKERS, dimension, dimension))
    mixes[:, :, 0] = np.eye(dimension)[0]  # the energy stays as it is

    def speech(speaker: int, seconds: int) -> Floats:
        starts = rng.integers(len(pool) - STRETCH_FRAMES, size=seconds // STRETCH_SECONDS)
        stretches = [pool[start : start + STRETCH_FRAMES] for start in starts]
        return np.asarray(np.concatenate(stretches) @ mixes[speaker])

    for part, count, seconds in (("enroll", SRE_SPEAKERS, 120), ("test", SRE_TESTS, 30)):
        data = DataDir(mfcc_conf=real_background.data.mfcc_conf)
        path = corpus / f"{part}.ark"
        with replacing(path) as file:
            for number in range(count):
                name = f"generated-{part}{number:04}"
                offset = archive.append(file, name, speech(number % SRE_SPEAKERS, seconds))
                data.utt2spk[name] = name
                data.feats[name] = f"{path}:{offset}"
        data.write(corpus / part)
    make_trials(_sre_trials(rng)).write(corpus / "trials")


def _sre_trials(rng: np.random.Generator) -> Iterator[tuple[str, str, bool]]:
    """Try each test against its own speaker and some others."""
    for test in range(SRE_TESTS):
        impostor_steps = 1 + rng.choice(SRE_SPEAKERS - 1, SRE_IMPOSTORS_PER_TEST, replace=False)
        for step in [0, *impostor_steps]:
            yield f"generated-enroll{(test + step) % SRE_SPEAKERS:04}", f"generated-test{test:04}", step == 0


def background(bench: Bench) -> Iterator[ScaleRow]:
    """Make the features and the UBM of the background, once and ten times over."""
    original = read_data_dir(bench.data / "background")
    steps = bench.context.recipe / "steps"
    jobs = ("--nj", bench.context.jobs.count)
    for times in (1, 10):
        folder = bench.scratch / f"background{times}"
        _repeated(original, times).write(folder)
        work = f"The background x {times}"
        yield _measure(bench, f"{work}: features", steps / "make_mfcc.sh", *jobs, folder, folder / "mfcc")
        yield _measure(bench, f"{work}: UBM", steps / "train_ubm.sh", *jobs, folder / "mfcc", folder / "ubm")


def _repeated(data: DataDir, times: int) -> DataDir:
    """List the same audio several times, under different names."""
    merged = DataDir()
    for number in range(times):
        copy = data.prefixed(f"{number}-")
        merged.utt2spk.update(copy.utt2spk)
        merged.wav.update(copy.wav)
        merged.segments.update(copy.segments)
        merged.spk2gender.update(copy.spk2gender)
    return merged


def recording(bench: Bench) -> Iterator[ScaleRow]:
    """Take two long enrolments and two long tests, each one file, through every system."""
    enroll = read_data_dir(bench.data / "enroll")
    sounds = [read_audio(enroll.source(name)) for name in enroll.utt2spk]
    samples = np.concatenate([sound.samples for sound in sounds])
    for minutes in (6, 60):
        corpus = bench.scratch / f"minutes{minutes}"
        _write_long_recordings(bench, corpus, samples, sounds[0].rate, minutes)
        options = ("--background-dir", bench.data / "background", "--systems", "all", "--stop-stage", 4)
        bench.call(*_recipe_command(bench, corpus, *options))

        work = f"Two recordings of {minutes} minutes: features, with one job"
        make_mfcc = bench.context.recipe / "steps/make_mfcc.sh"
        yield _measure(bench, work, make_mfcc, "--nj", 1, corpus / "test", corpus / "mfcc")
        work = "... enrolling two and testing two, all systems: stages 5 and 6"
        yield _measure(bench, work, *_recipe_command(bench, corpus, "--stage", 5, "--stop-stage", 6))


def _write_long_recordings(bench: Bench, corpus: Path, samples: Floats, rate: int, minutes: int) -> None:
    """Write an enrolment and a test for the speakers a and b. Each loops `samples` from a different quarter."""
    parts = ("enroll", "test")
    speakers = ("a", "b")
    for quarter, (part, speaker) in enumerate(product(parts, speakers)):
        looped = np.resize(np.roll(samples, quarter * len(samples) // 4), minutes * 60 * rate)
        bench.write_wav(corpus / f"{part}-{speaker}.wav", looped, rate)
    for part in parts:
        utt2spk = Table({speaker: speaker for speaker in speakers})
        wav = Table({speaker: str(corpus / f"{part}-{speaker}.wav") for speaker in speakers})
        DataDir(utt2spk, wav).write(corpus / part)


def voxceleb(bench: Bench) -> Iterator[ScaleRow]:
    """Run VoxCeleb's shape in vectors: a background of 7,000 speakers, and the 580,000 pairs of its longest list."""
    background_dir = bench.scratch / "background"
    corpus = bench.scratch / "tested"
    write_vectors(background_dir, voices("background", 7000), per_speaker=172)
    write_evaluation(corpus)
    work = "1.2 million background vectors, 145,000 tested, 580,000 pairs: stages 0 to 8"
    command = _recipe_command(bench, corpus, "--background-dir", background_dir)
    yield _measure(bench, work, *command, output=_exp_of(corpus))


def change(bench: Bench) -> Iterator[ScaleRow]:
    """Measure what it costs to change one recording, which is here one of the background."""
    corpus = bench.scratch / "corpus"
    shutil.copytree(bench.corpus, corpus)
    changed_file = corpus / "changed.wav"
    data = read_data_dir(bench.data / "background")
    utterance = min(data.utt2spk)
    audio = read_audio(data.source(utterance))
    data.wav[data.segment(utterance).recording] = str(changed_file)
    data.write(corpus / "background")
    for work, gain in (("Stages 0 and 1", 1), ("... again, after one recording has changed", 0.5)):
        bench.write_wav(changed_file, gain * audio.samples, audio.rate)
        yield _measure(bench, work, *_recipe_command(bench, corpus, "--stop-stage", 1))
