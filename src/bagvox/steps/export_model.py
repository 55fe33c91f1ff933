"""`<exp>/model`: one system with its calibration, thresholds and guard, ready for new audio."""

import math
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.array_files import read_arrays, write_arrays
from bagvox.arrays import Floats, batches
from bagvox.descriptions import write_description
from bagvox.features.frontend import FrontEnd
from bagvox.features.mfcc import mfcc
from bagvox.features.profile import Spectrogram
from bagvox.files import read_json
from bagvox.program import say, shown
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.finished_run import Run
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.feature_dir import FeatureDir, Utterance
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.recipe.work import Work
from bagvox.recogniser.calibration import calibrating
from bagvox.recogniser.calibration.cuts import SIDES, Cut, Design, Piece, part_of, pieces_of
from bagvox.recogniser.model import KIND
from bagvox.recogniser.model_files import (
    NETWORK,
    copy_network,
    describe_scoring,
    keep_earlier,
    member_file,
    model_id,
    stored_scorers,
    with_network,
)
from bagvox.settings.selection import SUMMARY
from bagvox.systems.interface import SUPPLIED
from bagvox.systems.normalisation import borrows_cohort, cohort_arrays
from bagvox.systems.stored import StoredScorer

OWNERS_PER_TASK = 8
SCORING_TASKS = 4  # each prepares all the tests' cuts, so they are few


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...], seed: int) -> None:
    options, corpus, places = context.settings.model(), read_json(data / SUMMARY), Places(data, exp)
    chosen = {system.name: system for system in places.systems(context.settings, systems)}
    if options.system not in chosen or not corpus["audio"]:
        reason = f"{options.system} is not among the systems" if corpus["audio"] else "the corpus has no audio"
        say(f"  no model is exported: {reason}")
        return
    if context.settings.parts(chosen[options.system])[0].frontend == SUPPLIED:
        say(f"  no model is exported: {options.system} takes supplied vectors, and cannot make them from audio")
        return
    system, finished = chosen[options.system], Run(data, exp, list(chosen.values()))
    enrolled = Enrolled.read(places.models(list(chosen.values()))[system.name], system)
    scored, scoring = finished.scoring_id(system.name), describe_scoring(system, enrolled.description["seed"])
    inputs = [finished.lists_state(), scored, scoring, corpus, options, context.settings.evaluation(), seed]
    work = Work(exp, "export_model", inputs, ["model"])
    if not context.start(work, f"exporting {system.name}, with thresholds for several durations"):
        return
    enrolled.check()
    out, parts = work.staging / "model", context.settings.parts(system)
    _write_members(enrolled, [places.features(part, "background") for part in parts if borrows_cohort(system)], out)
    frontends = [each.frontend for each in enrolled.scorers()]
    described = [asdict(with_network(each, NETWORK)) for each in frontends]
    description: dict[str, Any] = {"system": system.name, "frontends": described, "scoring": scoring}
    if network := frontends[0].network:
        copy_network(Path(network.file), out / NETWORK)
        description["probe"] = network.probe(frontends[0].extraction.mfcc).tolist()
    description["space_id"], decisions = model_id(out, description), calibrating.UNCALIBRATED
    if finished.trials.targets is not None:
        features = {side: [places.features(part, side) for part in parts] for side in SIDES}
        familiar = options.caution == "low" or (options.caution == "auto" and corpus["own_voices"])
        decisions = _calibrate(context, work, finished, stored_scorers(out, description), features, familiar, seed)
    origin = {"scored": scored, "corpus": corpus["description"], "synthetic": corpus["synthetic"]}
    write_description(out, KIND, **description, **origin, false_accept=options.false_accept, **decisions)
    if kept := keep_earlier(exp / "model", description["space_id"]):
        say(f"  the earlier model is kept as {shown(kept)}, for the speaker stores that were made with it")
    work.publish()


def _write_members(enrolled: Enrolled, backgrounds: list[FeatureDir], out: Path) -> None:
    """Each part's state, with a cohort from its background if that is given. No enrolled speaker's model goes along."""
    cohort, private = cohort_speakers(backgrounds) if backgrounds else {}, ["frames", *enrolled.description["arrays"]]
    for part, stored in enumerate(enrolled.scorers()):
        state = {name: array for name, array in stored.load().state.items() if name not in private}
        if cohort:
            speech = backgrounds[part].speech(cohort.values(), stored.frontend)
            state |= cohort_arrays(dict(zip(cohort, speech, strict=True)))
        write_arrays(member_file(out, part), state)


