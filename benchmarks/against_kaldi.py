"""MFCC, EM and top-5 scoring, beside Kaldi's programs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from bench import Bench
from rows import Row, agree
from timing import fastest, seconds_of

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio
from bagvox.errors import BagvoxError
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.kaldi.tables import Table
from bagvox.kernels.top_scoring import select_components
from bagvox.maths.adaptation import map_adapt
from bagvox.maths.mixture import Gmm, split_statistics
from bagvox.recipe.context import Context
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.recipe.storage.members import MEMBERS
from bagvox.recipe.storage.ubm import MODEL
from bagvox.steps import make_mfcc, score, train_ubm
from bagvox.trials.trial_list import make_trials

TASKS_ALONE = "... its tasks alone"
KALDI_EM_PASSES = 4


def mfcc(bench: Bench) -> Iterator[Row]:
    """Make the cepstra of the background, from WAV files to an archive."""
    background = read_data_dir(bench.data / "background")
    wav = Table()
    for number, name in enumerate(background.utt2spk):
        audio = read_audio(background.source(name))
        wav[name] = bench.write_wav(f"wav/{number}.wav", audio.samples, audio.rate)
    source = bench.scratch / "wav"
    out = bench.scratch / "mfcc"
    DataDir(background.utt2spk, wav).write(source)

    task_seconds = bench.job_seconds(lambda context: make_mfcc.run(context, source, out, "mfcc_vq", 0))
    step_seconds = bench.script_seconds("make_mfcc", "--frontend", "mfcc_vq", source, out, repeats=5)
    peer_seconds = time_kaldi_mfcc(bench, "wav/wav.scp", repeats=5)

    gap = max(np.abs(ours - theirs).max() for ours, theirs in cepstra_of_both(bench))
    agreement = agree("cepstra", float(gap), 0.1)
    peer = "compute-mfcc-feats"
    yield Row(f"MFCC of {len(wav)} WAV files, as a step", peer, peer_seconds, step_seconds, agreement)
    yield Row(TASKS_ALONE, peer, peer_seconds, task_seconds, agreement)


def time_kaldi_mfcc(bench: Bench, wav_scp: str, repeats: int) -> float:
    """Time compute-mfcc-feats, with the options that our step has written to the scratch folder `mfcc`."""
    options = ("--config=mfcc/conf/mfcc.conf", "--dither=0")
    return fastest(lambda: bench.call("compute-mfcc-feats", *options, f"scp:{wav_scp}", "ark,scp:k.ark,k.scp"), repeats)


def cepstra_of_both(bench: Bench) -> Iterator[tuple[Floats, Floats]]:
    """Yield our cepstra and Kaldi's for each utterance, after `time_kaldi_mfcc`."""
    utterances = FeatureDir(bench.scratch / "mfcc").utterances
    for name, theirs in bench.read_scp("k.scp", read_matrix):
        yield read_matrix(utterances[name].feats), theirs


def em(bench: Bench) -> Iterator[Row]:
    """Gather the statistics of one EM pass over the background, with every component on every frame."""
    utterances = bench.frames("mfcc_gmm", "background")
    feats = bench.write_archive("background.ark", utterances)
    frames = np.concatenate(list(utterances.values()))
    model_file = bench.exp / "ubm" / MODEL
    model = read_dubm(model_file)

    peer_seconds = fastest(lambda: bench.call("gmm-global-acc-stats", "--binary=false", model_file, feats, "accs"))
    frames_file = bench.scratch / "frames.npy"
    np.save(frames_file, frames)
    our_seconds = fastest(lambda: model.statistics(np.load(frames_file, mmap_mode="r")))

    our_statistics = split_statistics(model.statistics(frames)[0][0])
    gaps = []
    for ours, theirs in zip(our_statistics, _read_accumulators(bench.scratch / "accs"), strict=True):
        gaps.append(np.abs(ours.ravel() - theirs).max() / np.abs(theirs).max())
    agreement = agree("relative statistics", max(gaps), 1e-3)
    work = f"One exact EM pass: {len(frames)} frames, {model.size} x {model.dimension}"
    yield Row(work, "gmm-global-acc-stats", peer_seconds, our_seconds, agreement)

    product_seconds = 2 * len(frames) * model.terms.size * _seconds_per_multiply_add()
    yield Row("... the same pass", "its two products at the peak sgemm rate", product_seconds, our_seconds, "")


def _read_accumulators(path: Path) -> list[Floats]:
    """Read the counts, the sums and the sums of squares from Kaldi's text form, each as a flat array."""
    return [np.array(body.split(), float) for body in re.findall(r"\[([^]]*)]", path.read_text())]


def _seconds_per_multiply_add() -> float:
    """Measure BLAS at its peak rate, on large square matrices."""
    square = np.ones((2048, 2048), np.float32)
    return fastest(lambda: square @ square, 10) / len(square) ** 3


def ubm(bench: Bench) -> Iterator[Row]:
    """Train a whole UBM. Ours must fit held-out speech at least as well as Kaldi's."""
    source = bench.data / "mfcc_gmm/background"
    out = bench.scratch / "ubm"
    task_seconds = bench.job_seconds(lambda context: train_ubm.run(context, source, out, "ubm", 0), repeats=1)
    step_seconds = bench.script_seconds("train_ubm", source, out)
    our_model = read_dubm(out / MODEL)

    feats = bench.write_archive("background.ark", bench.frames("mfcc_gmm", "background"))
    peer_seconds = seconds_of(lambda: _train_kaldi_ubm(bench, feats, our_model.size))
    their_model = read_dubm(bench.scratch / f"{KALDI_EM_PASSES}.dubm")

    held_out = np.concatenate(list(bench.frames("mfcc_gmm", "test").values()))
    our_fit = our_model.statistics(held_out)[1] / len(held_out)
    their_fit = their_model.statistics(held_out)[1] / len(held_out)
    agreement = f"held-out log-likelihood {our_fit:.3f}; Kaldi's {their_fit:.3f}"
    if our_fit < their_fit:
        raise BagvoxError(f"our UBM is the worse: {agreement}")
    peer = "Kaldi's init, selection and EM"
    yield Row(f"A UBM of {our_model.size}, as a step", peer, peer_seconds, step_seconds, agreement)
    yield Row(TASKS_ALONE, peer, peer_seconds, task_seconds, agreement)


