"""Tables and remarks made from the results, for the report and for the terminal."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bagvox.evaluation.metrics import Entry, Metrics, Protocol
from bagvox.report.results import Results
from bagvox.report.sections import Cell, Claim, Figure, ReportTable, Verdict

RATE = "z.2f"  # the format of a rate in percent
CHANGE = "+z.2f"  # the format of a difference between rates
WRONG_WAY = "In '{}', the scores run the wrong way: they are higher for different speakers, as distances are."


def figure(entry: Entry, name: str, spec: str = RATE) -> Cell:
    """Return a cell with the figure `name` of an entry and its interval, or an empty cell if the entry lacks it."""
    if name not in entry:
        return ""
    return Figure(entry[name], entry[f"{name}_ci"], spec)


def _change_cells(entry: Entry) -> list[Cell]:
    """Return the difference from the baseline and its verdict, or two empty cells."""
    if "verdict" not in entry:
        return ["", ""]
    return [figure(entry, "difference", CHANGE), Verdict(entry["verdict"], entry.get("people_to_settle"))]


def _cost_cells(entry: Entry, name: str, title: str) -> dict[str, Cell]:
    """Return the detection cost `name` at each operating point, under the heading of its column."""
    if "operating_points" not in entry:
        return {title: figure(entry, name, ".3f")}
    return {f"{title} ({point['name']})": figure(point, name, ".3f") for point in entry["operating_points"]}


def summary_table(
    metrics: Metrics, systems: Iterable[str], name: str = "summary", caption: str = "Results"
) -> ReportTable:
    """Tabulate each system's EER, minDCF and identification rate."""
    rows: list[list[Cell]] = []
    cost_columns = ["minDCF"]
    for system in systems:
        verification = metrics.verification[system]
        identification = metrics.identification.get(system, {})
        costs = _cost_cells(verification, "min_dcf", "minDCF")
        cost_columns = list(costs)
        rows.append([system, figure(verification, "eer"), *costs.values(), figure(identification, "accuracy", ".1f")])
    header = ["System", "EER %", *cost_columns, "Identified %"]
    return ReportTable(name, f"{caption}, with 95% intervals", header, rows)


def difference_table(metrics: Metrics, systems: Iterable[str], name: str = "differences") -> ReportTable:
    """Tabulate the change from its baseline of each system that has one."""
    rows: list[list[Cell]] = []
    for system in systems:
        verification = metrics.verification[system]
        identification = metrics.identification.get(system, {})
        if "baseline" in verification:
            changes = _change_cells(verification) + _change_cells(identification)
            rows.append([system, verification["baseline"], *changes])
    header = ["System", "Baseline", "EER change", "Verification", "Identified change", "Identification"]
    return ReportTable(name, "Each system minus its baseline, in points, with paired 95% intervals", header, rows)


def calibration_table(calibration: Mapping[str, Entry]) -> ReportTable:
    """Tabulate Cllr, minCllr and actual DCF of each system that could be cross-validated."""
    rows: list[list[Cell]] = []
    cost_columns = ["Actual DCF"]
    for system, entry in calibration.items():
        if "cllr" in entry:
            costs = _cost_cells(entry, "act_dcf", "Actual DCF")
            cost_columns = list(costs)
            rows.append([system, figure(entry, "cllr", ".3f"), figure(entry, "min_cllr", ".3f"), *costs.values()])
    caption = "Calibration, cross-validated with both people of a trial held out"
    return ReportTable("calibration", caption, ["System", "Cllr", "minCllr", *cost_columns], rows)


def threshold_table(calibration: Mapping[str, Entry]) -> ReportTable:
    """Tabulate the threshold of each system that has one, and its errors."""
    rows: list[list[Cell]] = []
    for system, entry in calibration.items():
        if entry["threshold"] is not None:
            errors = [figure(entry, "false_accept"), figure(entry, "miss")]
            rows.append([system, f"{entry['threshold']:.6f}", f"{entry['bound']:.2f}", *errors])
    asked = next((entry["asked"] for entry in calibration.values()), 0)
    caption = f"Thresholds whose one-sided 95% bound on false accepts meets {asked:g}%"
    header = ["System", "Accept above", "Bound %", "False accepts %", "Misses %"]
    return ReportTable("thresholds", caption, header, rows)


