"""EER, minDCF and identification rates with their intervals, the DET plot, and the papers' experiments."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from bagvox import __version__
from bagvox.deciding.support import can_accept
from bagvox.errors import counted
from bagvox.evaluation.run import Run
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.files import read_json, write_json
from bagvox.io.stored import DESCRIPTION
from bagvox.io.trials import NO_SPEECH_SCORE
from bagvox.jobs.context import Context
from bagvox.jobs.work import Work
from bagvox.settings.selection import SUMMARY, select_systems

RESULTS = "results.json"


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seed: int) -> None:
    corpus = read_json(data / SUMMARY)
    chosen, left_out = select_systems(context.settings, systems, corpus)
    finished, settings = Run(data, exp, chosen), context.settings.lines(chosen, corpus["name"])
    model = _exported(exp, finished)
    leftover = not model and (exp / "model" / DESCRIPTION).exists()
    inputs = [finished.state(), model, leftover, corpus, chosen, left_out, settings, seed]
    work = Work(exp, "evaluate", inputs, [RESULTS, "det.png", "det.pdf", "figures", "llr"])
    if not context.start(work, f"evaluating {len(chosen)} systems"):
        return
    results: dict[str, Any] = {
        "id": work.fingerprint,
        "corpus": corpus,
        "systems": {
            each.name: each.description
            + (" (on the supplied features)" if corpus["features"] and not each.takes_vectors else "")
            for each in chosen
        },
        "headline": [system.name for system in chosen if not system.experiment] or list(finished.systems),
        "verification": {},
        "identification": {},
        "by_sex": {},
        "calibration": {},
        "model": model,
        "sections": [],
        "notes": [*corpus["notes"], *finished.gathered("notes")],
        "left_out": left_out,
        "no_speech": {kind: finished.gathered(f"silent_{kind}") for kind in ("models", "tests")},
        "seed": seed,
        "settings": settings,
        "versions": {"bagvox": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in ("numpy", "scipy", "numba", "soundfile", "av")},
    }
    if leftover:
        results["notes"].append(
            "The folder 'model' is left from an earlier run, and may be from other recordings or settings than these "
            f"results. To bring it up to date, run again with {context.settings.model().system} among the systems."
        )
    if any(silent := results["no_speech"].values()):
        models, tests = map(len, silent)
        results["notes"].append(
            f"Some audio has under {MIN_SPEECH_FRAMES} frames of speech (models: {models}, tests: {tests}). Its trials "
            f"score {NO_SPEECH_SCORE:.0f}, below any threshold. The report names it."
        )
    silent_parts = sorted(finished.gathered("silent_utterances"))
    results["notes"] += counted("Enrolment utterances without speech, whose models rest on their others", silent_parts)
    if finished.trials.targets is None:
        results["notes"].append("The trials have no labels, so they were scored but not evaluated.")
    else:
        from bagvox.experiments.measure import measure

        options, rate = context.settings.evaluation(), context.settings.model().false_accept
        results |= measure(finished, results["headline"], options, rate, seed, corpus["description"], work.staging)
    write_json(work.staging / RESULTS, results)
    work.publish()


def _exported(exp: Path, finished: Run) -> dict[str, Any] | None:
    """What the report says of `<exp>/model`, if it belongs with these scores."""
    model = read_json(exp / "model" / DESCRIPTION) if (exp / "model" / DESCRIPTION).exists() else None
    if not model or model["system"] not in finished.systems or model["scored"] != finished.scoring_id(model["system"]):
        return None
    supported, rate = model.get("supported"), model["false_accept"]
    described = {name: model[name] for name in ("system", "false_accept", "held_out")}
    return described | {"supported": supported, "decides": can_accept(supported, rate)}
