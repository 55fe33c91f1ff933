"""The VQ paper's Table 4 and Figure 4, and the controls that it lacks."""

import numpy as np

from bagvox.experiments.claims import Expected, cell, change_cells, judge
from bagvox.experiments.study import Study
from bagvox.metrics.intervals import Estimate
from bagvox.report.plots import interval_plot, save
from bagvox.report.sections import Cell, ReportTable, Section

CONTROLS = {
    "vq_restarts": "restarts without resampling",
    "vq_large": "one codebook as large as all the voters together",
    "vq_bagging_mean": "averaging distortions in place of voting",
    "vq_bagging_segment": "resampling segments in place of frames",
    "vq_bagging_utterance": "resampling utterances in place of frames",
}
# Voters, what they are compared with (0 for plain VQ), the claim, and the paper's rates.
CLAIMS: list[tuple[int, int, str, Expected, tuple[float, float] | None]] = [
    (5, 0, "Bagging with five voters identifies better than plain VQ.", "helps", (85, 90)),
    (3, 0, "Two or three voters already beat plain VQ.", "helps", None),
    (10, 5, "More than five voters add little.", "same", None),
]


def section(study: Study) -> Section | None:
    rates = {name: figures.accuracy for name, figures in study.figures.items() if figures.accuracy}
    if not rates.keys() >= {"vq", "vq_bagging"}:
        return None
    plain = rates["vq"]
    curves: dict[str, dict[int, Estimate]] = {
        name: _by_voters(study, name) for name in ("vq_bagging", "vq_restarts") if name in rates
    }
    voters = {0: plain} | curves["vq_bagging"]
    result = Section("VQ paper: the number of voters, and controls")
    for count, other, claim, expected, published in CLAIMS:
        if count in voters:
            measure = f"Identified: {count} voters less {other or 'vq'}"
            difference = voters[count] - voters[other]
            result.claims.append(
                judge(
                    "VQ Table 4, Figure 4",
                    claim,
                    measure,
                    difference,
                    expected,
                    lower_is_better=False,
                    published=published,
                )
            )

    rows: list[list[Cell]] = [["none (vq)", cell(plain), "", ""]]
    rows += [[str(n), cell(rate), *change_cells(rate - plain, False)] for n, rate in curves["vq_bagging"].items()]
    header = ["Voters", "Identified %", "Less vq", "Verdict"]
    result.tables.append(
        ReportTable("vq_voters", "Table 4 and Figure 4: identification against the number of voters", header, rows)
    )
    plot = interval_plot(curves, {"vq": plain}, study.title, "Voters", "Identified (%)")
    save(plot, study.out / "figures/vq_voters")
    result.plots["vq_voters"] = "Figure 4 remade. Bars are 95% intervals; the table's paired ones are much narrower."

    rows = [
        [
            name,
            meaning,
            cell(rates[name]),
            *change_cells(rates[name] - plain, False),
            *change_cells(rates[name] - rates["vq_bagging"], False),
        ]
        for name, meaning in CONTROLS.items()
        if name in rates
    ]
    if rows:
        result.paragraphs.append(
            "Bagging changes several things at once: it resamples, it restarts k-means, it has more codewords in all, "
            "and it votes. Each control isolates one of them. If a control does as well, resampling is not the cause."
        )
        header = [
            "Control",
            "What it is",
            "Identified %",
            "Less vq",
            "Against vq",
            "Less vq_bagging",
            "Against vq_bagging",
        ]
        result.tables.append(ReportTable("vq_controls", "Controls for bagging VQ", header, rows))
    return result


def _by_voters(study: Study, system: str) -> dict[int, Estimate]:
    members = study.run.members(system)
    firsts = (members[:, :count] for count in range(1, members.shape[1] + 1))
    rates = (study.evaluator.identify(first.mean(axis=1, dtype=np.float64), first) for first in firsts)
    return {count: rate for count, rate in enumerate(rates, 1) if rate}
