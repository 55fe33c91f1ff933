"""LDA and PLDA beside Kaldi's programs, from lists of generated vectors to a file of scores."""

import os
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from bench import Bench
from generated import speaker_of, voices, write_evaluation, write_vectors
from rows import Row, agree
from timing import fastest

from bagvox.api import eer, make_trials, read_trials
from bagvox.trials.reading import read_scores

KALDI_SCORES = "scores"
OUR_SCORES = "out/scores/vectors_plda"

# Kaldi's side, as pieces of shell script.
PIPELINES = """
centred() { echo "ark:ivector-subtract-global-mean mean.vec $1 ark:- |"; }
reduced() { echo "$(centred "$1") transform-vec transform.mat ark:- ark:- | ivector-normalize-length ark:- ark:- |"; }
"""
TRAINING = """
ivector-mean scp:train/xvector.scp mean.vec
ivector-compute-lda --dim=200 "$(centred scp:train/xvector.scp)" ark:train/utt2spk transform.mat
ivector-compute-plda ark:train/spk2utt "$(reduced scp:train/xvector.scp)" plda
"""
# $0 is a folder with the vectors of both sides, and their trials.
PAIR_SCORING = """
ivector-plda-scoring --normalize-length=true plda "$(reduced scp:$0/xvector.scp)" \
  "$(reduced scp:$0/xvector.scp)" "cut -d ' ' -f 1,2 $0/trials |" scores
"""
SPEAKER_SCORING = """
ivector-mean ark:enroll/spk2utt scp:enroll/xvector.scp ark:means ark:counts
ivector-plda-scoring --normalize-length=true --num-utts=ark:counts plda "$(reduced ark:means)" \
  "$(reduced scp:test/xvector.scp)" "cut -d ' ' -f 1,2 trials |" scores
"""


def plda(bench: Bench) -> Iterator[Row]:
    """Train the back end and score with it, at two sizes."""
    for training_speakers, models in ((500, 100), (5000, 500)):
        train = write_vectors(bench.scratch / "train", voices("train", training_speakers), per_speaker=20)
        tested_voices = voices("test", models)
        enroll = write_vectors(bench.scratch / "enroll", tested_voices, per_speaker=3)
        tests = write_vectors(bench.scratch / "test", tested_voices, per_speaker=4).utt2spk
        trials = make_trials((model, test, model == tests[test]) for model in enroll.spk2utt() for test in tests)
        trials.write(bench.scratch / "trials")

        peer_seconds = _kaldi_seconds(bench, TRAINING + SPEAKER_SCORING)
        options = "--systems vectors_plda --train-vectors train --train-data train --enroll-data enroll"
        arguments = (*options.split(), "enroll", "test", "trials", "out")
        our_seconds = bench.script_seconds("score_vectors", *arguments, repeats=2)

        assert trials.targets is not None
        their_eer = eer(read_scores(bench.scratch / KALDI_SCORES, trials), trials.targets)
        our_eer = eer(read_scores(bench.scratch / OUR_SCORES, trials), trials.targets)
        agree("our EER and Kaldi's", our_eer - their_eer, 0.3)
        work = f"LDA, PLDA and scoring, as a step: {len(train.utt2spk):,} vectors, {len(trials):,} trials"
        agreement = f"EER {our_eer:.2f}%; Kaldi's {their_eer:.2f}%"
        yield Row(work, "Kaldi's programs", peer_seconds, our_seconds, agreement)


def plda_scoring(bench: Bench) -> Iterator[Row]:
    """Score with Kaldi's back end: all pairs of a few vectors, and a few pairs of each of many."""
    write_vectors(bench.scratch / "train", voices("train", 1000), per_speaker=20)
    _kaldi_seconds(bench, TRAINING)
    few = write_vectors(bench.scratch / "few", voices("test", 270), per_speaker=4)
    pairs = combinations(few.utt2spk, 2)
    all_pairs = make_trials((left, right, speaker_of(left) == speaker_of(right)) for left, right in pairs)
    all_pairs.write(bench.scratch / "few/trials")
    write_evaluation(bench.scratch / "many")

    for folder in ("few", "many"):
        peer_seconds = _kaldi_seconds(bench, PAIR_SCORING, folder)
        trials = read_trials(bench.scratch / folder / "trials")
        arguments = ("--systems", "vectors_plda", "--backend-dir", ".", folder, folder, trials.origin, "out")
        our_seconds = bench.script_seconds("score_vectors", *arguments, repeats=2)

        theirs = read_scores(bench.scratch / KALDI_SCORES, trials)
        ours = read_scores(bench.scratch / OUR_SCORES, trials)
        agreement = agree("scores", np.abs(theirs - ours).max(), 1e-3)
        vectors = len({*trials.models, *trials.tests})
        work = f"PLDA scoring, as a step: {len(trials):,} pairs of {vectors:,} vectors"
        yield Row(work, "ivector-plda-scoring", peer_seconds, our_seconds, agreement)


def _kaldi_seconds(bench: Bench, script: str, *arguments: str) -> float:
    """Time a script of Kaldi's programs on one core, as we are timed. Its pipes would otherwise use several."""
    core = min(os.sched_getaffinity(0))
    return fastest(lambda: bench.call("taskset", "-c", core, "bash", "-ec", PIPELINES + script, *arguments), 2)
