"""Compiling the package and its kernels ahead, so that no job has to."""

import compileall
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.features.mfcc import MfccOptions, mfcc
from bagvox.kernels import codebooks, halves, panels, top_scoring
from bagvox.maths.mixture import Gmm

FRAMES = np.arange(64, dtype=np.float32).reshape(32, 2)  # only the types matter, since kernels are compiled for those


def compile_codebooks_and_metrics() -> None:
    """Call the kernels of vector quantisation, the metrics and the back ends, and compile the package's Python."""
    codebook = codebooks.train_codebook(FRAMES, np.ones(len(FRAMES)), 2, np.random.default_rng(0))
    codebooks.mean_distortions([FRAMES], codebook[None])
    is_target = np.arange(len(FRAMES)) % 2 == 0
    Ranking(FRAMES[:, 0], is_target).figures(Cost())
    halves.widened(FRAMES.astype(np.float16))
    panels.Linear(FRAMES, FRAMES[0])(FRAMES)
    compileall.compile_dir(Path(__file__).parents[1], quiet=2)  # as pip does, but not for a clone


def compile_features_and_mixtures() -> None:
    """Call the kernels of the cepstra and of Gaussian mixtures."""
    mfcc(np.ones(800, np.float32), MfccOptions(dither=0))
    gmm = Gmm(np.full(2, 0.5), np.zeros((2, 2)), np.ones((2, 2)))
    gmm.statistics(FRAMES)
    selected, _ = top_scoring.select_components(gmm, FRAMES, 2)
    top_scoring.mean_log_likelihoods(top_scoring.pack([gmm]), [FRAMES], [selected])


PARTS: list[Callable[[], None]] = [compile_codebooks_and_metrics, compile_features_and_mixtures]


def warm_up() -> bool:
    """Compile the parts side by side, each in a process of its own, and say whether all succeeded."""
    processes = [_start_part(number) for number in range(len(PARTS))]
    try:
        statuses = [process.wait() for process in processes]
        return all(status == 0 for status in statuses)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _start_part(number: int) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__, str(number)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    PARTS[int(sys.argv[1])]()
