"""The report's section on a sweep: each value's figures, and its paired change from the system as it is set."""

import re
from collections import defaultdict
from typing import NamedTuple

from bagvox.evaluation.intervals import Estimate
from bagvox.report.plots import sweep_plot
from bagvox.report.sections import Cell, Section
from bagvox.research.claims import EER, IDENTIFIED, Yardstick
from bagvox.research.study import Study
from bagvox.settings.sweeps import Sweep


class Curve(NamedTuple):
    """One measure across a sweep."""

    by_value: dict[str, Estimate]
    baseline: Estimate  # of the system as it is set


def section(study: Study, sweep: Sweep, stem: str) -> Section | None:
    """Make a sweep's section, if all its systems were run. The names of its tables and its plot start with `stem`."""
    if not study.has(sweep.system, *sweep.systems.values()):
        return None
    result = Section(f"Sweep of {sweep.setting} in {sweep.system}", _remarks_on_identical_values(study, sweep))
    curves = _curves(study, sweep)
    for measure, curve in curves.items():
        rows: list[list[Cell]] = []
        for value, estimate in curve.by_value.items():
            rows.append([value, sweep.systems[value], *measure.cells(estimate, curve.baseline)])
        caption = f"{measure.name} at each {sweep.setting}, and the change from {sweep.system} as it is set"
        header = [sweep.setting, "System", f"{measure.name} %", "Change", "Verdict"]
        result.add_table(f"{stem}_{measure.name.lower()}", caption, header, rows)

    named_curves = {measure.name: curve for measure, curve in curves.items()}
    plot = sweep_plot(named_curves, study.title, sweep.setting, sweep.system)
    caption = f"Left: the figures, with 95% intervals. Right: the paired change from {sweep.system} as it is set."
    study.add_plot(result, stem, caption, plot)
    return result


def _curves(study: Study, sweep: Sweep) -> dict[Yardstick, Curve]:
    """Gather the EERs, and the identification rates if the run has them."""
    baseline = study.figures[sweep.system]
    swept = {value: study.figures[system] for value, system in sweep.systems.items()}
    eers = {value: figures.eer for value, figures in swept.items()}
    curves = {EER: Curve(eers, baseline.eer)}
    if baseline.accuracy:
        rates = {value: figures.accuracy for value, figures in swept.items() if figures.accuracy}
        curves[IDENTIFIED] = Curve(rates, baseline.accuracy)
    return curves


def _remarks_on_identical_values(study: Study, sweep: Sweep) -> list[str]:
    """Say which values give the very same scores, and quote a system's note on why."""
    values_by_scores: dict[str, list[str]] = defaultdict(list)
    for value, system in sweep.systems.items():
        figures = study.figures[system]
        estimate = figures.accuracy or figures.eer  # the source of an identification rate covers the voters too
        values_by_scores[estimate.source].append(value)

    remarks = []
    for values in values_by_scores.values():
        if len(values) < 2:
            continue
        *earlier, last = values
        remark = f"The values {', '.join(earlier)} and {last} come to the same thing: their scores are identical."
        first_notes = _notes(study, sweep.systems[values[0]])
        new_notes = [note for note in _notes(study, sweep.systems[last]) if note not in first_notes]
        if new_notes:
            remark += f" For {last}: {new_notes[0]}"
        remarks.append(remark)
    return remarks


def _notes(study: Study, system: str) -> list[str]:
    """Return a system's notes, without the name of the UBM that each starts with."""
    return [re.sub(r"^\w+: ", "", note) for note in study.run.notes(system)]