def _train_kaldi_ubm(bench: Bench, feats: str, size: int) -> None:
    """Run the sequence of sid/train_diag_ubm.sh with its defaults, but on every frame. Pass N writes N.dubm."""
    least_weight = "--min-gaussian-weight=0.0001"
    bench.call(
        "gmm-global-init-from-feats",
        "--num-threads=1",
        "--num-frames=500000",
        "--num-iters=20",
        f"--num-gauss={size}",
        f"--num-gauss-init={size // 2}",
        least_weight,
        feats,
        "0.dubm",
    )
    bench.call("gmm-gselect", "--n=30", "0.dubm", feats, "ark:gselect30")
    for number in range(1, KALDI_EM_PASSES + 1):
        previous = f"{number - 1}.dubm"
        remove = "true" if number == KALDI_EM_PASSES else "false"
        bench.call("gmm-global-acc-stats", "--gselect=ark:gselect30", previous, feats, "acc")
        options = (f"--remove-low-count-gaussians={remove}", least_weight)
        bench.call("gmm-global-est", *options, previous, "acc", f"{number}.dubm")


def top(bench: Bench) -> Iterator[Row]:
    """Score every model on every test. Kaldi is given finished models and processed frames; our time makes both."""
    speakers = bench.exp / "speakers"
    enrolled = Enrolled.read(speakers, bench.context.settings.systems(["gmm_baseline"])[0])
    names = enrolled.description.speakers
    ubm_file = speakers / MODEL
    background_model = read_dubm(ubm_file)
    tests = bench.frames("mfcc_gmm", "test")

    feats = bench.write_archive("test.ark", tests)
    model_files = []
    for index, arrays in enumerate(enrolled.models(0).read()):
        adapted = map_adapt(background_model, arrays["none.statistics"].sum(axis=0), "m", 16)
        model_files.append(f"{index}.mdl")
        write_dubm(bench.scratch / model_files[-1], adapted)
    peer_seconds = fastest(lambda: _score_by_kaldi(bench, model_files, ubm_file, feats))

    test_dir = bench.data / "mfcc_gmm/test"
    trials = bench.scratch / "all.trials"
    scoring = bench.scratch / "scoring"
    make_trials((name, test, None) for name in names for test in tests).write(trials)

    def run_step(context: Context) -> None:
        score.run(context, ("gmm_baseline",), trials, scoring, models=speakers, test=test_dir)

    task_seconds = bench.job_seconds(run_step)
    arguments = ("--systems", "gmm_baseline", speakers, test_dir, trials, scoring)
    step_seconds = bench.script_seconds("score_gmm", *arguments, repeats=3)

    our_scores = np.load(scoring / "gmm_baseline" / MEMBERS)[:, 0]
    gaps = np.abs(our_scores.reshape(len(names), len(tests)) - _read_kaldi_scores(bench, len(names)))
    agreement = _top_agreement(gaps, background_model, tests.values())
    peer = "gmm-gselect, gmm-global-get-frame-likes"
    work = f"Top-5 scoring: {len(names)} models x {len(tests)} tests, as a step"
    yield Row(work, peer, peer_seconds, step_seconds, agreement)
    yield Row(TASKS_ALONE, peer, peer_seconds, task_seconds, agreement)


def _score_by_kaldi(bench: Bench, model_files: list[str], ubm_file: Path, feats: str) -> None:
    """Write the frames' log-likelihoods under each model, and last under the UBM, to 0.scp, 1.scp and so on."""
    bench.call("gmm-gselect", "--n=5", ubm_file, feats, "ark:gselect5")
    for index, path in enumerate([*model_files, ubm_file]):
        output = f"ark,scp:{index}.likes,{index}.scp"
        bench.call("gmm-global-get-frame-likes", "--gselect=ark:gselect5", path, feats, output)


def _read_kaldi_scores(bench: Bench, models: int) -> Floats:
    """Return the log-likelihood ratios [models, tests] from the files of `_score_by_kaldi`."""
    means = []
    for index in range(models + 1):
        means.append([likelihoods.mean() for _, likelihoods in bench.read_scp(f"{index}.scp", read_vector)])
    return np.asarray(np.array(means[:-1]) - np.array(means[-1]))


def _top_agreement(gaps: Floats, background_model: Gmm, tests: Iterable[Floats]) -> str:
    """Check the `gaps` [models, tests] between our scores and Kaldi's.

    Kaldi takes a list of five that ends four above its start for a contiguous range, and then scores other
    components. Tests with such a frame are compared loosely, as are those where fifth and sixth all but tie.
    """
    comparable = []
    for frames in tests:
        selected = select_components(background_model, frames, 5)[0]
        looks_contiguous = selected[:, -1] - selected[:, 0] == 4
        comparable.append(not looks_contiguous.any())
    most = agree(f"{0.95 * np.mean(comparable):.0%} of scores", float(np.quantile(gaps[:, comparable], 0.95)), 1e-4)
    return f"{most}, {agree('all', float(gaps.max()), 0.05)}"
