"""`<exp>/model`: one system with its calibration, thresholds and guard, ready for new audio."""

from pathlib import Path

from bagvox.array_files import write_unpadded_arrays
from bagvox.files import read_json
from bagvox.program import say, shown
from bagvox.recipe.calibrating import RunSpeech
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.recipe.work import Work
from bagvox.recogniser.calibration.calibrating import CalibrationOptions, calibrate
from bagvox.recogniser.calibration.cuts import Sides
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import (
    NETWORK,
    describe_scoring,
    export_frontends,
    keep_earlier,
    member_file,
    model_id,
    stored_scorers,
)
from bagvox.recogniser.ready import known_crowding
from bagvox.settings.selection import SUMMARY
from bagvox.systems import System
from bagvox.systems.interface import BACKGROUND, SUPPLIED
from bagvox.systems.normalisation import borrows_cohort, cohort_arrays


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seed: int) -> None:
    options = context.settings.model()
    evaluation = context.settings.evaluation()
    corpus = read_json(data / SUMMARY)
    places = Places(data, exp)
    chosen = list(places.systems(context.settings, systems))
    system = _system_to_export(context, chosen, corpus["audio"])
    if not system:
        return

    finished = Run(data, exp, chosen)
    enrolled = Enrolled.read(places.models(chosen)[system.name], system)
    scored = finished.scoring_id(system.name)
    scoring = describe_scoring(system, enrolled.description.seed)
    inputs = [finished.lists_state(), scored, scoring, corpus, options, evaluation, seed]
    work = Work(exp, "export_model", inputs, ["model"])
    if not context.start(work, f"exporting {system.name}, with thresholds for several durations"):
        return

    enrolled.check()
    out = work.staging / "model"
    parts = context.settings.parts(system)
    backgrounds = [places.features(part, BACKGROUND) for part in parts] if borrows_cohort(system) else []
    _write_members(enrolled, backgrounds, out)
    frontends, probe = export_frontends([scorer.frontend for scorer in enrolled.scorers()], out)
    description = ModelDescription(
        system=system.name,
        frontends=frontends,
        scoring=scoring,
        probe=probe,
        space_id=model_id(out, frontends, scoring),
        scored=scored,
        corpus=corpus["description"],
        synthetic=corpus["synthetic"],
        false_accept=options.false_accept,
    )

    if _can_calibrate(finished, system):
        archives = [Sides(places.features(part, "enroll"), places.features(part, "test")) for part in parts]
        speech = RunSpeech(context.jobs, work, finished, stored_scorers(out, description, out / NETWORK), archives)
        familiar = options.caution == "low" or (options.caution == "auto" and corpus["own_voices"])
        description = calibrate(description, speech, CalibrationOptions(familiar, evaluation, seed))
    description.write(out)

    kept = keep_earlier(exp / "model", description.space_id)
    if kept:
        say(f"  the earlier model is kept as {shown(kept)}, for the speaker stores that were made with it")
    work.publish()


def _system_to_export(context: Context, chosen: list[System], has_audio: bool) -> System | None:
    """Return the system that the settings name, or say why it cannot be exported."""
    name = context.settings.model().system
    system = {candidate.name: candidate for candidate in chosen}.get(name)
    if not has_audio:
        reason = "the corpus has no audio"
    elif not system:
        reason = f"{name} is not among the systems"
    elif context.settings.parts(system)[0].frontend == SUPPLIED:
        reason = f"{name} takes supplied vectors, and cannot make them from audio"
    else:
        return system
    say(f"  no model is exported: {reason}")
    return None


def _write_members(enrolled: Enrolled, backgrounds: list[SpeechDir], out: Path) -> None:
    """Write each part's state, with a cohort from its background if that is given."""
    cohort = cohort_speakers(backgrounds) if backgrounds else {}
    private = ["frames", *enrolled.description.arrays]  # nothing of an enrolled speaker goes along
    for part, stored in enumerate(enrolled.scorers()):
        state = {name: array for name, array in stored.load().state.items() if name not in private}
        state |= known_crowding(stored.frontend)
        if cohort:
            speech = backgrounds[part].speech(cohort.values(), stored.frontend)
            state |= cohort_arrays(dict(zip(cohort, speech, strict=True)))
        write_unpadded_arrays(member_file(out, part), state)  # the model's id, which stores hold, digests its bytes


def _can_calibrate(finished: Run, system: System) -> bool:
    """Tell whether the trials are labelled, and enough people have target trials."""
    from bagvox.evaluation.calibration_figures import label
    from bagvox.evaluation.intervals import MIN_PEOPLE

    if finished.trials.targets is None:
        return False
    return label(finished.trials, finished.people, finished.scores(system.name)).target_people >= MIN_PEOPLE
