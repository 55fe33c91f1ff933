"""Everything that is measured on a finished run, as tasks that run side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from bagvox.evaluation.assessment import Assessment
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator, Figures
from bagvox.evaluation.metrics import Metrics
from bagvox.files import read_json, write_json
from bagvox.papers import gmm_paper, vq_paper
from bagvox.recipe.finished_run import Run
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import task
from bagvox.recipe.work import Work
from bagvox.report.diagnosing import diagnose
from bagvox.report.plots import write_det_plot
from bagvox.report.results import Diagnosis, Results
from bagvox.report.sections import Section
from bagvox.research import sweeping
from bagvox.research.study import Study
from bagvox.settings.sweeps import Sweep


def measure(
    results: Results,
    run: Run,
    assessment: Assessment,
    baselines: Mapping[str, str],
    sweeps: Sequence[Sweep],
    jobs: Jobs,
    work: Work,
) -> None:
    """Fill in the measured parts of the results. Plots and ratios are written into the work's staging."""
    options = assessment.options
    headline = results.headline
    evaluator = Evaluator(run.trials, run.people, options, results.seed)
    figures = _figures(evaluator, run, run.files)
    study = Study(run, evaluator, figures, results.seed, results.title, work.staging)

    gmm_task = task(work.scratch / "gmm.json", _gmm_paper, study)
    diagnosis_task = task(work.scratch / "assessed.json", _diagnose, study, assessment, headline)
    short_task = task(work.scratch / "rest.json", _short_studies, study, options, headline, baselines, sweeps)
    det_task = task(work.staging / "det.pdf", _draw_det, study, headline)
    jobs.run(work, "evaluate", [gmm_task, diagnosis_task, short_task, det_task])

    diagnosis = Diagnosis.from_dict(read_json(diagnosis_task.output))
    results.add_measurements(evaluator.metrics(figures, baselines), diagnosis)
    short = read_json(short_task.output)
    results.by_sex = {sex: Metrics.from_dict(metrics) for sex, metrics in short["by_sex"].items()}
    results.sweeps = [Section.from_dict(section) for section in short["sweeps"]]
    results.sections = [Section.from_dict(section) for section in short["vq_paper"] + read_json(gmm_task.output)]


def _figures(evaluator: Evaluator, run: Run, systems: Iterable[str]) -> dict[str, Figures]:
    return {name: evaluator.figures(run.scores(name), run.voters(name)) for name in systems}


def _gmm_paper(output: Path, study: Study) -> None:
    write_json(output, [asdict(section) for section in gmm_paper.sections(study)])


def _diagnose(output: Path, study: Study, assessment: Assessment, headline: list[str]) -> None:
    eers = {name: study.figures[name].eer.value for name in headline}
    diagnosis = diagnose(assessment, study.scores(*headline), eers, study.title, study.out, study.out / "llr")
    write_json(output, asdict(diagnosis))


def _short_studies(
    output: Path,
    study: Study,
    options: EvaluationOptions,
    headline: list[str],
    baselines: Mapping[str, str],
    sweeps: Sequence[Sweep],
) -> None:
    """Measure men and women apart, the VQ paper's experiments and the sweeps, which share one task."""
    run = study.run
    by_sex = {}
    for sex, subset in run.by_sex().items():
        evaluator = Evaluator(run.trials, run.people, options, study.seed, subset)
        by_sex[sex] = asdict(evaluator.metrics(_figures(evaluator, run, headline), baselines))

    vq_section = vq_paper.section(study)
    vq_sections = [asdict(vq_section)] if vq_section else []

    sweep_sections = []
    for number, sweep in enumerate(sweeps, 1):
        section = sweeping.section(study, sweep, f"sweep_{number}")
        if section:
            sweep_sections.append(asdict(section))
    write_json(output, {"by_sex": by_sex, "vq_paper": vq_sections, "sweeps": sweep_sections})


def _draw_det(output: Path, study: Study, headline: list[str]) -> None:
    write_det_plot(output.with_suffix(""), study.scores(*headline), study.evaluator.targets, study.title)
