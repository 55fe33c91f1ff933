"""Reading m4a files and VoxCeleb's lists, beside the pipes that Kaldi's recipes use for them."""

import json
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from bench import Bench, Row, agree, fastest
from generated import utterance_pairs

from bagvox.audio.reading import read_audio
from bagvox.files import write_lines
from bagvox.kaldi.archive import read_matrix
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.tables import Table, write_table
from bagvox.recipe.storage.featuredir import FeatureDir

PADDING_FRAMES = 7  # AAC fills up its last 1,024 samples, and only some versions of FFmpeg drop the filling
JOIN = 'NR == FNR { label[$2 " " $3] = $1 ? "target" : "nontarget"; next } { print $3, label[$1 " " $2] }'


def m4a(bench: Bench) -> Iterator[Row]:
    test, files = read_data_dir(bench.data / "test"), Table()
    for name in sorted(test.utt2spk)[::3]:
        audio, files[name] = read_audio(test.source(name)), str(bench.scratch / f"{len(files)}.m4a")
        bench.write_wav("plain.wav", audio.samples, audio.rate)
        bench.call("ffmpeg", "-i", "plain.wav", "-aac_coder", "fast", files[name])
    DataDir(test.utt2spk.subset(files), files).write(bench.scratch / "m4a")
    ours = bench.script_seconds("make_mfcc", "--frontend", "mfcc_vq", "m4a", "mfcc", repeats=3)
    pipes = {name: f"ffmpeg -v 8 -i {path} -f wav -acodec pcm_s16le - |" for name, path in files.items()}
    write_table(bench.scratch / "pipes.scp", pipes)
    command = "compute-mfcc-feats", "--config=mfcc/conf/mfcc.conf", "--dither=0", "scp:pipes.scp", "ark,scp:k.ark,k.scp"
    peer, made = fastest(lambda: bench.call(*command)), FeatureDir(bench.scratch / "mfcc").utterances
    both = [(read_matrix(made[name].feats), theirs) for name, theirs in bench.read_scp("k.scp", read_matrix)]
    agree("counts of frames", max(abs(len(own) - len(theirs)) for own, theirs in both), PADDING_FRAMES)
    # The pipe rounds samples to 16 bits, which shows in the quietest frames.
    gaps = [np.median(np.abs(own[: len(theirs)] - theirs[: len(own)])) for own, theirs in both]
    work = f"MFCC of {len(files)} m4a files, as a whole step"
    yield Row(work, "ffmpeg and compute-mfcc-feats", peer, ours, agree("median cepstra", float(max(gaps)), 0.5))


def lists(bench: Bench) -> Iterator[Row]:
    for count, people in ((37_600, 40), (580_000, 1250)):
        (left, right, same), each = utterance_pairs(people, count // 4 // people), count // 4 // people
        names = [f"id{n // each:05}/video{n % each // 8}/{n % each:05}.wav" for n in range(count // 4)]
        pairs = [f"{names[a]} {names[b]}" for a, b in zip(left.tolist(), right.tolist(), strict=True)]
        write_lines(bench.scratch / "trials", map("{} {}".format, same.tolist(), pairs))
        write_lines(bench.scratch / "scores", map("{} {:.6f}".format, pairs, np.random.default_rng(0).normal(3 * same)))
        ours = sys.executable, "-m", "bagvox", "evaluate", "trials", "scores", "--resamples", 0, "--json"
        theirs = "bash", "-c", 'awk "$0" trials scores | compute-eer -', JOIN
        gap = abs(json.loads(bench.call(*ours))["verification"]["scores"]["eer"] - float(bench.call(*theirs)))
        peer, own = fastest(partial(bench.call, *theirs)), fastest(partial(bench.call, *ours))
        yield Row(f"The EER of {count} trials", "awk and compute-eer", peer, own, agree("EERs in %", gap, 0.1))
