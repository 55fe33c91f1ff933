"""The VQ paper's Table 4 and Figure 4, and the controls that it lacks."""

import numpy as np

from bagvox.evaluation.intervals import Estimate
from bagvox.report.plots import interval_plot
from bagvox.report.sections import Section
from bagvox.research.claims import IDENTIFIED, Expected, cell
from bagvox.research.study import Study

VOTING = {"vq_bagging", "vq_restarts"}
RATES = "Identified %"
CONTROLS = {
    "vq_restarts": "restarts without resampling",
    "vq_large": "one codebook as large as all the voters together",
    "vq_bagging_mean": "averaging distortions in place of voting",
    "vq_bagging_segment": "resampling segments in place of frames",
    "vq_bagging_utterance": "resampling utterances in place of frames",
}
# Voters, what they are compared with (0 for plain VQ), the claim, and the paper's rates.
CLAIMS: list[tuple[int, int, str, Expected, tuple[float, ...]]] = [
    (5, 0, "Bagging with five voters identifies better than plain VQ.", "helps", (85, 90)),
    (3, 0, "Two or three voters already beat plain VQ.", "helps", ()),
    (10, 5, "More than five voters add little.", "same", ()),
]


def section(study: Study) -> Section | None:
    rates = {name: figures.accuracy for name, figures in study.figures.items() if figures.accuracy}
    if not rates.keys() >= {"vq", "vq_bagging"}:
        return None
    plain, result = rates["vq"], Section("VQ paper: the number of voters, and controls")
    curves = {name: _by_voters(study, name) for name in rates if name in VOTING}
    voters = {0: plain} | curves["vq_bagging"]
    for count, other, claim, expected, paper in CLAIMS:
        if count in voters:
            compared, change = f"{count} voters minus {other or 'vq'}", voters[count] - voters[other]
            result.claims.append(IDENTIFIED.judge("VQ Table 4, Figure 4", claim, compared, change, expected, paper))

    rows = [[str(n), *IDENTIFIED.cells(rate, plain)] for n, rate in curves["vq_bagging"].items()]
    caption = "Table 4 and Figure 4: identification against the number of voters"
    header = ["Voters", RATES, "Minus vq", "Verdict"]
    result.add_table("vq_voters", caption, header, [["none (vq)", cell(plain), "", ""], *rows])
    plot = interval_plot(curves, {"vq": plain}, study.title, "Voters", "Identified (%)")
    caption = "Figure 4 remade. Bars are 95% intervals; the table's paired ones are much narrower."
    study.add_plot(result, "vq_voters", caption, plot)

    if controls := [name for name in CONTROLS if name in rates]:
        result.paragraphs.append(
            "Bagging changes several things at once: it resamples, it restarts k-means, it has more codewords in all, "
            "and it votes. Each control isolates one of them. If a control does as well, resampling is not the cause."
        )
        changes = [f"{word} {name}" for name in ("vq", "vq_bagging") for word in ("Minus", "Against")]
        rows = [[name, CONTROLS[name], *IDENTIFIED.cells(rates[name], plain, rates["vq_bagging"])] for name in controls]
        result.add_table("vq_controls", "Controls for bagging VQ", ["Control", "What it is", RATES, *changes], rows)
    return result


def _by_voters(study: Study, system: str) -> dict[int, Estimate]:
    members = study.run.members(system)
    firsts = (members[:, :count] for count in range(1, members.shape[1] + 1))
    rates = (study.evaluator.identify(first.mean(axis=1, dtype=np.float64), first) for first in firsts)
    return {count: rate for count, rate in enumerate(rates, 1) if rate}
