"""MFCC, EM and top-5 scoring, beside Kaldi's programs."""

import re
from collections.abc import Iterator

import numpy as np
from bench import Bench, Row, agree, fastest, timed

from bagvox.audio.reading import read_audio
from bagvox.errors import BagvoxError
from bagvox.kaldi.archive import read_matrix, read_vector
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.kaldi.tables import Table
from bagvox.kernels.top_scoring import select_components
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.storage.members import MEMBERS
from bagvox.recipe.storage.ubm import MODEL
from bagvox.steps import make_mfcc, score, train_ubm
from bagvox.systems.maths.adaptation import map_adapt
from bagvox.systems.maths.mixture import split_statistics
from bagvox.trials.trial_list import make_trials

TASKS = "... its tasks alone"


def mfcc(bench: Bench) -> Iterator[Row]:
    background, wav = read_data_dir(bench.data / "background"), Table()
    for number, name in enumerate(background.utt2spk):
        audio = read_audio(background.source(name))
        wav[name] = bench.write_wav(f"wav/{number}.wav", audio.samples, audio.rate)
    source, out = bench.scratch / "wav", bench.scratch / "mfcc"
    DataDir(background.utt2spk, wav).write(source)
    ours = bench.job_seconds(lambda context: make_mfcc.run(context, source, out, "mfcc_vq", 0))
    whole = bench.script_seconds("make_mfcc", "--frontend", "mfcc_vq", source, out, repeats=5)
    command = (
        "compute-mfcc-feats",
        "--config=mfcc/conf/mfcc.conf",
        "--dither=0",
        "scp:wav/wav.scp",
        "ark,scp:k.ark,k.scp",
    )
    peer, made = fastest(lambda: bench.call(*command), 5), FeatureDir(out).utterances
    gap = max(
        np.abs(read_matrix(made[name].feats) - theirs).max() for name, theirs in bench.read_scp("k.scp", read_matrix)
    )
    agreement = agree("cepstra", float(gap), 0.1)
    yield Row(f"MFCC of {len(wav)} WAV files, as a step", command[0], peer, whole, agreement)
    yield Row(TASKS, command[0], peer, ours, agreement)


def em(bench: Bench) -> Iterator[Row]:
    matrices, model = bench.frames("mfcc_gmm", "background"), bench.exp / "ubm" / MODEL
    feats, frames, ubm = (
        bench.write_archive("background.ark", matrices),
        np.concatenate(list(matrices.values())),
        read_dubm(model),
    )
    peer = fastest(lambda: bench.call("gmm-global-acc-stats", "--binary=false", model, feats, "accs"))
    np.save(shard := bench.scratch / "frames.npy", frames)
    ours = fastest(lambda: ubm.statistics(np.load(shard, mmap_mode="r")))
    counts, first, second = split_statistics(ubm.statistics(frames)[0][0])
    theirs = [np.array(body.split(), float) for body in re.findall(r"\[([^]]*)]", (bench.scratch / "accs").read_text())]
    gap = max(
        np.abs(a.ravel() - b).max() / np.abs(b).max() for a, b in zip((counts, first, second), theirs, strict=True)
    )
    agreement = agree("relative statistics", gap, 1e-3)
    yield Row(
        f"One exact EM pass: {len(frames)} frames, {ubm.size} x {ubm.dimension}",
        "gmm-global-acc-stats",
        peer,
        ours,
        agreement,
    )

    square = np.ones((2048, 2048), np.float32)
    seconds_per_operation = fastest(lambda: square @ square, 10) / len(square) ** 3
    yield Row(
        "... the same pass",
        "its two products at the peak sgemm rate",
        2 * len(frames) * ubm.terms.size * seconds_per_operation,
        ours,
        "",
    )


