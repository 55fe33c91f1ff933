"""Everything that is measured on a finished run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from bagvox.evaluation.calibrated import calibrate
from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.run import Run
from bagvox.experiments import gmm_paper, vq_paper
from bagvox.experiments.study import Study
from bagvox.io.trials import write_scores
from bagvox.metrics.cost import EvaluationOptions
from bagvox.report.plots import save, tippett_plot


def measure(
    run: Run, headline: list[str], options: EvaluationOptions, rate: float, seed: int, title: str, out: Path
) -> dict[str, Any]:
    """The measured parts of results.json. Plots are written into `out`."""
    baselines = {name: system.baseline for name, system in run.systems.items()}
    evaluator = Evaluator(run.trials, run.people, options, seed)
    figures = {name: evaluator.figures(run.scores(name), run.voters(name)) for name in run.systems}
    study = Study(run, evaluator, figures, seed, title, out)
    save(study.det(study.scores(*headline)), out / "det")

    by_sex = {}
    for sex, subset in run.by_sex().items():
        part = Evaluator(run.trials, run.people, options, seed, subset)
        own = {name: part.figures(run.scores(name), run.voters(name)) for name in headline}
        by_sex[sex] = part.results(own, baselines)
    sections = [asdict(section) for section in (vq_paper.section(study), *gmm_paper.sections(study)) if section]
    calibration, ratios = calibrate(run.trials, run.people, study.scores(*headline), [rate], options, seed)
    for name, held_out in ratios.items():
        write_scores(out / "llr" / name, run.trials, held_out)
    if shown := {name: each for name, each in ratios.items() if name in ("neural", "best", "gmm_baseline")} or ratios:
        save(tippett_plot(shown, evaluator.targets, title), out / "figures/tippett")
    return evaluator.results(figures, baselines) | {"by_sex": by_sex, "calibration": calibration, "sections": sections}
