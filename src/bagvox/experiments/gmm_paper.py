"""The GMM paper's Figures 3, 5, 6, 8 and 9, and the controls that it lacks."""

import numpy as np

from bagvox.experiments import oracle
from bagvox.experiments.claims import Expected, cell, change_cells, judge
from bagvox.experiments.study import Study
from bagvox.metrics.intervals import Estimate, mean_estimate
from bagvox.report.plots import interval_plot, save
from bagvox.report.sections import Cell, ReportTable, Section

SINGLE = "the mean single replicate"
ORACLE, HELD_OUT = "ORACLE (reads the test labels)", "ORACLE chosen on the other half"
AVERAGES = ("gmm_bootstrap", "gmm_bootstrap_21", "gmm_bootstrap_median", "gmm_bootstrap_median_21")
BAGGING = {
    combine: {count: f"{stem}_{count}" for count in (2, 4, 6, 8)} | {10: stem}
    for combine, stem in (("mean", "gmm_bagging"), ("median", "gmm_bagging_median"))
}
# The place in the paper, the claim, the two things compared, and what the claim expects of the first.
CLAIMS: list[tuple[str, str, str, str, Expected]] = [
    ("Figure 3", "Cutting the enrolment into segments does no harm.", "gmm_segmented", "gmm_baseline", "same"),
    (
        "Figure 3",
        "Better models exist among the replicates: the oracle beats the baseline.",
        ORACLE,
        "gmm_baseline",
        "helps",
    ),
    ("Figure 5", "A single replicate is worse than the baseline.", SINGLE, "gmm_baseline", "hurts"),
    ("Figure 6", "The mean model beats a single replicate.", "gmm_bootstrap", SINGLE, "helps"),
    ("Figure 6", "The mean of 10 models only reaches the baseline.", "gmm_bootstrap", "gmm_baseline", "same"),
    ("Figure 6", "So does the mean of 21.", "gmm_bootstrap_21", "gmm_baseline", "same"),
    (
        "section 4.2",
        "The median of the models does as their mean does.",
        "gmm_bootstrap_median",
        "gmm_bootstrap",
        "same",
    ),
    ("Figure 8", "Bagging improves from 2 scores to 10.", "gmm_bagging", "gmm_bagging_2", "helps"),
    ("Figure 9", "Bagging 2 scores is worse than the baseline.", "gmm_bagging_2", "gmm_baseline_full", "hurts"),
    ("Figure 9", "Bagging 8 scores slightly beats the baseline.", "gmm_bagging_8", "gmm_baseline_full", "helps"),
    ("section 4.3", "The median of the scores does as their mean does.", "gmm_bagging_median", "gmm_bagging", "same"),
]


def sections(study: Study) -> list[Section]:
    eers = {name: figures.eer for name, figures in study.figures.items()}
    found = [_bootstrap(study, eers), _bagging(study, eers), _oracle(study, eers)]
    result = [section for section in found if section]
    for place, claim, first, second, expected in CLAIMS:
        if result and first in eers and second in eers:
            measure, difference = f"EER: {first} less {second}", eers[first] - eers[second]
            result[0].claims.append(judge(f"GMM {place}", claim, measure, difference, expected, lower_is_better=True))
    return result


def _table(name: str, caption: str, eers: dict[str, Estimate], names: list[str], baseline: str) -> ReportTable:
    rows: list[list[Cell]] = [[baseline, cell(eers[baseline]), "", ""]]
    rows += [
        [each, cell(eers[each]), *change_cells(eers[each] - eers[baseline], True)] for each in names if each in eers
    ]
    return ReportTable(name, caption, ["System", "EER %", f"Less {baseline}", "Verdict"], rows)


def _bootstrap(study: Study, eers: dict[str, Estimate]) -> Section | None:
    """Adds the mean EER of single replicates to `eers`."""
    if not study.has("gmm_baseline") or not any(map(study.has, ["gmm_segmented", "gmm_replicates", *AVERAGES])):
        return None
    section, baselines = Section("GMM paper: bootstrap models"), study.scores("gmm_baseline", "gmm_segmented")
    if study.has("gmm_replicates"):
        members = study.run.members("gmm_replicates")
        singles = {f"replicate {n}": study.evaluator.verify(column)[0] for n, column in enumerate(members.T, 1)}
        eers[SINGLE] = mean_estimate(list(singles.values()))
        values = [estimate.value for estimate in singles.values()]
        section.paragraphs.append(
            f"The {len(values)} single replicates have EERs from {min(values):.2f}% to {max(values):.2f}%."
        )
        section.tables.append(
            _table("gmm_replicates", "Figure 5: each replicate alone", eers | singles, list(singles), "gmm_baseline")
        )
        study.add_det(
            section, "gmm_replicates", "Figure 5 remade: the baselines, and each replicate alone.", baselines, members
        )
    caption = "Figures 5 and 6: the segmented baseline, and the mean and the median of 10 and of 21 models"
    section.tables.insert(
        0, _table("gmm_bootstrap", caption, eers, ["gmm_segmented", SINGLE, *AVERAGES], "gmm_baseline")
    )
    study.add_det(
        section,
        "gmm_bootstrap",
        "Figure 6 remade: the baselines, and averaged models.",
        baselines | study.scores(*AVERAGES),
    )
    return section


