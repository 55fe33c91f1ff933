"""The GMM paper's Figures 3, 5, 6, 8 and 9, and the controls that it lacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.papers import oracle
from bagvox.report.plots import interval_plot
from bagvox.report.sections import Cell, Claim, Section
from bagvox.research.claims import EER, Expected, cell
from bagvox.research.study import Study

# Systems of the run.
BASE = "gmm_baseline"  # adapts the means alone
FULL = "gmm_baseline_full"  # adapts weights, means and variances
AVERAGED_MODELS = ("gmm_bootstrap", "gmm_bootstrap_21", "gmm_bootstrap_median", "gmm_bootstrap_median_21")
BAGGED_BY_MEAN = ("gmm_bagging_2", "gmm_bagging_4", "gmm_bagging_6", "gmm_bagging_8", "gmm_bagging")
BAGGED_BY_MEDIAN = (
    "gmm_bagging_median_2",
    "gmm_bagging_median_4",
    "gmm_bagging_median_6",
    "gmm_bagging_median_8",
    "gmm_bagging_median",
)

# Rows that are worked out here, from the scores of `gmm_replicates`.
SINGLE = "the mean single replicate"
ORACLE = "ORACLE (reads the test labels)"
HELD_OUT = "ORACLE chosen on the other half"


class EerClaim(NamedTuple):
    """What the paper says of one system's EER against another's."""

    place: str  # in the paper
    text: str
    system: str
    baseline: str
    expected: Expected


CLAIMS = [
    EerClaim("Figure 3", "Cutting the enrolment into segments does no harm.", "gmm_segmented", BASE, "same"),
    EerClaim(
        "Figure 3", "Better models exist among the replicates: the oracle beats the baseline.", ORACLE, BASE, "helps"
    ),
    EerClaim("Figure 5", "A single replicate is worse than the baseline.", SINGLE, BASE, "hurts"),
    EerClaim("Figure 6", "The mean model beats a single replicate.", "gmm_bootstrap", SINGLE, "helps"),
    EerClaim("Figure 6", "The mean of 10 models only reaches the baseline.", "gmm_bootstrap", BASE, "same"),
    EerClaim("Figure 6", "So does the mean of 21.", "gmm_bootstrap_21", BASE, "same"),
    EerClaim(
        "section 4.2",
        "The median of the models does as their mean does.",
        "gmm_bootstrap_median",
        "gmm_bootstrap",
        "same",
    ),
    EerClaim("Figure 8", "Bagging improves from 2 scores to 10.", "gmm_bagging", "gmm_bagging_2", "helps"),
    EerClaim("Figure 9", "Bagging 2 scores is worse than the baseline.", "gmm_bagging_2", FULL, "hurts"),
    EerClaim("Figure 9", "Bagging 8 scores slightly beats the baseline.", "gmm_bagging_8", FULL, "helps"),
    EerClaim(
        "section 4.3", "The median of the scores does as their mean does.", "gmm_bagging_median", "gmm_bagging", "same"
    ),
]


@dataclass(frozen=True)
class Replicates:
    """The bootstrap replicates, with each one taken alone as a system."""

    scores: Floats  # [trials, replicates]
    eers: dict[str, Estimate]  # by the label of each replicate's row


def sections(study: Study) -> list[Section]:
    """Return the report's sections on the GMM paper, as far as the run has their systems. The first has the claims."""
    eers = {name: figures.eer for name, figures in study.figures.items()}
    replicates = None
    if study.has(BASE, "gmm_replicates"):
        replicates = _measure_replicates(study)
        eers[SINGLE] = mean_estimate(list(replicates.eers.values()))

    made = []
    if study.has(BASE) and any(study.has(name) for name in ("gmm_segmented", "gmm_replicates", *AVERAGED_MODELS)):
        made.append(_bootstrap_section(study, eers, replicates))
    if study.has(FULL, "gmm_bagging"):
        made.append(_bagging_section(study, eers))
    if replicates:
        choice, oracle_scores = _consult_oracles(study, replicates.scores)
        for name, scores in oracle_scores.items():
            eers[name] = _eer(study, scores)
        made.append(_oracle_section(study, eers, len(replicates.eers), choice, oracle_scores))
    if made:
        made[0].claims += _judge_claims(eers)
    return made


def _eer(study: Study, scores: Floats) -> Estimate:
    return study.evaluator.verify(scores)[0]


def _measure_replicates(study: Study) -> Replicates:
    scores = study.run.members("gmm_replicates")
    eers = {f"replicate {number}": _eer(study, column) for number, column in enumerate(scores.T, 1)}
    return Replicates(scores, eers)


def _judge_claims(eers: Mapping[str, Estimate]) -> list[Claim]:
    """Judge each claim for which both EERs are known."""
    judged = []
    for claim in CLAIMS:
        if claim.system in eers and claim.baseline in eers:
            change = eers[claim.system] - eers[claim.baseline]
            compared = f"{claim.system} minus {claim.baseline}"
            judged.append(EER.judge(f"GMM {claim.place}", claim.text, compared, change, claim.expected))
    return judged


def _add_eer_table(
    section: Section, name: str, caption: str, eers: Mapping[str, Estimate], baseline: str, systems: Iterable[str]
) -> None:
    """Add a table that compares a baseline with those of `systems` whose EERs are known."""
    rows: list[list[Cell]] = [[baseline, cell(eers[baseline]), "", ""]]
    for system in systems:
        if system in eers:
            rows.append([system, *EER.cells(eers[system], eers[baseline])])
    section.add_table(name, caption, ["System", "EER %", f"Minus {baseline}", "Verdict"], rows)


