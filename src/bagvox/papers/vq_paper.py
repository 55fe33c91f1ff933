"""The VQ paper's Table 4 and Figure 4, and the controls that it lacks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bagvox.evaluation.intervals import Estimate
from bagvox.report.plots import interval_plot
from bagvox.report.sections import Cell, Claim, Section
from bagvox.research.claims import IDENTIFIED, Expected, Published, cell
from bagvox.research.study import Study

VOTING_SYSTEMS = {"vq_bagging", "vq_restarts"}
CONTROLS = {
    "vq_restarts": "restarts without resampling",
    "vq_large": "one codebook as large as all the voters together",
    "vq_bagging_mean": "averaging distortions in place of voting",
    "vq_bagging_segment": "resampling segments in place of frames",
    "vq_bagging_utterance": "resampling utterances in place of frames",
}


class VoterClaim(NamedTuple):
    """What the paper says of bagging with a number of voters, against fewer voters or against plain VQ."""

    text: str
    expected: Expected
    voters: int
    fewer_voters: int | None = None  # None for plain VQ
    paper: Published | None = None


CLAIMS = [
    VoterClaim("Bagging with five voters identifies better than plain VQ.", "helps", voters=5, paper=Published(85, 90)),
    VoterClaim("Two or three voters already beat plain VQ.", "helps", voters=3),
    VoterClaim("More than five voters add little.", "same", voters=10, fewer_voters=5),
]


def section(study: Study) -> Section | None:
    """Return the report's section on the VQ paper, if the run identified its tests with plain and bagged VQ."""
    rates = {name: figures.accuracy for name, figures in study.figures.items() if figures.accuracy}
    if "vq" not in rates or "vq_bagging" not in rates:
        return None
    plain = rates["vq"]
    curves = {name: _rates_by_voters(study, name) for name in rates if name in VOTING_SYSTEMS}

    result = Section("VQ paper: the number of voters, and controls")
    result.claims = _judge_claims(plain, curves["vq_bagging"])
    _add_voter_table(result, plain, curves["vq_bagging"])
    plot = interval_plot(curves, {"vq": plain}, study.title, "Voters", "Identified (%)")
    caption = "Figure 4 remade. Bars are 95% intervals; the table's paired ones are much narrower."
    study.add_plot(result, "vq_voters", caption, plot)
    _add_controls(result, rates)
    return result


def _rates_by_voters(study: Study, system: str) -> dict[int, Estimate]:
    """Return the identification rate of a system's first voter, of its first two, and so on."""
    members = study.run.members(system)
    rates = {}
    for count in range(1, members.shape[1] + 1):
        voters = members[:, :count]
        rate = study.evaluator.identify(voters.mean(axis=1, dtype=np.float64), voters)
        if rate:
            rates[count] = rate
    return rates


def _judge_claims(plain: Estimate, bagged: Mapping[int, Estimate]) -> list[Claim]:
    """Judge each claim for which the run has enough voters."""
    judged = []
    for claim in CLAIMS:
        if claim.voters not in bagged:
            continue
        if claim.fewer_voters is None:
            compared = f"{claim.voters} voters minus vq"
            change = bagged[claim.voters] - plain
        else:
            compared = f"{claim.voters} voters minus {claim.fewer_voters}"
            change = bagged[claim.voters] - bagged[claim.fewer_voters]
        source = "VQ Table 4, Figure 4"
        judged.append(IDENTIFIED.judge(source, claim.text, compared, change, claim.expected, claim.paper))
    return judged


def _add_voter_table(section: Section, plain: Estimate, bagged: Mapping[int, Estimate]) -> None:
    rows: list[list[Cell]] = [["none (vq)", cell(plain), "", ""]]
    for voters, rate in bagged.items():
        rows.append([str(voters), *IDENTIFIED.cells(rate, plain)])
    caption = "Table 4 and Figure 4: identification against the number of voters"
    section.add_table("vq_voters", caption, ["Voters", "Identified %", "Minus vq", "Verdict"], rows)


def _add_controls(section: Section, rates: Mapping[str, Estimate]) -> None:
    """Add a table of the controls that were run, if there are any."""
    rows: list[list[Cell]] = []
    for name, description in CONTROLS.items():
        if name in rates:
            rows.append([name, description, *IDENTIFIED.cells(rates[name], rates["vq"], rates["vq_bagging"])])
    if not rows:
        return
    section.paragraphs.append(
        "Bagging changes several things at once: it resamples, it restarts k-means, it has more codewords in all, "
        "and it votes. Each control isolates one of them. If a control does as well, resampling is not the cause."
    )
    header = [
        "Control",
        "What it is",
        "Identified %",
        "Minus vq",
        "Against vq",
        "Minus vq_bagging",
        "Against vq_bagging",
    ]
    section.add_table("vq_controls", "Controls for bagging VQ", header, rows)
