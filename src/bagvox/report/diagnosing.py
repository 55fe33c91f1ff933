"""The parts of a report on calibration and on who fails, for a run and for bare score files alike."""

from collections.abc import Mapping
from pathlib import Path

from bagvox.arrays import Bools, Floats
from bagvox.evaluation.assessment import Assessment
from bagvox.report import who_fails
from bagvox.report.results import Diagnosis
from bagvox.trials.trial_list import write_scores

TIPPETT_SYSTEMS = ("neural", "best", "gmm_baseline")  # if any of these is there, the plot shows no others


def diagnose(
    assessment: Assessment,
    scores: Mapping[str, Floats],
    eers: Mapping[str, float],
    title: str,
    plots_folder: Path | None = None,
    ratios_folder: Path | None = None,
) -> Diagnosis:
    """Assess the systems' scores, and put their failures into words and tables.

    The Tippett plot and the held-out log-likelihood ratios are written if a folder is given for them.
    """
    assert assessment.trials.targets is not None
    calibrated = assessment.calibrate(scores)
    if plots_folder and calibrated.ratios:
        _draw_tippett(plots_folder / "figures/tippett", calibrated.ratios, assessment.trials.targets, title)
    if ratios_folder:
        for name, ratios in calibrated.ratios.items():
            write_scores(ratios_folder / name, assessment.trials, ratios)
    failures = assessment.failures(scores, eers, calibrated)
    return Diagnosis(calibrated.entries, who_fails.section(failures, assessment.origins))


def _draw_tippett(stem: Path, ratios: Mapping[str, Floats], targets: Bools, title: str) -> None:
    from bagvox.report.plots import save, tippett_plot

    main = {name: ratios[name] for name in ratios if name in TIPPETT_SYSTEMS}
    save(tippett_plot(main or ratios, targets, title), stem)
