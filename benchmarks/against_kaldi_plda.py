"""LDA and PLDA beside Kaldi's programs, from lists of generated vectors to a file of scores."""

from collections.abc import Iterator

import numpy as np
from bench import Bench, Row, agree, timed

from bagvox.api import eer, make_trials
from bagvox.io.datadir import DataDir
from bagvox.io.lists import read_scores
from bagvox.kaldi import archive
from bagvox.kaldi.tables import Table

SIZE, VOICE_SIZE = 512, 200
KALDI = """
ivector-mean scp:train/xvector.scp mean.vec
centred() { echo "ark:ivector-subtract-global-mean mean.vec $1 ark:- |"; }
reduced() { echo "$(centred "$1") transform-vec transform.mat ark:- ark:- | ivector-normalize-length ark:- ark:- |"; }
ivector-compute-lda --dim=200 "$(centred scp:train/xvector.scp)" ark:train/utt2spk transform.mat
ivector-compute-plda ark:train/spk2utt "$(reduced scp:train/xvector.scp)" plda
ivector-mean ark:enroll/spk2utt scp:enroll/xvector.scp ark:means ark:counts
ivector-plda-scoring --normalize-length=true --num-utts=ark:counts plda "$(reduced ark:means)" \
  "$(reduced scp:test/xvector.scp)" "cut -d ' ' -f 1,2 trials |" scores
"""


def plda(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    between, within = rng.normal(0, 0.3, (VOICE_SIZE, SIZE)), rng.normal(size=(SIZE, SIZE)) + 30 * np.eye(SIZE)

    def write(part: str, voices: np.ndarray, each: int) -> DataDir:
        data, path = DataDir(), bench.scratch / f"{part}.ark"
        data.utt2spk = Table({f"{n:05}-{take:02}": f"{n:05}" for n, take in np.ndindex(len(voices), each)})
        vectors = voices.repeat(each, axis=0) @ between + rng.normal(size=(len(data.utt2spk), SIZE)) @ within
        with path.open("wb") as file:
            for name, vector in zip(data.utt2spk, vectors, strict=True):
                data.vectors[name] = f"{path}:{archive.append(file, name, vector)}"
        data.write(bench.scratch / part)
        return data

    for speakers, models in ((500, 100), (5000, 500)):
        train, voices = (
            write("train", rng.normal(size=(speakers, VOICE_SIZE)), 20),
            rng.normal(size=(models, VOICE_SIZE)),
        )
        enroll, test = write("enroll", voices, 3), write("test", voices, 4)
        trials = make_trials((m, t, m == owner) for m in enroll.spk2utt() for t, owner in test.utt2spk.items())
        trials.write(bench.scratch / "trials")
        peer_seconds, _ = timed(lambda: bench.call("bash", "-ec", KALDI))
        options = "--systems vectors_plda --train-vectors train --train-data train --enroll-data enroll"
        seconds = bench.script_seconds("score_vectors", *options.split(), "enroll", "test", "trials", "out")
        assert trials.targets is not None
        theirs, ours = (
            eer(read_scores(bench.scratch / name, trials), trials.targets)
            for name in ("scores", "out/scores/vectors_plda")
        )
        agree("our EER and Kaldi's", ours - theirs, 0.3)
        work = f"PLDA: {len(train.utt2spk):,} vectors, {len(trials):,} trials"
        yield Row(work, "Kaldi", peer_seconds, seconds, f"EER {ours:.2f}%; Kaldi's {theirs:.2f}%")
