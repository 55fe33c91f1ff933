"""EER, minDCF and identification rates with their intervals, the DET plot, and the papers' experiments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError, counted
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.files import read_json, write_json
from bagvox.program import versions
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.memory import RunMemory
from bagvox.recipe.storage.places import Places
from bagvox.recipe.work import MEMORY, Work
from bagvox.recogniser.support import can_accept
from bagvox.report.results import Results
from bagvox.settings.conf import Settings
from bagvox.settings.given import outside_scores, read_given
from bagvox.settings.selection import SUMMARY, select_systems
from bagvox.systems import System
from bagvox.systems.interface import SUPPLIED
from bagvox.trials.trial_list import NO_SPEECH_SCORE

RESULTS = "results.json"


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], scores: str, seed: int) -> None:
    """Evaluate the scores in `exp`, and any outside `scores`, and write results.json and the plots."""
    settings = context.settings
    corpus = read_json(data / SUMMARY)
    chosen, left_out = select_systems(settings, systems, corpus)
    outside = outside_scores(scores, settings.names("system"))
    sweeps = settings.sweeps
    finished = Run(data, exp, chosen, outside)
    setting_lines = settings.lines(chosen, corpus["name"])
    if not context.check and not _has_the_runs_settings(settings, exp):
        setting_lines = []  # they would not be those behind the scores
    model = _exported_model(exp, finished)
    model_is_stale = not model and (exp / "model" / DESCRIPTION).exists()

    inputs = [finished.state(), model, model_is_stale, corpus, chosen, left_out, setting_lines, sweeps, seed]
    inputs.append(settings.evaluation(corpus))
    work = Work(exp, "evaluate", inputs, [RESULTS, "det.png", "det.pdf", "figures", "llr"])
    if not context.start(work, f"evaluating {len(finished.files)} systems"):
        return
    if outside and finished.trials.targets is None:
        raise BagvoxError("--scores needs trials with labels; to go on without it, give --scores ''")

    main_systems = _main_systems(settings, chosen)
    results = Results(
        id=work.fingerprint,
        corpus=corpus,
        systems=_descriptions(chosen, outside, corpus),
        headline=[*main_systems, *outside],
        outside=list(outside),
        model=model,
        notes=[*corpus["notes"], *settings.network_notes(chosen), *finished.gathered("notes")],
        left_out=left_out,
        no_speech={"models": finished.gathered("silent_models"), "tests": finished.gathered("silent_tests")},
        seed=seed,
        settings=setting_lines,
        versions=versions(),
    )
    if model_is_stale:
        results.notes.append(
            "The folder 'model' is left from an earlier run, and may be from other recordings or settings than these "
            f"results. To bring it up to date, run again with {settings.model().system} among the systems."
        )
    results.notes += _silence_notes(finished, results.no_speech)
    if finished.trials.targets is None:
        results.notes.append("The trials have no labels, so they were scored but not evaluated.")
    else:
        _measure(context, work, finished, main_systems, results)
        results.notes += finished.spelling_notes
    write_json(work.staging / RESULTS, results.to_dict())
    work.publish()


def _has_the_runs_settings(settings: Settings, exp: Path) -> bool:
    """Tell whether these are the settings with which run.sh made `exp`. A step that is called alone may have others."""
    if not (exp / MEMORY).exists():
        return True
    remembered = RunMemory.read(exp).settled
    config = str(settings.config.resolve()) if settings.config else ""
    if config != remembered["config"]:
        return False
    return read_given("set", settings.given) == read_given("set", remembered["set"])


def _exported_model(exp: Path, finished: Run) -> dict[str, Any] | None:
    """Return what the report says of `<exp>/model`, or None if there is no model that belongs with these scores."""
    path = exp / "model" / DESCRIPTION
    model = read_json(path) if path.exists() else None
    if not model or model["system"] not in finished.systems:
        return None
    if model["scored"] != finished.scoring_id(model["system"]):
        return None
    described = {name: model[name] for name in ("system", "false_accept", "held_out", "supported")}
    described["decides"] = can_accept(model["supported"], model["false_accept"])
    return described


def _main_systems(settings: Settings, chosen: Sequence[System]) -> list[str]:
    """Name the systems of the main tables: no part of a sweep, and no experiment unless there is nothing else."""
    unswept = [system for system in chosen if system.name not in settings.swept]
    ordinary = [system for system in unswept if not system.experiment]
    return [system.name for system in ordinary or unswept]


def _descriptions(chosen: Sequence[System], outside: Mapping[str, Path], corpus: dict[str, Any]) -> dict[str, str]:
    descriptions = {}
    for system in chosen:
        descriptions[system.name] = system.description
        if corpus["features"] and not system.traits.takes_embeddings:
            descriptions[system.name] += " (on the supplied features)"
    for name, path in outside.items():
        descriptions[name] = f"An outside system, from the scores in '{path.name}'"
    return descriptions


def _silence_notes(finished: Run, no_speech: Mapping[str, list[str]]) -> list[str]:
    notes = []
    models = len(no_speech["models"])
    tests = len(no_speech["tests"])
    if models or tests:
        notes.append(
            f"Some audio has under {MIN_SPEECH_FRAMES} frames of speech (models: {models}, tests: {tests}). Its trials "
            f"score {NO_SPEECH_SCORE:.0f}, below any threshold. The report names it."
        )
    utterances = sorted(finished.gathered("silent_utterances"))
    notes += counted("Enrolment utterances without speech, whose models rest on their others", utterances)
    return notes


def _measure(context: Context, work: Work, run: Run, main_systems: list[str], results: Results) -> None:
    """Add the figures of labelled trials to the results."""
    from bagvox.evaluation import provenance
    from bagvox.evaluation.assessment import Assessment
    from bagvox.steps.measuring import measure

    # An outside system is compared with the one that is exported, or else with the last of the main ones.
    settings = context.settings
    exported = settings.model()
    reference = exported.system if exported.system in run.systems else main_systems[-1]
    baselines = {name: system.baseline for name, system in run.systems.items()}
    baselines |= dict.fromkeys(results.outside, reference)

    origins = provenance.of_run(run.trials, run.enroll, run.test, _speech_seconds(settings, run, reference))
    options = settings.evaluation(results.corpus)
    assessment = Assessment(run.trials, run.people, origins, options, exported.false_accept, results.seed)
    measure(results, run, assessment, baselines, settings.sweeps, context.jobs, work)


def _speech_seconds(settings: Settings, run: Run, ours: str) -> list[dict[str, float]]:
    """Return the seconds of speech of each enrolment utterance, and of each test, in the features of system `ours`.

    Both are empty if those features are not there.
    """
    part = settings.parts(run.systems[ours])[0]
    if part.frontend == SUPPLIED or not (run.data / part.frontend).exists():
        return [{}, {}]
    seconds = []
    for set_name in ("enroll", "test"):
        features = Places(run.data, run.exp).features(part, set_name)
        frame_seconds = features.frontend(settings.processing(part.frontend)).frame_seconds
        seconds.append({name: count * frame_seconds for name, count in features.frames.items()})
    return seconds