def _bagging(study: Study, eers: dict[str, Estimate]) -> Section | None:
    if not study.has("gmm_baseline_full", "gmm_bagging"):
        return None
    section, full = Section("GMM paper: bagging"), "gmm_baseline_full"
    section.paragraphs.append(
        "The bagged models adapt weights, means and variances, so their fair baseline does too. "
        "The last row shows what adapting the means alone gives."
    )
    names = [
        *BAGGING["mean"].values(),
        *BAGGING["median"].values(),
        "gmm_bagging_frame",
        "gmm_bagging_utterance",
        "gmm_baseline",
    ]
    caption = "Figures 8 and 9: the mean and the median of 2 to 10 scores, and other units of resampling"
    section.tables.append(_table("gmm_bagging", caption, eers, names, full))
    if study.has(*BAGGING["mean"].values()):
        study.add_det(
            section,
            "gmm_bagging",
            "Figure 8 remade: the mean of 2 to 10 scores.",
            study.scores(*BAGGING["mean"].values()),
        )
        study.add_det(
            section,
            "gmm_bagging_baseline",
            "Figure 9 remade: bagging beside its baseline.",
            study.scores(full, "gmm_bagging_2", "gmm_bagging_8"),
        )
        curves = {
            combine: {
                study.run.systems[name].replicates: eers[name] - eers[full] for name in systems.values() if name in eers
            }
            for combine, systems in BAGGING.items()
        }
        plot = interval_plot(
            curves, {full: eers[full] - eers[full]}, study.title, "Scores combined", f"EER less that of {full} (points)"
        )
        save(plot, study.out / "figures/gmm_bagging_change")
        section.plots["gmm_bagging_change"] = (
            "The change that bagging makes, with paired 95% intervals. Below the line is better."
        )
    return section


def _oracle(study: Study, eers: dict[str, Estimate]) -> Section | None:
    """Adds the two oracles to `eers`, for the claims. They are kept out of every table of real systems."""
    if not study.has("gmm_baseline", "gmm_replicates"):
        return None
    trials, targets = study.run.trials, study.evaluator.targets
    members, models = study.run.members("gmm_replicates"), trials.model_index
    choice = oracle.choose(members, models, targets, np.ones(len(trials), bool))
    half = oracle.halve(study.run.people.of_test, study.seed)[trials.test_index]
    scores = {
        ORACLE: oracle.chosen_scores(members, models, choice),
        HELD_OUT: oracle.held_out_scores(members, models, targets, half),
    }
    eers |= {name: study.evaluator.verify(each)[0] for name, each in scores.items()}
    section = Section("GMM paper: the oracle, which is not a real system")
    section.paragraphs = [
        f'The paper\'s "cheating" system keeps, for each model, the best of {members.shape[1]} replicates by that '
        "model's own EER on the test labels. No real system can do that, so it is ranked with none.",
        f"Of {len(trials.models)} models, {choice.tied} had several replicates tied for the lowest EER. The tie goes "
        "to the replicate whose mean target score is furthest above its mean nontarget score. "
        f"{choice.blind} models had no target trial (or no other) to choose by, and keep their first replicate.",
        "The control chooses on a random half of each person's tests and scores the other half, both ways round. "
        "What the oracle gains over that comes from fitting the very tests that it is scored on. The intervals "
        "hold the choice fixed.",
    ]
    section.tables.append(_table("gmm_oracle", "Figure 3: the oracle", eers, [SINGLE, *scores], "gmm_baseline"))
    study.add_det(
        section,
        "gmm_oracle",
        "Figure 3 remade. The oracles are not real systems.",
        study.scores("gmm_baseline", "gmm_segmented") | scores,
    )
    return section
