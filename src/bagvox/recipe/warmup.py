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
from bagvox.systems.maths.mixture import Gmm

FRAMES = np.arange(64, dtype=np.float32).reshape(32, 2)


def codebooks_and_metrics() -> None:
    codebook = codebooks.train_codebook(FRAMES, np.ones(len(FRAMES)), 2, np.random.default_rng(0))
    codebooks.mean_distortions([FRAMES], codebook[None])
    Ranking(FRAMES[:, 0], np.arange(len(FRAMES)) % 2 == 0).figures(Cost())
    halves.widened(FRAMES.astype(np.float16))
    panels.Linear(FRAMES, FRAMES[0])(FRAMES)
    compileall.compile_dir(Path(__file__).parents[1], quiet=2)  # as pip does, but not for a clone


def features_and_mixtures() -> None:
    mfcc(np.ones(800, np.float32), MfccOptions(dither=0))
    gmm = Gmm(np.full(2, 0.5), np.zeros((2, 2)), np.ones((2, 2)))
    gmm.statistics(FRAMES)
    selected = top_scoring.select_components(gmm, FRAMES, 2)[0]
    top_scoring.mean_log_likelihoods(top_scoring.pack([gmm]), [FRAMES], [selected])


PARTS: list[Callable[[], None]] = [codebooks_and_metrics, features_and_mixtures]


def warm_up() -> bool:
    """Compile the parts side by side, each in a process of its own, and say whether all succeeded."""
    command, unheard = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    parts = [subprocess.Popen([*command, str(number)], stdout=unheard, stderr=unheard) for number in range(len(PARTS))]
    try:
        return {part.wait() for part in parts} == {0}
    finally:
        for part in parts:
            part.kill()
            part.wait()


if __name__ == "__main__":
    PARTS[int(sys.argv[1])]()