def _bootstrap_section(study: Study, eers: dict[str, Estimate], replicates: Replicates | None) -> Section:
    """Remake Figures 5 and 6, on single replicates and on averages of their models."""
    section = Section("GMM paper: bootstrap models")
    baselines = study.scores(BASE, "gmm_segmented")
    caption = "Figures 5 and 6: the segmented baseline, and the mean and the median of 10 and of 21 models"
    _add_eer_table(section, "gmm_bootstrap", caption, eers, BASE, ["gmm_segmented", SINGLE, *AVERAGED_MODELS])

    if replicates:
        values = [eer.value for eer in replicates.eers.values()]
        section.paragraphs.append(
            f"The {len(values)} single replicates have EERs from {min(values):.2f}% to {max(values):.2f}%."
        )
        caption = "Figure 5: each replicate alone"
        _add_eer_table(section, "gmm_replicates", caption, eers | replicates.eers, BASE, replicates.eers)
        plot = study.det(baselines, replicates.scores)
        study.add_plot(section, "gmm_replicates", "Figure 5 remade: the baselines, and each replicate alone.", plot)

    plot = study.det(baselines | study.scores(*AVERAGED_MODELS))
    study.add_plot(section, "gmm_bootstrap", "Figure 6 remade: the baselines, and averaged models.", plot)
    return section


def _bagging_section(study: Study, eers: Mapping[str, Estimate]) -> Section:
    """Remake Figures 8 and 9, on combining the replicates' scores."""
    section = Section("GMM paper: bagging")
    section.paragraphs.append(
        "The bagged models adapt weights, means and variances, so their fair baseline does too. "
        "The last row shows what adapting the means alone gives."
    )
    systems = [*BAGGED_BY_MEAN, *BAGGED_BY_MEDIAN, "gmm_bagging_frame", "gmm_bagging_utterance", BASE]
    caption = "Figures 8 and 9: the mean and the median of 2 to 10 scores, and other units of resampling"
    _add_eer_table(section, "gmm_bagging", caption, eers, FULL, systems)
    if study.has(*BAGGED_BY_MEAN):
        _add_bagging_plots(section, study, eers)
    return section


def _add_bagging_plots(section: Section, study: Study, eers: Mapping[str, Estimate]) -> None:
    plot = study.det(study.scores(*BAGGED_BY_MEAN))
    study.add_plot(section, "gmm_bagging", "Figure 8 remade: the mean of 2 to 10 scores.", plot)

    plot = study.det(study.scores(FULL, "gmm_bagging_2", "gmm_bagging_8"))
    study.add_plot(section, "gmm_bagging_baseline", "Figure 9 remade: bagging beside its baseline.", plot)

    def changes_by_replicates(systems: Iterable[str]) -> dict[int, Estimate]:
        return {study.run.systems[name].replicates: eers[name] - eers[FULL] for name in systems if name in eers}

    curves = {"mean": changes_by_replicates(BAGGED_BY_MEAN), "median": changes_by_replicates(BAGGED_BY_MEDIAN)}
    no_change = {FULL: eers[FULL] - eers[FULL]}
    plot = interval_plot(curves, no_change, study.title, "Scores combined", f"EER minus that of {FULL} (points)")
    caption = "The change that bagging makes, with paired 95% intervals. Below the line is better."
    study.add_plot(section, "gmm_bagging_change", caption, plot)


def _consult_oracles(study: Study, members: Floats) -> tuple[oracle.Choice, dict[str, Floats]]:
    """Return the oracle's choice among `members` [trials, replicates], and the scores of it and of its control."""
    trials = study.run.trials
    targets = study.evaluator.targets
    choice = oracle.choose(members, trials.model_index, targets, usable=np.ones(len(trials), bool))
    half = oracle.halve(study.run.people.of_test, study.seed)[trials.test_index]
    scores = {
        ORACLE: oracle.chosen_scores(members, trials.model_index, choice),
        HELD_OUT: oracle.held_out_scores(members, trials.model_index, targets, half),
    }
    return choice, scores


def _oracle_section(
    study: Study, eers: Mapping[str, Estimate], replicates: int, choice: oracle.Choice, scores: dict[str, Floats]
) -> Section:
    """Remake Figure 3. The oracles have a section to themselves, to keep them out of every table of real systems."""
    models = len(study.run.trials.models)
    section = Section("GMM paper: the oracle, which is not a real system")
    section.paragraphs = [
        f'The paper\'s "cheating" system keeps, for each model, the best of {replicates} replicates by that '
        "model's own EER on the test labels. No real system can do that, so it is ranked with none.",
        f"Of {models} models, {choice.tied} had several replicates tied for the lowest EER. The tie goes "
        "to the replicate whose mean target score is furthest above its mean nontarget score. "
        f"{choice.blind} models had no target trial (or no other) to choose by, and keep their first replicate.",
        "The control chooses on a random half of each person's tests and scores the other half, both ways round. "
        "What the oracle gains over that comes from fitting the very tests that it is scored on. The intervals "
        "hold the choice fixed.",
    ]
    _add_eer_table(section, "gmm_oracle", "Figure 3: the oracle", eers, BASE, [SINGLE, *scores])
    plot = study.det(study.scores(BASE, "gmm_segmented") | scores)
    study.add_plot(section, "gmm_oracle", "Figure 3 remade. The oracles are not real systems.", plot)
    return section
