"""Tables made from results.json, for the report and for the terminal."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bagvox.report.sections import Cell, Claim, Figure, ReportTable, Verdict

Results = Mapping[str, Any]  # the contents of results.json
RATE, CHANGE = "z.2f", "+z.2f"
WRONG_WAY = "In '{}', the scores run the wrong way: they are higher for different speakers, as distances are."


def figure(entry: Results, name: str, spec: str = RATE) -> Cell:
    """The figure `name` of an entry of results.json, or an empty cell."""
    return Figure(entry[name], entry[f"{name}_ci"], spec) if name in entry else ""


def verdict_cell(entry: Results) -> Cell:
    return Verdict(entry["verdict"], entry.get("people_to_settle")) if "verdict" in entry else ""


def summary_table(results: Results, systems: Iterable[str], name: str = "summary", of: str = "Results") -> ReportTable:
    rows: list[list[Cell]] = []
    costs: dict[str, Cell] = {"minDCF": ""}
    for system in systems:
        own = results["verification"][system] | results["identification"].get(system, {})
        costs = _costs(own, "min_dcf", "minDCF")
        rows.append([system, figure(own, "eer"), *costs.values(), figure(own, "accuracy", ".1f")])
    return ReportTable(name, f"{of}, with 95% intervals", ["System", "EER %", *costs, "Identified %"], rows)


def _costs(entry: Results, name: str, title: str) -> dict[str, Cell]:
    """A column for each operating point."""
    points = {f"{title} ({point['name']})": point for point in entry.get("operating_points", ())} or {title: entry}
    return {column: figure(point, name, ".3f") for column, point in points.items()}


def difference_table(results: Results, systems: Iterable[str], name: str = "differences") -> ReportTable:
    rows = []
    for system in systems:
        verified, identified = results["verification"][system], results["identification"].get(system, {})
        if "baseline" in verified:
            row = [system, verified["baseline"], figure(verified, "difference", CHANGE), verdict_cell(verified)]
            rows.append([*row, figure(identified, "difference", CHANGE), verdict_cell(identified)])
    header = ["System", "Baseline", "EER change", "Verification", "Identified change", "Identification"]
    return ReportTable(name, "Each system minus its baseline, in points, with paired 95% intervals", header, rows)


def calibration_table(calibration: Results) -> ReportTable:
    rows: list[list[Cell]] = []
    costs: dict[str, Cell] = {"Actual DCF": ""}
    for system, own in (each for each in calibration.items() if "cllr" in each[1]):
        costs = _costs(own, "act_dcf", "Actual DCF")
        rows.append([system, figure(own, "cllr", ".3f"), figure(own, "min_cllr", ".3f"), *costs.values()])
    caption = "Calibration, cross-validated with both people of a trial held out"
    return ReportTable("calibration", caption, ["System", "Cllr", "minCllr", *costs], rows)


def threshold_table(calibration: Results) -> ReportTable:
    rows = [
        [system, f"{own['threshold']:.6f}", f"{own['bound']:.2f}", figure(own, "false_accept"), figure(own, "miss")]
        for system, own in calibration.items()
        if own["threshold"] is not None
    ]
    asked = next((entry["asked"] for entry in calibration.values()), 0)
    caption = f"Thresholds whose one-sided 95% bound on false accepts meets {asked:g}%"
    header = ["System", "Accept above", "Bound %", "False accepts %", "Misses %"]
    return ReportTable("thresholds", caption, header, rows)


def calibration_remarks(calibration: Results) -> list[str]:
    """What there were too few people for, and which scores were negated."""
    remarks = []
    if not any("cllr" in entry for entry in calibration.values()):
        remarks.append("There are too few people with target trials to cross-validate a calibration; it needs five.")
    if any(entry.get("act_dcf_by_threshold") for entry in calibration.values()):
        remarks.append(
            "With this few people the ratios are capped short of the odds at which these costs decide, so the actual "
            "DCF is that of thresholds from the other folds."
        )
    if refused := [entry for entry in calibration.values() if entry["threshold"] is None]:
        least = math.ceil(10 * max(entry["supported"] for entry in refused)) / 10
        supported = f"They support {least:g}% or more" if least < 100 else "They support no rate at all"
        remarks.append(
            f"There are too few people or trials to vouch for {refused[0]['asked']:g}% false accepts. {supported}."
        )
    for system in (system for system, entry in calibration.items() if entry.get("negated")):
        remarks.append(f"{WRONG_WAY.format(system)} They were negated first, so its threshold is on minus the score.")
    return remarks


def duration_table(model: Results) -> ReportTable:
    rows = []
    for name, own in model["held_out"].items():
        row = name, "{:.1f} and {:.1f}".format(*own["speech"]), str(own["trials"]), figure(own, "false_accept")
        rows.append([*row, figure(own, "miss"), figure(own, "cllr", ".3f"), figure(own, "no_decision")])
    caption = "The model's default rule, on people new to its calibration"
    header = ["Audio", "Median speech, s", "Trials", "False accepts %", "Misses %", "Cllr", "Undecided targets %"]
    return ReportTable("durations", caption, header, rows)


def claim_table(claims: Iterable[Claim]) -> ReportTable:
    header = ["Source", "Claim", "Published", "Measured as", "Ours, in points", "Verdict"]
    rows: list[list[Cell]] = [
        [c.source, c.claim, c.published, c.measure, c.ours, Verdict(c.outcome, c.people)] for c in claims
    ]
    return ReportTable("claims", "The papers' claims, with paired 95% intervals", header, rows)


def protocol_lines(protocol: Results) -> list[str]:
    """What the figures rest on, and how to read them."""
    lines = [
        "{trials} trials, {targets} of them targets, between {models} models and {tests} tests.".format(**protocol),
        "Intervals resample {people} people {resamples} times.".format(**protocol),
        "EER is that of the ROC's convex hull. minDCF is normalised, with {cost}.".format(**protocol),
        "Identification counts {identification_tests} tests; chance is {chance:.1f}%.".format(**protocol)
        if protocol["identification_tests"]
        else "No test is tried against both its own speaker and another, so none is identified.",
    ]
    if protocol["people_inferred"]:
        lines[1] += (
            " Without spk2person and utt2person they were inferred from target trials and shared recordings,"
            " which overcounts them, so the intervals may be too narrow."
        )
    return lines


def bullets(remarks: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(110, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, remarks))


def reversed_remarks(verification: Results) -> list[str]:
    return [
        f"{WRONG_WAY.format(system)} Negated, they have an EER of {eer:.2f}%. Or are the labels the wrong way round?"
        for system, entry in verification.items()
        if (eer := entry.get("negated_eer")) is not None
    ]


def terminal_text(
    results: Results, systems: Sequence[str], remarks: Sequence[str] = (), more: Iterable[ReportTable] = ()
) -> str:
    if not results["verification"]:
        return bullets(remarks)
    tables = [summary_table(results, systems), difference_table(results, systems), *more]
    lines = [*reversed_remarks(results["verification"]), *protocol_lines(results["protocol"]), *remarks]
    return "\n\n".join([*(table.text() for table in tables if table.rows[: table.shown]), bullets(lines)])
