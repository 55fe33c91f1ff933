"""EER, minDCF and identification rates with their intervals, the DET plot, and the papers' experiments."""

from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError, counted
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.files import read_json, write_json
from bagvox.program import versions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.places import Places
from bagvox.recipe.work import MEMORY, Work
from bagvox.recogniser.support import can_accept
from bagvox.settings.given import outside_scores, read_given
from bagvox.settings.selection import SUMMARY, select_systems
from bagvox.systems.interface import SUPPLIED
from bagvox.trials.trial_list import NO_SPEECH_SCORE

RESULTS = "results.json"


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], scores: str, seed: int) -> None:
    corpus = read_json(data / SUMMARY)
    chosen, left_out = select_systems(context.settings, systems, corpus)
    outside, sweeps = outside_scores(scores, context.settings.names("system")), context.settings.sweeps
    finished, settings = Run(data, exp, chosen, outside), context.settings.lines(chosen, corpus["name"])
    if not context.check and not _has_the_runs_settings(context, exp):
        settings = []  # they would not be those behind the scores
    model = _exported(exp, finished)
    leftover = not model and (exp / "model" / DESCRIPTION).exists()
    inputs = [finished.state(), model, leftover, corpus, chosen, left_out, settings, sweeps, seed]
    inputs.append(context.settings.evaluation(corpus))
    work = Work(exp, "evaluate", inputs, [RESULTS, "det.png", "det.pdf", "figures", "llr"])
    if not context.start(work, f"evaluating {len(finished.files)} systems"):
        return
    if outside and finished.trials.targets is None:
        raise BagvoxError("--scores needs trials with labels; to go on without it, give --scores ''")
    unswept = [system for system in chosen if system.name not in context.settings.swept]
    main = [system.name for system in unswept if not system.experiment] or [system.name for system in unswept]
    results: dict[str, Any] = {
        "id": work.fingerprint,
        "corpus": corpus,
        "systems": {
            each.name: each.description
            + (" (on the supplied features)" if corpus["features"] and not each.takes_vectors else "")
            for each in chosen
        }
        | {name: f"An outside system, from the scores in '{path.name}'" for name, path in outside.items()},
        "headline": [*main, *outside],
        "outside": list(outside),
        "verification": {},
        "identification": {},
        "by_sex": {},
        "calibration": {},
        "model": model,
        "failures": None,
        "sweeps": [],
        "sections": [],
        "notes": [*corpus["notes"], *context.settings.network_notes(chosen), *finished.gathered("notes")],
        "left_out": left_out,
        "no_speech": {kind: finished.gathered(f"silent_{kind}") for kind in ("models", "tests")},
        "seed": seed,
        "settings": settings,
        "versions": versions(),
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
        results |= _measure(context, finished, main, corpus, seed, work)
        results["notes"] += finished.spelling_notes
    write_json(work.staging / RESULTS, results)
    work.publish()


def _has_the_runs_settings(context: Context, exp: Path) -> bool:
    """A step that is called alone may be given others than those with which run.sh made `exp`."""
    if not (exp / MEMORY).exists():
        return True
    run, config = read_json(exp / MEMORY)["settled"], context.settings.config
    same_file = str(config.resolve() if config else "") == run["config"]
    return same_file and read_given("set", context.settings.given) == read_given("set", run["set"])


def _measure(
    context: Context, run: Run, main: list[str], corpus: dict[str, Any], seed: int, work: Work
) -> dict[str, Any]:
    """An outside system is compared with the one that is exported, or else with the last of the main ones."""
    from bagvox.evaluation import provenance
    from bagvox.report.assessment import Assessment
    from bagvox.steps.measuring import measure

    settings, outside = context.settings, [name for name in run.files if name not in run.systems]
    ours = settings.model().system if settings.model().system in run.systems else main[-1]
    baselines = {name: system.baseline for name, system in run.systems.items()} | dict.fromkeys(outside, ours)
    seconds: list[dict[str, float]] = [{}, {}]
    if (part := settings.parts(run.systems[ours])[0]).frontend != SUPPLIED and (run.data / part.frontend).exists():
        sets = [Places(run.data, run.exp).features(part, name) for name in ("enroll", "test")]
        step = sets[0].frontend(settings.processing(part.frontend)).frame_seconds
        seconds = [{name: count * step for name, count in each.frames.items()} for each in sets]
    sides = provenance.of_run(run.trials, run.enroll, run.test, seconds)
    assessment = Assessment(
        run.trials, run.people, settings.evaluation(corpus), settings.model().false_accept, seed, *sides
    )
    return measure(
        run, assessment, [*main, *outside], baselines, settings.sweeps, corpus["description"], context.jobs, work
    )


def _exported(exp: Path, finished: Run) -> dict[str, Any] | None:
    """What the report says of `<exp>/model`, if it belongs with these scores."""
    model = read_json(exp / "model" / DESCRIPTION) if (exp / "model" / DESCRIPTION).exists() else None
    if not model or model["system"] not in finished.systems or model["scored"] != finished.scoring_id(model["system"]):
        return None
    supported, rate = model["supported"], model["false_accept"]
    described = {name: model[name] for name in ("system", "false_accept", "held_out")}
    return described | {"supported": supported, "decides": can_accept(supported, rate)}
