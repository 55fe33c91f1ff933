"""The report, as a page and as text."""

from pathlib import Path

from bagvox.io.files import digest, read_json, write_lines
from bagvox.jobs.work import Work
from bagvox.report.tables import terminal_text
from bagvox.steps.context import Context
from bagvox.steps.evaluate import RESULTS


def run(context: Context, exp: Path) -> None:
    results = read_json(exp / RESULTS)
    plots = [digest(path) for path in exp.glob("det.png")]
    work = Work(exp, "make_report", [results, plots], ["report.html", "report.txt"])
    if not context.start(work, "writing the report"):
        return
    from bagvox.report.page import render

    write_lines(work.staging / "report.html", [render(results, exp)])
    write_lines(work.staging / "report.txt", [terminal_text(results, list(results["verification"]))])
    work.publish()
