"""The GMM paper's Figures 3, 5, 6, 8 and 9, and the controls that it lacks."""

import numpy as np

from bagvox.evaluation.intervals import Estimate, mean_estimate
from bagvox.papers import oracle
from bagvox.report.plots import interval_plot
from bagvox.report.sections import Section
from bagvox.research.claims import EER, Expected, cell
from bagvox.research.study import Study

SINGLE = "the mean single replicate"
ORACLE, HELD_OUT = "ORACLE (reads the test labels)", "ORACLE chosen on the other half"
AVERAGES = ("gmm_bootstrap", "gmm_bootstrap_21", "gmm_bootstrap_median", "gmm_bootstrap_median_21")
BAGGING = {
    combine: {count: f"{stem}_{count}" for count in (2, 4, 6, 8)} | {10: stem}
    for combine, stem in (("mean", "gmm_bagging"), ("median", "gmm_bagging_median"))
}
BASE, FULL = "gmm_baseline", "gmm_baseline_full"
# The place in the paper, the claim, the two things compared, and what the claim expects of the first.
CLAIMS: list[tuple[str, str, str, str, Expected]] = [
    ("Figure 3", "Cutting the enrolment into segments does no harm.", "gmm_segmented", BASE, "same"),
    ("Figure 3", "Better models exist among the replicates: the oracle beats the baseline.", ORACLE, BASE, "helps"),
    ("Figure 5", "A single replicate is worse than the baseline.", SINGLE, BASE, "hurts"),
    ("Figure 6", "The mean model beats a single replicate.", "gmm_bootstrap", SINGLE, "helps"),
    ("Figure 6", "The mean of 10 models only reaches the baseline.", "gmm_bootstrap", BASE, "same"),
    ("Figure 6", "So does the mean of 21.", "gmm_bootstrap_21", BASE, "same"),
    ("section 4.2", "The median of the models does as their mean does.", AVERAGES[2], AVERAGES[0], "same"),
    ("Figure 8", "Bagging improves from 2 scores to 10.", "gmm_bagging", "gmm_bagging_2", "helps"),
    ("Figure 9", "Bagging 2 scores is worse than the baseline.", "gmm_bagging_2", FULL, "hurts"),
    ("Figure 9", "Bagging 8 scores slightly beats the baseline.", "gmm_bagging_8", FULL, "helps"),
    ("section 4.3", "The median of the scores does as their mean does.", "gmm_bagging_median", "gmm_bagging", "same"),
]


def sections(study: Study) -> list[Section]:
    eers = {name: figures.eer for name, figures in study.figures.items()}
    found = [section for make in (_bootstrap, _bagging, _oracle) if (section := make(study, eers))]
    for place, claim, first, second, expected in CLAIMS:
        if found and first in eers and second in eers:
            change = eers[first] - eers[second]
            found[0].claims.append(EER.judge(f"GMM {place}", claim, f"{first} minus {second}", change, expected))
    return found


def _compare(section: Section, name: str, caption: str, eers: dict[str, Estimate], base: str, *names: str) -> None:
    rows = ([each, *EER.cells(eers[each], eers[base])] for each in names if each in eers)
    header = ["System", "EER %", f"Minus {base}", "Verdict"]
    section.add_table(name, caption, header, [[base, cell(eers[base]), "", ""], *rows])


def _bootstrap(study: Study, eers: dict[str, Estimate]) -> Section | None:
    """Adds the mean EER of single replicates to `eers`."""
    if not study.has(BASE) or not any(map(study.has, ["gmm_segmented", "gmm_replicates", *AVERAGES])):
        return None
    section, baselines = Section("GMM paper: bootstrap models"), study.scores(BASE, "gmm_segmented")
    if study.has("gmm_replicates"):
        members = study.run.members("gmm_replicates")
        singles = {f"replicate {n}": study.evaluator.verify(column)[0] for n, column in enumerate(members.T, 1)}
        eers[SINGLE] = mean_estimate(list(singles.values()))
        low, high = (pick(estimate.value for estimate in singles.values()) for pick in (min, max))
        section.paragraphs.append(f"The {len(singles)} single replicates have EERs from {low:.2f}% to {high:.2f}%.")
        _compare(section, "gmm_replicates", "Figure 5: each replicate alone", eers | singles, BASE, *singles)
        caption = "Figure 5 remade: the baselines, and each replicate alone."
        study.add_plot(section, "gmm_replicates", caption, study.det(baselines, members))

    caption = "Figures 5 and 6: the segmented baseline, and the mean and the median of 10 and of 21 models"
    _compare(section, "gmm_bootstrap", caption, eers, BASE, "gmm_segmented", SINGLE, *AVERAGES)
    section.tables.reverse()
    plot = study.det(baselines | study.scores(*AVERAGES))
    study.add_plot(section, "gmm_bootstrap", "Figure 6 remade: the baselines, and averaged models.", plot)
    return section


def _bagging(study: Study, eers: dict[str, Estimate]) -> Section | None:
    if not study.has(FULL, "gmm_bagging"):
        return None
    text = (
        "The bagged models adapt weights, means and variances, so their fair baseline does too. "
        "The last row shows what adapting the means alone gives."
    )
    section, means = Section("GMM paper: bagging", [text]), BAGGING["mean"].values()
    names = *means, *BAGGING["median"].values(), "gmm_bagging_frame", "gmm_bagging_utterance", BASE
    caption = "Figures 8 and 9: the mean and the median of 2 to 10 scores, and other units of resampling"
    _compare(section, "gmm_bagging", caption, eers, FULL, *names)
    if study.has(*means):
        plot = study.det(study.scores(*means))
        study.add_plot(section, "gmm_bagging", "Figure 8 remade: the mean of 2 to 10 scores.", plot)
        plot = study.det(study.scores(FULL, "gmm_bagging_2", "gmm_bagging_8"))
        study.add_plot(section, "gmm_bagging_baseline", "Figure 9 remade: bagging beside its baseline.", plot)
        curves = {
            combine: {study.run.systems[n].replicates: eers[n] - eers[FULL] for n in systems.values() if n in eers}
            for combine, systems in BAGGING.items()
        }
        labels = "Scores combined", f"EER minus that of {FULL} (points)"
        plot = interval_plot(curves, {FULL: eers[FULL] - eers[FULL]}, study.title, *labels)
        caption = "The change that bagging makes, with paired 95% intervals. Below the line is better."
        study.add_plot(section, "gmm_bagging_change", caption, plot)
    return section


def _oracle(study: Study, eers: dict[str, Estimate]) -> Section | None:
    """Adds the two oracles to `eers`, for the claims. They are kept out of every table of real systems."""
    if not study.has(BASE, "gmm_replicates"):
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
    _compare(section, "gmm_oracle", "Figure 3: the oracle", eers, BASE, SINGLE, *scores)
    plot = study.det(study.scores(BASE, "gmm_segmented") | scores)
    study.add_plot(section, "gmm_oracle", "Figure 3 remade. The oracles are not real systems.", plot)
    return section
