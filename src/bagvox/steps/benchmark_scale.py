"""The measurements of scale."""

import tempfile
from pathlib import Path

from bagvox.benchmark import scale
from bagvox.benchmark.bench import Bench
from bagvox.errors import BagvoxError
from bagvox.files import write_lines
from bagvox.jobs.context import Context
from bagvox.program import say
from bagvox.report.sections import Cell, Table
from bagvox.settings.options import suggestion

CASES = {function.__name__: function for function in (scale.sre, scale.background, scale.recording, scale.evaluate)}


def run(context: Context, data: Path, exp: Path, only: tuple[str, ...]) -> None:
    for name in only:
        if name not in CASES:
            raise BagvoxError(f"there is no case '{name}'; {suggestion(name, CASES)}")
    rows: list[list[Cell]] = []
    for name in only:
        say(f"Measuring: {name}")
        with tempfile.TemporaryDirectory(dir=exp) as scratch:
            for row in CASES[name](Bench(context, data, exp, Path(scratch))):
                say("  " + " | ".join(row))
                rows.append([*row])
    header = ["Work", "Seconds", "Largest process, GB", "Disk, GB"]
    text = Table("scale", f"On generated data, with {context.jobs.count} jobs", header, rows).text()
    write_lines(exp / "scale.txt", [text])
    print(text)
