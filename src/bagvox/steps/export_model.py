"""`<exp>/model`: a supervector system with its calibration, thresholds and guard, ready for new audio."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.deciding import calibrating
from bagvox.deciding.cuts import SIDES, Cut, Design
from bagvox.deciding.model import KIND
from bagvox.deciding.shelf import copy_members, keep_earlier
from bagvox.errors import BagvoxError
from bagvox.evaluation.run import Run
from bagvox.features.frontend import FrontEnd
from bagvox.features.profile import Spectrogram
from bagvox.files import read_json
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.spaces import read_space
from bagvox.io.stored import read_arrays, read_description, write_arrays, write_description
from bagvox.io.utterances import Recording, recordings_of
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.program import say, shown
from bagvox.settings.systems import SupervectorSystem
from bagvox.steps.score_supervectors import member_features

OWNERS_PER_TASK = 8


def run(context: Context, data: Path, exp: Path, seed: int) -> None:
    options, corpus = context.settings.model(), read_json(data / "corpus.json")
    (system,) = context.settings.family([options.system], SupervectorSystem)
    source, finished = exp / system.name, Run(data, exp, [system])
    description = read_description(source, "supervectors")
    inputs = [finished.state(), description, corpus, options, context.settings.evaluation(), seed]
    work = Work(exp, "export_model", inputs, ["model"])
    if not context.start(work, f"exporting {system.name}, with thresholds for several durations"):
        return
    if not all(frontend["mfcc"] and frontend["vad"] for frontend in description["frontends"]):
        raise BagvoxError(f"{system.name} was not trained from audio, so it cannot be exported")
    decisions = calibrating.UNCALIBRATED
    if finished.trials.targets is not None:
        features = {side: member_features(context.settings, system, data, side) for side in SIDES}
        familiar = options.caution == "low" or (options.caution == "auto" and corpus["own_voices"])
        decisions = _calibrate(context, work, finished, source, description, features, familiar, seed)

    copy_members(source, work.staging / "model", description)
    write_description(
        work.staging / "model",
        KIND,
        **{name: description[name] for name in ("space_id", "frontends", "scoring")},
        system=system.name,
        scored=finished.scoring_id(system.name),
        corpus=corpus["description"],
        synthetic=corpus["synthetic"],
        false_accept=options.false_accept,
        **decisions,
    )
    if kept := keep_earlier(exp / "model", description["space_id"]):
        say(f"  the earlier model is kept as {shown(kept)}, for the speaker stores that were made with it")
    work.publish()


def _calibrate(
    context: Context,
    work: Work,
    run: Run,
    source: Path,
    description: dict[str, Any],
    features: dict[str, list[FeatureDir]],
    familiar: bool,
    seed: int,
) -> dict[str, Any]:
    from bagvox.evaluation.calibrated import label
    from bagvox.metrics.intervals import MIN_PEOPLE

    options = context.settings.model()
    if label(run.trials, run.people, run.scores(options.system)).target_people < MIN_PEOPLE:
        return calibrating.UNCALIBRATED
    frontend, first = FrontEnd.from_dict(description["frontends"][0]), {side: features[side][0] for side in SIDES}
    design = Design.of(run.trials, run.people, run.enroll.spk2utt())
    lengths = {side: {name: len(each.voiced()) for name, each in first[side].utterances.items()} for side in SIDES}
    cuts = design.cuts(lengths, frontend.frame_seconds)
    scoring = []
    for member in range(len(description["frontends"])):
        utterances = {side: features[side][member].utterances for side in SIDES}
        scoring.append(task(work.scratch / f"{member}.npz", _score, source, description, member, cuts, utterances))
    profiling: dict[str, list[Task]] = {side: [] for side in SIDES}
    for side, audio in zip(SIDES, (run.enroll, run.test), strict=True):
        for number, owners in enumerate(split(sorted({cut.owner for cut in cuts[side]}), OWNERS_PER_TASK)):
            share = [cut for cut in cuts[side] if owners[0] <= cut.owner <= owners[-1]]
            names = {name: first[side].utterances[name] for owner in owners for name in design.owners[side][owner]}
            output = work.scratch / f"{side}.{number}.npz"
            profiling[side].append(task(output, _profile, share, recordings_of(audio.subset(names)), names, frontend))
    context.jobs.run(work, "score_cuts", [*scoring, *profiling["enroll"], *profiling["test"]])

    profiles = {side: np.concatenate([read_arrays(done.output)["sums"] for done in profiling[side]]) for side in SIDES}
    members, evaluation = [read_arrays(done.output) for done in scoring], context.settings.evaluation()
    return calibrating.learn(
        design, cuts, members, profiles, frontend.frame_seconds, options.false_accept, evaluation, seed, familiar
    )


def _score(
    output: Path,
    source: Path,
    description: dict[str, Any],
    member: int,
    cuts: dict[str, list[Cut]],
    utterances: dict[str, dict[str, Utterance]],
) -> None:
    space = read_space(source, description, member)
    read = lru_cache(64)(lambda side, name: utterances[side][name].read(space.frontend.columns))
    write_arrays(output, calibrating.score_cuts(space, cuts, read))


def _profile(
    output: Path, cuts: list[Cut], recordings: list[Recording], features: dict[str, Utterance], frontend: FrontEnd
) -> None:
    assert frontend.mfcc
    sounds = (each for recording in recordings for each in recording.sounds())
    spectrograms = {name: Spectrogram.of(sound, features[name].voiced(), frontend.mfcc) for name, sound in sounds}
    write_arrays(output, {"sums": calibrating.profile_cuts(cuts, spectrograms, frontend.frame_seconds)})
