"""LDA and PLDA beside Kaldi's programs, from lists of generated vectors to a file of scores."""

import os
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from bench import Bench, Row, agree, fastest
from generated import voices, write_evaluation, write_vectors

from bagvox.api import eer, make_trials, read_trials
from bagvox.trials.reading import read_scores

SCORES = "scores", "out/scores/vectors_plda"  # Kaldi's, and ours
CHAIN = """
centred() { echo "ark:ivector-subtract-global-mean mean.vec $1 ark:- |"; }
reduced() { echo "$(centred "$1") transform-vec transform.mat ark:- ark:- | ivector-normalize-length ark:- ark:- |"; }
"""
TRAINING = """
ivector-mean scp:train/xvector.scp mean.vec
ivector-compute-lda --dim=200 "$(centred scp:train/xvector.scp)" ark:train/utt2spk transform.mat
ivector-compute-plda ark:train/spk2utt "$(reduced scp:train/xvector.scp)" plda
"""
SCORING = """
ivector-plda-scoring --normalize-length=true plda "$(reduced scp:$0/xvector.scp)" \
  "$(reduced scp:$0/xvector.scp)" "cut -d ' ' -f 1,2 $0/trials |" scores
"""
WITH_MEANS = """
ivector-mean ark:enroll/spk2utt scp:enroll/xvector.scp ark:means ark:counts
ivector-plda-scoring --normalize-length=true --num-utts=ark:counts plda "$(reduced ark:means)" \
  "$(reduced scp:test/xvector.scp)" "cut -d ' ' -f 1,2 trials |" scores
"""


def plda(bench: Bench) -> Iterator[Row]:
    """Training the back end, and scoring with it, at two sizes."""
    for speakers, models in ((500, 100), (5000, 500)):
        train, tested = write_vectors(bench.scratch / "train", voices("train", speakers), 20), voices("test", models)
        enroll, test = (write_vectors(bench.scratch / part, tested, n) for part, n in (("enroll", 3), ("test", 4)))
        trials = make_trials((m, t, m == owner) for m in enroll.spk2utt() for t, owner in test.utt2spk.items())
        trials.write(bench.scratch / "trials")
        peer = _kaldi(bench, TRAINING + WITH_MEANS)
        options = "--systems vectors_plda --train-vectors train --train-data train --enroll-data enroll"
        seconds = bench.script_seconds("score_vectors", *options.split(), "enroll", "test", "trials", "out", repeats=2)
        assert trials.targets is not None
        theirs, ours = (eer(read_scores(bench.scratch / name, trials), trials.targets) for name in SCORES)
        agree("our EER and Kaldi's", ours - theirs, 0.3)
        work = f"LDA, PLDA and scoring, as a step: {len(train.utt2spk):,} vectors, {len(trials):,} trials"
        yield Row(work, "Kaldi's programs", peer, seconds, f"EER {ours:.2f}%; Kaldi's {theirs:.2f}%")


def plda_scoring(bench: Bench) -> Iterator[Row]:
    """With Kaldi's back end: all pairs of a few vectors, and a few pairs of each of many."""
    write_vectors(bench.scratch / "train", voices("train", 1000), 20)
    _kaldi(bench, TRAINING)
    names = list(write_vectors(bench.scratch / "few", voices("test", 270), 4).utt2spk)
    make_trials((a, b, a[:7] == b[:7]) for a, b in combinations(names, 2)).write(bench.scratch / "few/trials")
    write_evaluation(bench.scratch / "many")
    for folder in ("few", "many"):
        peer, trials = _kaldi(bench, SCORING, folder), read_trials(bench.scratch / folder / "trials")
        options = "--systems", "vectors_plda", "--backend-dir", ".", folder, folder, trials.origin, "out"
        seconds = bench.script_seconds("score_vectors", *options, repeats=2)
        gap = np.abs(np.subtract(*(read_scores(bench.scratch / name, trials) for name in SCORES))).max()
        work = f"PLDA scoring, as a step: {len(trials):,} pairs of {len({*trials.models, *trials.tests}):,} vectors"
        yield Row(work, "ivector-plda-scoring", peer, seconds, agree("scores", gap, 1e-3))


def _kaldi(bench: Bench, script: str, *arguments: str) -> float:
    """On one core, as we are. Its pipes would otherwise use several."""
    core = min(os.sched_getaffinity(0))
    return fastest(lambda: bench.call("taskset", "-c", core, "bash", "-ec", CHAIN + script, *arguments), 2)
