"""EER, minDCF and identification rates with their intervals, and the DET plot."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from bagvox import __version__
from bagvox.evaluation.run import Run
from bagvox.features.frontend import MIN_SPEECH_FRAMES, NO_SPEECH_SCORE
from bagvox.io.files import read_json, write_json
from bagvox.jobs.work import Work
from bagvox.steps.context import Context

RESULTS = "results.json"


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seed: int) -> None:
    chosen, corpus = context.settings.systems(systems), read_json(data / "corpus.json")
    finished, settings = Run(data, exp, chosen), context.settings.lines(chosen, corpus["name"])
    work = Work(exp, "evaluate", [finished.state(), corpus, chosen, settings, seed], [RESULTS, "det.png", "det.pdf"])
    if not context.start(work, f"evaluating {len(chosen)} systems"):
        return
    results: dict[str, Any] = {
        "corpus": corpus,
        "systems": {system.name: system.description for system in chosen},
        "verification": {},
        "identification": {},
        "notes": [*corpus["notes"], *finished.gathered("notes")],
        "no_speech": {kind: finished.gathered(f"silent_{kind}") for kind in ("models", "tests")},
        "seed": seed,
        "settings": settings,
        "versions": {"bagvox": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in ("numpy", "scipy", "numba", "soundfile")},
    }
    if any(silent := results["no_speech"].values()):
        models, tests = map(len, silent)
        results["notes"].append(
            f"{models} models and {tests} tests have under {MIN_SPEECH_FRAMES} frames of speech. Their trials "
            f"score {NO_SPEECH_SCORE:.0f} and count as rejected. The report names them."
        )
    if finished.trials.targets is None:
        results["notes"].append("The trials have no labels, so they were scored but not evaluated.")
    else:
        results |= _measure(context, finished, seed, corpus["description"], work.staging)
    write_json(work.staging / RESULTS, results)
    work.publish()


def _measure(context: Context, finished: Run, seed: int, title: str, out: Path) -> dict[str, Any]:
    from bagvox.evaluation.evaluator import Evaluator
    from bagvox.report.plots import det_plot, save

    evaluator = Evaluator(finished.trials, finished.people, context.settings.evaluation(), seed)
    scores = {name: finished.scores(name) for name in finished.systems}
    figures = {name: evaluator.figures(scores[name], finished.voters(name)) for name in scores}
    save(det_plot(scores, evaluator.targets, title), out / "det")
    return evaluator.results(figures, {name: system.baseline for name, system in finished.systems.items()})
