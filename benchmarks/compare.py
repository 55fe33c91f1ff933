"""The comparisons of speed, for local/benchmark.sh."""

import importlib.util
import shutil
from pathlib import Path

import against_faiss
import against_itself
import against_kaldi
import against_kaldi_plda
import against_numpy
import against_pipes
import against_release
import against_sherpa
import cases
from rows import HEADER

from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.recipe.context import Context

KALDI = [
    against_kaldi.mfcc,
    against_kaldi.em,
    against_kaldi.ubm,
    against_kaldi.top,
    against_kaldi_plda.plda,
    against_kaldi_plda.plda_scoring,
    against_pipes.m4a,
    against_pipes.lists,
]
FAISS = [against_faiss.vq_training, against_faiss.vq_scoring]
SHERPA = [against_sherpa.network, against_sherpa.network_pair, against_sherpa.network_meeting]
RELEASE = [against_release.papers, against_release.everything, against_release.ten_million, against_release.commands]
OTHERS = [against_numpy.kernels, against_itself.bagging, against_itself.jobs]
CAPTION = "On one thread each, but for the rows with two jobs. A ratio above 1 is in our favour."


def run(context: Context, corpus: Path, exp: Path, only: tuple[str, ...]) -> None:
    """Run the recipe on a corpus as far as its scores, and then the comparisons that `only` names."""
    comparisons = cases.choose([*KALDI, *FAISS, *SHERPA, *RELEASE, *OTHERS], only)
    for case in comparisons:
        _check_needs(case)
    cases.run_recipe(context, corpus, exp, stop_stage=6)
    rows = cases.measure(context, corpus, exp, comparisons)
    cases.publish(exp / "benchmark.txt", CAPTION, HEADER, rows)


def _check_needs(case: cases.Case) -> None:
    """Refuse a case whose peer or network is missing, before any time is spent."""
    if case in KALDI and not shutil.which("gmm-gselect"):
        raise BagvoxError(f"{case.__name__} needs Kaldi's programs on PATH; or leave it out with --only")
    if case == against_pipes.m4a and not shutil.which("ffmpeg"):
        raise BagvoxError("m4a needs ffmpeg on PATH")
    if case in FAISS and not importlib.util.find_spec("faiss"):
        raise BagvoxError(f"{case.__name__} needs faiss: pip install faiss-cpu; or leave it out with --only")
    if case in SHERPA and not importlib.util.find_spec("sherpa_onnx"):
        raise BagvoxError(f"{case.__name__} needs sherpa-onnx: pip install sherpa-onnx")
    if case in (*SHERPA, against_release.commands):
        find_network(CAMPPLUS)
