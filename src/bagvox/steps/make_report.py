"""The report as a page and as text, and its tables as CSV."""

import shlex
from pathlib import Path

from bagvox import __version__
from bagvox.errors import BagvoxError
from bagvox.files import digest, read_json, write_lines
from bagvox.program import shown
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.work import Work
from bagvox.recogniser.support import abilities
from bagvox.report.page import Report
from bagvox.report.results import Results
from bagvox.report.sections import Section
from bagvox.report.spreadsheet import write_csv
from bagvox.report.summary import calibration_remarks, figure, terminal_text
from bagvox.steps.evaluate import RESULTS

SIMULATED = "Simulated waveforms, not speech"


def run(context: Context, exp: Path) -> None:
    """Write the report of `exp`, from its results.json and the sections that scripts in local/ have added."""
    results = _read_results(exp)
    added = _read_additions(context, exp, results)
    sections = list(results.sections) if results else []
    sections += added.values()
    sections.sort(key=lambda section: not section.title.startswith("VQ"))
    if not results and not sections:
        raise BagvoxError(f"{shown(exp)} has no {RESULTS}; run steps/evaluate.sh first")

    plots = sorted([*exp.glob("det.png"), *exp.glob("figures/*.png")])
    plot_digests = [digest(path) for path in plots if path.stem != "claims"]  # that one is drawn here
    work = Work(exp, "make_report", [exp, results, sections, plot_digests], ["report.html", "report.txt", "tables"])
    if not context.start(work, "writing the report"):
        return

    # The page is passed on, so it holds no paths.
    report = Report([work.staging, exp], results, sections, _left_out(results, added, "DIR"))
    _write_page_and_tables(report, results.title if results else SIMULATED, work.staging)
    if results:
        left_out = _left_out(results, added, shlex.quote(shown(exp)))
        write_lines(work.staging / "report.txt", [results.title, "", _text(results, exp, left_out)])
    work.publish()


def _read_results(exp: Path) -> Results | None:
    path = exp / RESULTS
    stored = read_json(path) if path.exists() else None
    if not stored:
        return None
    if stored["versions"]["bagvox"] != __version__:
        raise BagvoxError(f"{shown(path)} is from another version of bagvox; run steps/evaluate.sh first")
    return Results.from_dict(stored)


def _read_additions(context: Context, exp: Path, results: Results | None) -> dict[str, Section]:
    """Read the added sections that belong with these results, by their names."""
    added = {}
    for name in additions.ADDITIONS:
        section = additions.read(exp, name, results.id if results else None)
        if results and not section and name == "waveform":  # it is the same for every corpus
            section = additions.read(context.recipe / "exp/waveform", name, None)
        if section:
            added[name] = section
    return added


def _left_out(results: Results | None, added: dict[str, Section], exp: str) -> list[str]:
    """Say what the report lacks, and which scripts would add to it. `exp` is how their commands name the folder."""
    if not results:
        return []
    lines = list(results.left_out)
    if results.verification:
        for name, contents in additions.ADDITIONS.items():
            if name not in added:
                lines.append(f"local/run_{name}.sh --exp {exp} adds {contents}.")
    return lines


def _write_page_and_tables(report: Report, title: str, folder: Path) -> None:
    claims = report.claims()
    if claims:
        from bagvox.report.plots import claims_plot, save

        save(claims_plot(claims, title), folder / "figures/claims")
    write_lines(folder / "report.html", [report.html()])
    for table in report.tables():
        if table.rows:
            write_csv(folder / f"tables/{table.name}.csv", table, SIMULATED if table.name == "waveform" else title)


def _text(results: Results, exp: Path, left_out: list[str]) -> str:
    """Return the summary that run.sh prints at its end."""
    remarks = []
    sweep_tables = []
    for sweep in results.sweeps:
        remarks += sweep.paragraphs
        sweep_tables += sweep.tables
    if results.failures:
        remarks += results.failures.paragraphs
    remarks += results.notes
    if results.verification:
        remarks += calibration_remarks(results.calibration)
    remarks += _model_remarks(results, exp)
    return terminal_text(results, remarks + left_out, sweep_tables)


def _model_remarks(results: Results, exp: Path) -> list[str]:
    """Say how the exported model decides, and how to try it."""
    model = results.model
    if not model:
        return []
    remarks = []
    system = model["system"]
    entry = results.calibration.get(system, {})
    if entry.get("threshold") is not None:
        misses = figure(entry, "miss", ".1f")
        remarks.append(f"For at most {entry['asked']:g}% false accepts, {system} misses {misses}% of targets.")
    if model["decides"] and model["held_out"]:
        whole_trials = list(model["held_out"].values())[-1]  # the entries before it are of shortened audio
        misses = figure(whole_trials, "miss", ".1f")
        remarks.append(f"The exported model also doubts unusual recordings, and misses {misses}% on held-out people.")
    remarks.append(f"bagvox compare --model {shlex.quote(shown(exp / 'model'))} A.wav B.wav tries it on new audio.")
    remarks += abilities(model["supported"], model["false_accept"])
    return remarks
