"""`python -m bagvox.warmup [PART]` compiles the kernels into numba's cache, so that no job has to."""

import subprocess
import sys
from collections.abc import Callable

import numpy as np

from bagvox.features.mfcc import MfccOptions, mfcc
from bagvox.metrics.cost import Cost
from bagvox.metrics.detection import Ranking
from bagvox.models import top_scoring, vq
from bagvox.models.gmm import FUSED_SIZE, Gmm

FRAMES = np.arange(64, dtype=np.float32).reshape(32, 2)


def codebooks_and_metrics() -> None:
    vq.mean_distortions(FRAMES, vq.train_ensemble(FRAMES, np.ones((1, len(FRAMES)), int), 2, 0, "")[None], [0])
    Ranking(FRAMES[:, 0], np.arange(len(FRAMES)) % 2 == 0).figures(Cost())


def features_and_mixtures() -> None:
    mfcc(np.ones(800, np.float32), MfccOptions(dither=0))
    gmm = Gmm(np.full(FUSED_SIZE, 1 / FUSED_SIZE), np.zeros((FUSED_SIZE, 2)), np.ones((FUSED_SIZE, 2)))
    gmm.statistics(FRAMES)
    frames, selected = FRAMES.copy(), top_scoring.select_components(gmm, FRAMES, 2)[0]
    frames.flags.writeable = selected.flags.writeable = False  # as they are when mapped from files
    top_scoring.mean_log_likelihoods(top_scoring.pack([gmm]), frames, selected, np.array([[0, len(frames)]]))


PARTS: list[Callable[[], None]] = [codebooks_and_metrics, features_and_mixtures]

if __name__ == "__main__":
    if sys.argv[1:]:
        PARTS[int(sys.argv[1])]()
    else:
        with subprocess.Popen([sys.executable, "-P", "-m", "bagvox.warmup", "1"]) as other:
            PARTS[0]()
        sys.exit(other.returncode)
