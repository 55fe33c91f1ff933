"""The comparisons of speed."""

import importlib.util
import shutil
import tempfile
from pathlib import Path

from bagvox.benchmark import against_faiss, against_itself, against_kaldi
from bagvox.benchmark.bench import Bench
from bagvox.errors import BagvoxError
from bagvox.files import write_lines
from bagvox.jobs.context import Context
from bagvox.program import say
from bagvox.report.sections import Cell, ReportTable
from bagvox.settings.options import suggestion

COMPARISONS = {
    function.__name__: function
    for function in (
        against_kaldi.mfcc,
        against_kaldi.em,
        against_kaldi.ubm,
        against_kaldi.top,
        against_faiss.vq_training,
        against_faiss.vq_scoring,
        against_itself.bagging,
        against_itself.jobs,
    )
}


def run(context: Context, data: Path, exp: Path, only: tuple[str, ...]) -> None:
    for name in only:
        if name not in COMPARISONS:
            raise BagvoxError(f"there is no comparison '{name}'; {suggestion(name, COMPARISONS)}")
        if COMPARISONS[name].__module__ == against_kaldi.__name__ and not shutil.which("gmm-gselect"):
            raise BagvoxError(f"{name} needs Kaldi's programs on PATH; leave it out with --only")
        if COMPARISONS[name].__module__ == against_faiss.__name__ and not importlib.util.find_spec("faiss"):
            raise BagvoxError(f"{name} needs faiss: pip install faiss-cpu, or leave it out with --only")
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory(dir=exp) as scratch:
        for name in only:
            say(f"Comparing: {name}")
            for row in COMPARISONS[name](Bench(context, data, exp, Path(scratch))):
                say("  " + " | ".join(row.cells()))
                rows.append([*row.cells()])
    header = ["Work", "Peer", "Peer, s", "Ours, s", "Ratio", "Outputs"]
    text = ReportTable(
        "benchmark",
        "On one thread each, but for the rows with two jobs. A ratio above 1 is in our favour.",
        header,
        rows,
    ).text()
    write_lines(exp / "benchmark.txt", [text])
    print(text)
