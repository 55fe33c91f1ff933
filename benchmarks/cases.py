"""Choosing and running cases. A case is a function that takes a `Bench` and yields rows. `--only` takes its name."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bench import Bench
from rows import Row, ScaleRow

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import write_lines
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.report.sections import Cell, ReportTable

type Case = Callable[[Bench], Iterable[Row | ScaleRow]]


def choose(cases: Sequence[Case], names: Sequence[str]) -> list[Case]:
    """Return the cases of these names, in the order of the names."""
    known = {case.__name__: case for case in cases}
    for name in names:
        if name not in known:
            raise BagvoxError(f"--only: there is no '{name}'; {suggestion(name, known)}")
    return [known[name] for name in names]


def run_recipe(context: Context, corpus: Path, exp: Path, stop_stage: int) -> None:
    """Make the run that the cases take their data from. If it fails, exit with its status."""
    command = [
        context.recipe / "run.sh",
        *("--corpus", "kaldi"),
        *("--corpus-dir", corpus),
        *("--data", exp / "data"),
        *("--exp", exp),
        *("--nj", context.jobs.count),
        *("--cmd", context.jobs.cmd),
        *("--config", context.settings.config or ""),
        *("--set", ""),  # forgets the settings that an earlier run was given
        *("--set", context.settings.given),
        *("--force", context.force),
        *("--stop-stage", stop_stage),
    ]
    os.environ["BAGVOX_INNER_RUN"] = "true"
    status = subprocess.run(list(map(str, command)), check=False).returncode
    if status:
        sys.exit(status)


def measure(context: Context, corpus: Path, exp: Path, cases: Sequence[Case]) -> list[list[Cell]]:
    """Run each case on the run in `exp`, in a scratch directory of its own, and return the cells of all their rows."""
    rows: list[list[Cell]] = []
    for case in cases:
        say(f"Measuring: {case.__name__}")
        with tempfile.TemporaryDirectory(dir=exp) as scratch:
            for row in case(Bench(context, corpus, exp / "data", exp, Path(scratch))):
                cells = row.cells()
                say("  " + " | ".join(cells))
                rows.append([*cells])
    return rows


def publish(path: Path, caption: str, header: list[str], rows: list[list[Cell]]) -> None:
    """Write the table to a file, and print it."""
    text = ReportTable(path.stem, caption, header, rows).text()
    write_lines(path, [text])
    print(text)
