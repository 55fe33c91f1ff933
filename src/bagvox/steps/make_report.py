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
from bagvox.report.sections import Section
from bagvox.report.spreadsheet import write_csv
from bagvox.report.summary import Results, calibration_remarks, figure, terminal_text
from bagvox.steps.evaluate import RESULTS

SIMULATED = "Simulated waveforms, not speech"


def run(context: Context, exp: Path) -> None:
    results = read_json(exp / RESULTS) if (exp / RESULTS).exists() else None
    if results and results["versions"]["bagvox"] != __version__:
        raise BagvoxError(f"{shown(exp / RESULTS)} is from another version of bagvox; run steps/evaluate.sh first")
    added = {name: additions.read(exp, name, results and results["id"]) for name in additions.ADDITIONS}
    if results and not added["waveform"]:  # it is the same for every corpus
        added["waveform"] = additions.read(context.recipe / "exp/waveform", "waveform", None)
    sections = [*map(Section.from_dict, results["sections"] if results else []), *filter(None, added.values())]
    sections.sort(key=lambda section: not section.title.startswith("VQ"))
    if not results and not sections:
        raise BagvoxError(f"{shown(exp)} has no {RESULTS}; run steps/evaluate.sh first")
    missing = [name for name, section in added.items() if not section and results and results["verification"]]
    plots = [
        digest(path) for path in sorted([*exp.glob("det.png"), *exp.glob("figures/*.png")]) if path.stem != "claims"
    ]
    work = Work(exp, "make_report", [exp, results, sections, plots], ["report.html", "report.txt", "tables"])
    if not context.start(work, "writing the report"):
        return

    def left_out(place: str) -> list[str]:
        hints = [f"local/run_{name}.sh --exp {place} adds {additions.ADDITIONS[name]}." for name in missing]
        return [*(results["left_out"] if results else []), *hints]

    report = Report([work.staging, exp], results, sections, left_out("DIR"))  # it is passed on, so it holds no paths
    data = results["corpus"]["description"] if results else SIMULATED
    if claims := report.claims():
        from bagvox.report.plots import claims_plot, save

        save(claims_plot(claims, data), work.staging / "figures/claims")
    write_lines(work.staging / "report.html", [report.html()])
    for table in (each for each in report.tables() if each.rows):
        write_csv(work.staging / f"tables/{table.name}.csv", table, SIMULATED if table.name == "waveform" else data)
    if results:
        findings = [text for each in (*report.sweeps(), report.failures()) if each for text in each.paragraphs]
        remarks = [*findings, *results["notes"], *_decision_remarks(results, exp), *left_out(shlex.quote(shown(exp)))]
        swept = [table for each in report.sweeps() for table in each.tables]
        text = terminal_text(results, results["headline"], remarks, swept)
        write_lines(work.staging / "report.txt", [data, "", text])
    work.publish()


def _decision_remarks(results: Results, exp: Path) -> list[str]:
    remarks = calibration_remarks(results["calibration"]) if results["verification"] else []
    if model := results["model"]:
        entry = results["calibration"].get(model["system"], {})
        if entry.get("threshold") is not None:
            misses = figure(entry, "miss", ".1f")
            remarks.append(
                f"For at most {entry['asked']:g}% false accepts, {model['system']} misses {misses}% of targets."
            )
        if model["decides"] and model["held_out"]:
            own = figure([*model["held_out"].values()][-1], "miss", ".1f")
            remarks.append(f"The exported model also doubts unusual recordings, and misses {own}% on held-out people.")
        remarks.append(f"bagvox compare --model {shlex.quote(shown(exp / 'model'))} A.wav B.wav tries it on new audio.")
        remarks += abilities(model["supported"], model["false_accept"])
    return remarks
