"""Reading m4a files and VoxCeleb's lists, beside the pipes that Kaldi's recipes use for them."""

import json
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from against_kaldi import cepstra_of_both, time_kaldi_mfcc
from bench import Bench
from generated import utterance_pairs
from rows import Row, agree
from timing import fastest

from bagvox.audio.reading import read_audio
from bagvox.files import write_lines
from bagvox.kaldi.datadir import DataDir, read_data_dir
from bagvox.kaldi.tables import Table, write_table

PADDING_FRAMES = 7  # AAC fills up its last 1,024 samples, and only some versions of FFmpeg drop the filling
# An awk program that joins VoxCeleb's trials with their scores, into the lines that compute-eer reads.
JOIN = 'NR == FNR { label[$2 " " $3] = $1 ? "target" : "nontarget"; next } { print $3, label[$1 " " $2] }'


def m4a(bench: Bench) -> Iterator[Row]:
    """Make the cepstra of m4a files, which Kaldi reads through ffmpeg."""
    files = _write_m4a_files(bench)
    our_seconds = bench.script_seconds("make_mfcc", "--frontend", "mfcc_vq", "m4a", "mfcc", repeats=3)
    pipes = {name: f"ffmpeg -v 8 -i {path} -f wav -acodec pcm_s16le - |" for name, path in files.items()}
    write_table(bench.scratch / "pipes.scp", pipes)
    peer_seconds = time_kaldi_mfcc(bench, "pipes.scp", repeats=3)

    both = list(cepstra_of_both(bench))
    agree("counts of frames", max(abs(len(ours) - len(theirs)) for ours, theirs in both), PADDING_FRAMES)
    # The pipe rounds samples to 16 bits, which shows in the quietest frames. The median passes over those.
    gaps = [np.median(np.abs(ours[: len(theirs)] - theirs[: len(ours)])) for ours, theirs in both]
    agreement = agree("median cepstra", float(max(gaps)), 0.5)
    work = f"MFCC of {len(files)} m4a files, as a whole step"
    yield Row(work, "ffmpeg and compute-mfcc-feats", peer_seconds, our_seconds, agreement)


def _write_m4a_files(bench: Bench) -> Table:
    """Encode every third test, list them in the data directory `m4a`, and return the file of each."""
    test = read_data_dir(bench.data / "test")
    files = Table()
    for number, name in enumerate(sorted(test.utt2spk)[::3]):
        audio = read_audio(test.source(name))
        files[name] = str(bench.scratch / f"{number}.m4a")
        bench.write_wav("plain.wav", audio.samples, audio.rate)
        bench.call("ffmpeg", "-i", "plain.wav", "-aac_coder", "fast", files[name])
    DataDir(test.utt2spk.subset(files), files).write(bench.scratch / "m4a")
    return files


def lists(bench: Bench) -> Iterator[Row]:
    """Find the EER of lists as long as VoxCeleb's shortest and its longest."""
    ours = partial(
        bench.call, sys.executable, "-m", "bagvox", "evaluate", "trials", "scores", "--resamples", 0, "--json"
    )
    theirs = partial(bench.call, "bash", "-c", 'awk "$0" trials scores | compute-eer -', JOIN)
    for trial_count, people in ((37_600, 40), (580_000, 1250)):
        _write_voxceleb_lists(bench, trial_count, people)
        our_eer = json.loads(ours())["verification"]["scores"]["eer"]
        their_eer = float(theirs())
        peer_seconds = fastest(theirs)
        our_seconds = fastest(ours)
        agreement = agree("EERs in %", abs(our_eer - their_eer), 0.1)
        yield Row(f"The EER of {trial_count} trials", "awk and compute-eer", peer_seconds, our_seconds, agreement)


def _write_voxceleb_lists(bench: Bench, trial_count: int, people: int) -> None:
    """Write `trials` in VoxCeleb's form, and random `scores` for them."""
    utterance_count = trial_count // 4
    per_person = utterance_count // people
    names = []
    for number in range(utterance_count):
        person, take = divmod(number, per_person)
        names.append(f"id{person:05}/video{take // 8}/{take:05}.wav")

    pairs = utterance_pairs(people, per_person)
    sides = zip(pairs.left.tolist(), pairs.right.tolist(), strict=True)
    named_pairs = [f"{names[left]} {names[right]}" for left, right in sides]
    scores = np.random.default_rng(0).normal(3 * pairs.same)
    write_lines(bench.scratch / "trials", map("{} {}".format, pairs.same.tolist(), named_pairs, strict=True))
    write_lines(bench.scratch / "scores", map("{} {:.6f}".format, named_pairs, scores, strict=True))
