"""Everything that is measured on a finished run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator
from bagvox.files import read_json, write_json
from bagvox.papers import gmm_paper, vq_paper
from bagvox.recipe.finished_run import Run
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import task
from bagvox.recipe.work import Work
from bagvox.report.assessment import Assessment
from bagvox.report.plots import save
from bagvox.research import sweeping
from bagvox.research.study import Study
from bagvox.settings.sweeps import Sweep


def measure(
    run: Run,
    assessment: Assessment,
    headline: list[str],
    baselines: Mapping[str, str],
    sweeps: Sequence[Sweep],
    title: str,
    jobs: Jobs,
    work: Work,
) -> dict[str, Any]:
    """The measured parts of results.json. Plots are written into the work's staging."""
    evaluator = Evaluator(run.trials, run.people, assessment.options, assessment.seed)
    figures = {name: evaluator.figures(run.scores(name), run.voters(name)) for name in run.files}
    study = Study(run, evaluator, figures, assessment.seed, title, work.staging)
    tasks = [
        task(work.scratch / "gmm.json", _gmm_paper, study),
        task(work.scratch / "assessed.json", _assess, study, assessment, headline),
        task(work.scratch / "rest.json", _the_rest, study, assessment.options, headline, baselines, sweeps),
    ]
    jobs.run(work, "evaluate", [*tasks, task(work.staging / "det.pdf", _draw_det, study, headline)])
    gmm, assessed, rest = (read_json(done.output) for done in tasks)
    return dict(evaluator.results(figures, baselines) | assessed | rest | {"sections": rest["sections"] + gmm})


def _draw_det(output: Path, study: Study, headline: list[str]) -> None:
    save(study.det(study.scores(*headline)), output.with_suffix(""))


def _gmm_paper(output: Path, study: Study) -> None:
    write_json(output, list(map(asdict, gmm_paper.sections(study))))


def _assess(output: Path, study: Study, assessment: Assessment, headline: list[str]) -> None:
    eers = {name: study.figures[name].eer.value for name in headline}
    write_json(output, assessment.of(study.scores(*headline), eers, study.title, study.out, study.out / "llr"))


def _the_rest(
    output: Path,
    study: Study,
    options: EvaluationOptions,
    headline: list[str],
    baselines: Mapping[str, str],
    sweeps: Sequence[Sweep],
) -> None:
    run, by_sex = study.run, {}
    for sex, subset in run.by_sex().items():
        part = Evaluator(run.trials, run.people, options, study.seed, subset)
        own = {name: part.figures(run.scores(name), run.voters(name)) for name in headline}
        by_sex[sex] = part.results(own, baselines)
    swept = (sweeping.section(study, sweep, f"sweep_{number}") for number, sweep in enumerate(sweeps, 1))
    sections = {"sections": [vq_paper.section(study)], "sweeps": swept}
    write_json(
        output, {"by_sex": by_sex} | {key: [asdict(each) for each in own if each] for key, own in sections.items()}
    )