def _calibrate(
    context: Context,
    work: Work,
    run: Run,
    scorers: list[StoredScorer],
    features: dict[str, list[FeatureDir]],
    familiar: bool,
    seed: int,
) -> dict[str, Any]:
    from bagvox.evaluation.calibration_figures import label
    from bagvox.evaluation.intervals import MIN_PEOPLE

    options, frontend = context.settings.model(), scorers[0].frontend
    if label(run.trials, run.people, run.scores(options.system)).target_people < MIN_PEOPLE:
        return calibrating.UNCALIBRATED
    design, first = Design.of(run.trials, run.people, run.enroll.spk2utt()), {side: features[side][0] for side in SIDES}
    voiced = {side: {name: each.voiced() for name, each in first[side].utterances.items()} for side in SIDES}
    cuts = design.cuts(voiced, frontend.frame_seconds)
    if not all(cuts.values()):
        return calibrating.UNCALIBRATED
    profiling: dict[str, list[Task]] = {side: [] for side in SIDES}
    pieces: dict[str, list[Piece]] = {side: [] for side in SIDES}
    for side, audio in zip(SIDES, (run.enroll, run.test), strict=True):
        for number, owners in enumerate(split(sorted({cut.owner for cut in cuts[side]}), OWNERS_PER_TASK)):
            own = [cut for cut in cuts[side] if owners[0] <= cut.owner <= owners[-1]]
            names = {name: first[side].utterances[name] for owner in owners for name in design.owners[side][owner]}
            output = work.scratch / f"{side}.{number}.npz"
            profiling[side].append(task(output, _listen, own, recordings_of(audio.subset(names)), names, frontend))
            pieces[side] += pieces_of(own)
    embedded: dict[tuple[str, Piece], Floats] = {}
    if frontend.network:
        context.jobs.run(work, "embed_cuts", [each for tasks in profiling.values() for each in tasks])
        for side, tasks in profiling.items():
            rows = np.split(_joined(tasks, "rows"), np.cumsum(_joined(tasks, "counts"), dtype=int)[:-1])
            embedded |= {(side, piece): own for piece, own in zip(pieces[side], rows, strict=True)}
    shares = batches(len(cuts["enroll"]), math.ceil(len(cuts["enroll"]) * len(scorers) / SCORING_TASKS))
    scoring: list[list[Task]] = [[] for _ in scorers]
    for part, scorer in enumerate(scorers):
        utterances = {side: features[side][part].utterances for side in SIDES}
        for number, place in enumerate(shares):
            output, share = work.scratch / f"{part}.{number}.npz", cuts | {"enroll": cuts["enroll"][place]}
            scoring[part].append(task(output, _score, scorer, design, share, utterances, embedded))
    context.jobs.run(work, "score_cuts", [each for tasks in (*scoring, *profiling.values()) for each in tasks])

    profiles = {side: _joined(tasks, "sums") for side, tasks in profiling.items()}
    parts = [
        {"scores": _joined(each, "scores"), "enroll": _joined(each, "enroll"), "test": _joined(each[:1], "test")}
        for each in scoring
    ]
    evaluation = context.settings.evaluation()
    return calibrating.learn(
        scorers[0].system, design, cuts, parts, profiles, options.false_accept, evaluation, seed, familiar
    )


def _joined(tasks: list[Task], name: str) -> Floats:
    return np.concatenate([read_arrays(done.output, name)[name] for done in tasks])


def _score(
    output: Path,
    stored: StoredScorer,
    design: Design,
    cuts: dict[str, list[Cut]],
    utterances: dict[str, dict[str, Utterance]],
    embedded: dict[tuple[str, Piece], Floats],
) -> None:
    whole = lru_cache(64)(lambda side, name: utterances[side][name].read(stored.frontend.columns))

    def read(side: str, piece: Piece) -> tuple[Any, ...]:
        return (embedded[side, piece],) if embedded else part_of(whole(side, piece[0]), piece)

    write_arrays(output, calibrating.score_cuts(stored.load(), design, cuts, read))


def _listen(
    output: Path, cuts: list[Cut], recordings: list[Segmented], features: dict[str, Utterance], frontend: FrontEnd
) -> None:
    """The cuts' profiles. With a network, also the rows of each of their pieces, since its archive has no frames."""
    extraction, pieces, spectrograms = frontend.extraction, pieces_of(cuts), {}
    rows: dict[Piece, Floats] = {}
    for name, sound in (each for recording in recordings for each in recording.sounds()):
        voiced = features[name].voiced()
        spectrograms[name] = Spectrogram.of(sound, voiced, extraction.mfcc)
        if network := frontend.network:
            frames = mfcc(sound.at(extraction.mfcc.rate), extraction.mfcc), voiced
            for piece in (piece for piece in pieces if piece[0] == name):
                if piece[1:] == (0, len(voiced)):
                    (rows[piece],) = features[name].piece(frontend)
                else:
                    rows[piece] = network.segments(*part_of(frames, piece), extraction.mfcc)
    arrays: dict[str, Any] = {"sums": calibrating.profile_cuts(cuts, spectrograms, frontend.frame_seconds)}
    if rows:
        arrays |= {
            "rows": np.concatenate([rows[each] for each in pieces]),
            "counts": [len(rows[each]) for each in pieces],
        }
    write_arrays(output, arrays)
