"""The report's section on a sweep: each value's figures, and its paired change from the system as it is set."""

import re
from collections import defaultdict

from bagvox.report.plots import sweep_plot
from bagvox.report.sections import Cell, Section
from bagvox.research.claims import EER, IDENTIFIED
from bagvox.research.study import Study
from bagvox.settings.sweeps import Sweep


def section(study: Study, sweep: Sweep, stem: str) -> Section | None:
    if not study.has(sweep.system, *sweep.systems.values()):
        return None
    base, figures = study.figures[sweep.system], {value: study.figures[name] for value, name in sweep.systems.items()}
    found = Section(f"Sweep of {sweep.setting} in {sweep.system}", _sameness(study, sweep))
    measures = {EER: ({value: each.eer for value, each in figures.items()}, base.eer)}
    if base.accuracy:
        measures[IDENTIFIED] = {value: each.accuracy for value, each in figures.items() if each.accuracy}, base.accuracy
    for measure, (curve, own) in measures.items():
        rows: list[list[Cell]] = [
            [value, sweep.systems[value], *measure.cells(each, own)] for value, each in curve.items()
        ]
        caption = f"{measure.name} at each {sweep.setting}, and the change from {sweep.system} as it is set"
        header = [sweep.setting, "System", f"{measure.name} %", "Change", "Verdict"]
        found.add_table(f"{stem}_{measure.name.lower()}", caption, header, rows)

    caption = f"Left: the figures, with 95% intervals. Right: the paired change from {sweep.system} as it is set."
    curves = {measure.name: each for measure, each in measures.items()}
    study.add_plot(found, stem, caption, sweep_plot(curves, study.title, sweep.setting, sweep.system))
    return found


def _sameness(study: Study, sweep: Sweep) -> list[str]:
    """Which values give the very same scores, and the systems' notes on why."""
    groups: dict[str, list[str]] = defaultdict(list)
    for value, name in sweep.systems.items():
        groups[(study.figures[name].accuracy or study.figures[name].eer).source].append(value)
    sentences = []
    for values in (group for group in groups.values() if len(group) > 1):
        first, last = (_notes(study, sweep.systems[value]) for value in (values[0], values[-1]))
        listed = f"{', '.join(values[:-1])} and {values[-1]}"
        sentence = f"The values {listed} come to the same thing: their scores are identical."
        if why := [note for note in last if note not in first]:
            sentence += f" For {values[-1]}: {why[0]}"
        sentences.append(sentence)
    return sentences


def _notes(study: Study, system: str) -> list[str]:
    """Without the name of the UBM that each is about."""
    return [re.sub(r"^\w+: ", "", note) for note in study.run.notes(system)]