def duration_table(model: Mapping[str, Any]) -> ReportTable:
    """Tabulate how an exported model decides at each duration, from the "held_out" field of its model.json."""
    rows: list[list[Cell]] = []
    for audio, entry in model["held_out"].items():
        enrolment_seconds, test_seconds = entry["speech"]
        rows.append(
            [
                audio,
                f"{enrolment_seconds:.1f} and {test_seconds:.1f}",
                str(entry["trials"]),
                figure(entry, "false_accept"),
                figure(entry, "miss"),
                figure(entry, "cllr", ".3f"),
                figure(entry, "no_decision"),
            ]
        )
    caption = "The model's default rule, on people new to its calibration"
    header = ["Audio", "Median speech, s", "Trials", "False accepts %", "Misses %", "Cllr", "Undecided targets %"]
    return ReportTable("durations", caption, header, rows)


def claim_table(claims: Iterable[Claim]) -> ReportTable:
    """Tabulate the papers' claims beside what was measured here."""
    rows: list[list[Cell]] = [
        [claim.source, claim.claim, claim.published, claim.measure, claim.ours, Verdict(claim.outcome, claim.people)]
        for claim in claims
    ]
    header = ["Source", "Claim", "Published", "Measured as", "Ours, in points", "Verdict"]
    return ReportTable("claims", "The papers' claims, with paired 95% intervals", header, rows)


def calibration_remarks(calibration: Mapping[str, Entry]) -> list[str]:
    """Say what there were too few people for, and which scores were negated."""
    remarks = []
    entries = calibration.values()
    if not any("cllr" in entry for entry in entries):
        remarks.append("There are too few people with target trials to cross-validate a calibration; it needs five.")
    if any(entry.get("act_dcf_by_threshold") for entry in entries):
        remarks.append(
            "With this few people the ratios are capped short of the odds at which these costs decide, so the actual "
            "DCF is that of thresholds from the other folds."
        )
    refused = [entry for entry in entries if entry["threshold"] is None]
    if refused:
        least = math.ceil(10 * max(entry["supported"] for entry in refused)) / 10
        supported = f"They support {least:g}% or more" if least < 100 else "They support no rate at all"
        remarks.append(
            f"There are too few people or trials to vouch for {refused[0]['asked']:g}% false accepts. {supported}."
        )
    for system, entry in calibration.items():
        if entry.get("negated"):
            wrong_way = WRONG_WAY.format(system)
            remarks.append(f"{wrong_way} They were negated first, so its threshold is on minus the score.")
    return remarks


def reversed_remarks(verification: Mapping[str, Entry]) -> list[str]:
    """Warn of each system whose scores run the wrong way."""
    remarks = []
    for system, entry in verification.items():
        if "negated_eer" in entry:
            remarks.append(
                f"{WRONG_WAY.format(system)} Negated, they have an EER of {entry['negated_eer']:.2f}%. "
                "Or are the labels the wrong way round?"
            )
    return remarks


def protocol_lines(protocol: Protocol) -> list[str]:
    """Say what the figures rest on, and how to read them."""
    trials = (
        f"{protocol.trials} trials, {protocol.targets} of them targets, "
        f"between {protocol.models} models and {protocol.tests} tests."
    )
    intervals = f"Intervals resample {protocol.people} people {protocol.resamples} times."
    if protocol.people_inferred:
        intervals += (
            " Without spk2person and utt2person they were inferred from target trials and shared recordings,"
            " which overcounts them, so the intervals may be too narrow."
        )
    measures = f"EER is that of the ROC's convex hull. minDCF is normalised, with {protocol.cost}."
    if protocol.identification_tests:
        tests = f"Identification counts {protocol.identification_tests} tests; chance is {protocol.chance:.1f}%."
    else:
        tests = "No test is tried against both its own speaker and another, so none is identified."
    return [trials, intervals, measures, tests]


def bullets(remarks: Iterable[str]) -> str:
    """Wrap remarks as a list for the terminal."""
    wrapper = textwrap.TextWrapper(110, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, remarks))


def terminal_text(results: Results, remarks: Sequence[str], more_tables: Iterable[ReportTable]) -> str:
    """Lay out the headline systems' tables, any further tables, and then the protocol and the remarks."""
    metrics = results.metrics
    if metrics is None:
        return bullets(remarks)
    tables = [summary_table(metrics, results.headline), difference_table(metrics, results.headline), *more_tables]
    blocks = [table.text() for table in tables if table.shown_rows]
    lines = [*reversed_remarks(metrics.verification), *protocol_lines(metrics.protocol), *remarks]
    return "\n\n".join([*blocks, bullets(lines)])
