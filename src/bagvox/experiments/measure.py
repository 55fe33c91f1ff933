"""Everything that is measured on a finished run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.run import Run
from bagvox.experiments import gmm_paper, sweeping, vq_paper
from bagvox.experiments.assessment import Assessment
from bagvox.experiments.study import Study
from bagvox.settings.sweeps import Sweep


def measure(
    run: Run,
    assessment: Assessment,
    headline: list[str],
    baselines: Mapping[str, str],
    sweeps: Sequence[Sweep],
    title: str,
    out: Path,
) -> dict[str, Any]:
    """The measured parts of results.json. Plots are written into `out`."""
    options, seed = assessment.options, assessment.seed
    evaluator = Evaluator(run.trials, run.people, options, seed)
    figures = {name: evaluator.figures(run.scores(name), run.voters(name)) for name in run.files}
    study, by_sex = Study(run, evaluator, figures, seed, title, out), {}
    for sex, subset in run.by_sex().items():
        part = Evaluator(run.trials, run.people, options, seed, subset)
        own = {name: part.figures(run.scores(name), run.voters(name)) for name in headline}
        by_sex[sex] = part.results(own, baselines)
    papers = vq_paper.section(study), *gmm_paper.sections(study)
    swept = (sweeping.section(study, sweep, f"sweep_{number}") for number, sweep in enumerate(sweeps, 1))
    return (
        evaluator.results(figures, baselines)
        | assessment.of(study.scores(*headline), {name: figures[name].eer.value for name in headline}, title, out)
        | {"by_sex": by_sex, "sections": [asdict(each) for each in papers if each]}
        | {"sweeps": [asdict(each) for each in swept if each]}
    )
