"""Tables of results, built once and shown on the terminal or in the report."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Results = Mapping[str, Any]  # the contents of results.json


@dataclass(frozen=True)
class Figure:
    """A cell that holds a number and its interval."""

    value: float
    interval: tuple[float, float]
    spec: str

    def __str__(self) -> str:
        value, low, high = (format(number, self.spec) for number in (self.value, *self.interval))
        return f"{value} [{low}, {high}]"


Cell = Figure | str


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]

    def text(self) -> str:
        lines = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.caption, *padded])


def figure(entry: Results | None, name: str, spec: str = "z.2f") -> Cell:
    """The figure `name` of an entry of results.json, or an empty cell."""
    return Figure(entry[name], entry[f"{name}_ci"], spec) if entry and name in entry else ""


def summary_table(results: Results, systems: list[str]) -> Table:
    rows = [
        [
            name,
            figure(results["verification"][name], "eer"),
            figure(results["verification"][name], "min_dcf", ".3f"),
            figure(results["identification"].get(name), "accuracy", ".1f"),
        ]
        for name in systems
    ]
    return Table("summary", "Results, with 95% intervals", ["System", "EER %", "minDCF", "Identified %"], rows)


def difference_table(results: Results, systems: list[str]) -> Table:
    rows = []
    for name in systems:
        verified, identified = results["verification"][name], results["identification"].get(name, {})
        if "baseline" in verified:
            row = [name, verified["baseline"], figure(verified, "difference", "+z.2f"), verified["verdict"]]
            rows.append([*row, figure(identified, "difference", "+z.1f"), identified.get("verdict", "")])
    header = ["System", "Baseline", "EER change", "Verification", "Identified change", "Identification"]
    return Table("differences", "Each system less its baseline, in points, with paired 95% intervals", header, rows)


def protocol_lines(protocol: Results) -> list[str]:
    """What the figures rest on, and how to read them."""
    lines = [
        "{trials} trials, {targets} of them targets, between {models} models and {tests} tests.".format(**protocol),
        "Intervals resample {people} people {resamples} times.".format(**protocol),
        "EER is that of the ROC's convex hull. minDCF is normalised, with {cost}.".format(**protocol),
    ]
    if protocol["people_inferred"]:
        lines[1] += (
            " Without spk2person and utt2person they were inferred from target trials and shared recordings,"
            " which overcounts them, so the intervals may be too narrow."
        )
    if protocol["identification_tests"]:
        return [
            *lines,
            "Identification counts {identification_tests} tests; chance is {chance:.1f}%.".format(**protocol),
        ]
    return [*lines, "No test is tried against its own speaker and another, so none is identified."]


def terminal_text(results: Results, systems: list[str]) -> str:
    blocks = [results["corpus"]["description"]] if "corpus" in results else []
    remarks = list(results.get("notes", []))
    if results["verification"]:
        blocks += [
            table.text()
            for table in (summary_table(results, systems), difference_table(results, systems))
            if table.rows
        ]
        remarks[:0] = protocol_lines(results["protocol"])
    wrapped = (
        textwrap.fill(
            remark,
            110,
            initial_indent="- ",
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for remark in remarks
    )
    return "\n\n".join([*blocks, "\n".join(wrapped)])