def ubm(bench: Bench) -> Iterator[Row]:
    """Kaldi's side is the sequence of sid/train_diag_ubm.sh with its defaults, but on every frame."""
    source, out = bench.data / "mfcc_gmm/background", bench.scratch / "ubm"
    ours = bench.job_seconds(lambda context: train_ubm.run(context, source, out, "ubm", 0), repeats=1)
    whole, size = bench.script_seconds("train_ubm", source, out), read_dubm(out / MODEL).size
    feats = bench.write_archive("background.ark", bench.frames("mfcc_gmm", "background"))

    def train() -> None:
        sizes = f"--num-gauss={size}", f"--num-gauss-init={size // 2}", "--min-gaussian-weight=0.0001"
        bench.call(
            "gmm-global-init-from-feats",
            "--num-threads=1",
            "--num-frames=500000",
            "--num-iters=20",
            *sizes,
            feats,
            "0.dubm",
        )
        bench.call("gmm-gselect", "--n=30", "0.dubm", feats, "ark:gselect30")
        for n in range(4):
            bench.call("gmm-global-acc-stats", "--gselect=ark:gselect30", f"{n}.dubm", feats, "acc")
            options = f"--remove-low-count-gaussians={str(n == 3).lower()}", "--min-gaussian-weight=0.0001"
            bench.call("gmm-global-est", *options, f"{n}.dubm", "acc", f"{n + 1}.dubm")

    peer, held_out = timed(train)[0], np.concatenate(list(bench.frames("mfcc_gmm", "test").values()))
    own, theirs = (
        read_dubm(path).statistics(held_out)[1] / len(held_out) for path in (out / MODEL, bench.scratch / "4.dubm")
    )
    agreement = f"held-out log-likelihood {own:.3f}; Kaldi's {theirs:.3f}"
    if own < theirs:
        raise BagvoxError(f"our UBM is the worse: {agreement}")
    yield Row(f"A UBM of {size}, as a step", "Kaldi's init, selection and EM", peer, whole, agreement)
    yield Row(TASKS, "Kaldi's init, selection and EM", peer, ours, agreement)


def top(bench: Bench) -> Iterator[Row]:
    """Kaldi is given finished models and processed frames. Our time includes making both."""
    speakers, tests = bench.exp / "speakers", bench.frames("mfcc_gmm", "test")
    enrolled, model = Enrolled.read(speakers, bench.context.settings.systems(["gmm_baseline"])[0]), speakers / MODEL
    names, ubm, feats = enrolled.description["speakers"], read_dubm(model), bench.write_archive("test.ark", tests)
    for index, own in enumerate(enrolled.models(0).read()):
        write_dubm(bench.scratch / f"{index}.mdl", map_adapt(ubm, own["none.statistics"].sum(axis=0), "m", 16))

    def by_kaldi() -> None:
        bench.call("gmm-gselect", "--n=5", model, feats, "ark:gselect5")
        for index, path in enumerate([*(f"{n}.mdl" for n in range(len(names))), model]):
            bench.call(
                "gmm-global-get-frame-likes",
                "--gselect=ark:gselect5",
                path,
                feats,
                f"ark,scp:{index}.likes,{index}.scp",
            )

    peer = fastest(by_kaldi)
    make_trials((name, test, None) for name in names for test in tests).write(trials := bench.scratch / "all.trials")
    paths = speakers, bench.data / "mfcc_gmm/test", trials, bench.scratch / "scoring"
    ours = bench.job_seconds(
        lambda context: score.run(context, ("gmm_baseline",), *paths[2:], models=speakers, test=paths[1])
    )
    whole = bench.script_seconds("score_gmm", "--systems", "gmm_baseline", *paths, repeats=3)
    likes = np.array(
        [[each.mean() for _, each in bench.read_scp(f"{n}.scp", read_vector)] for n in range(len(names) + 1)]
    )
    gaps = np.abs(np.load(paths[-1] / "gmm_baseline" / MEMBERS)[:, 0] - (likes[:-1] - likes[-1]).ravel())
    # Kaldi takes a list of five that ends four above its start for a contiguous range, and then scores other
    # components. Tests with such a frame are compared loosely, as are those where fifth and sixth all but tie.
    selections = (select_components(ubm, frames, 5)[0] for frames in tests.values())
    plain = np.tile([not (each[:, -1] - each[:, 0] == 4).any() for each in selections], len(names))
    most = agree(f"{0.95 * plain.mean():.0%} of scores", float(np.quantile(gaps[plain], 0.95)), 1e-4)
    agreement = f"{most}, {agree('all', float(gaps.max()), 0.05)}"
    peers = "gmm-gselect, gmm-global-get-frame-likes"
    yield Row(f"Top-5 scoring: {len(names)} models x {len(tests)} tests, as a step", peers, peer, whole, agreement)
    yield Row(TASKS, peers, peer, ours, agreement)
