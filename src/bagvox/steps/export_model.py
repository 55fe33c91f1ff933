"""`<exp>/model`: a supervector system with its calibration and thresholds, ready for new audio."""

import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Ints
from bagvox.deciding.cuts import Cut, Design, piece_frames, plan_cuts
from bagvox.deciding.model import EARLIER_MODELS, KIND
from bagvox.errors import BagvoxError
from bagvox.evaluation.run import Run
from bagvox.features.frontend import FrontEnd
from bagvox.files import read_json
from bagvox.io.archive import read_matrix
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.spaces import read_space, space_file
from bagvox.io.stored import DESCRIPTION, read_arrays, read_description, write_arrays, write_description
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import task
from bagvox.jobs.work import Work
from bagvox.program import say, shown
from bagvox.settings.systems import SupervectorSystem
from bagvox.steps.score_supervectors import member_features
from bagvox.steps.train_supervectors import embed_all

SIDES = ("enroll", "test")


def run(context: Context, data: Path, exp: Path, seed: int) -> None:
    options, corpus = context.settings.model(), read_json(data / "corpus.json")
    (system,) = context.settings.family([options.system], SupervectorSystem)
    source, finished = exp / system.name, Run(data, exp, [system])
    description = read_description(source, "supervectors")
    inputs = [finished.state(), description, corpus["description"], options, context.settings.evaluation(), seed]
    work = Work(exp, "export_model", inputs, ["model"])
    if not context.start(work, f"exporting {system.name}, with thresholds for several durations"):
        return
    if not all(frontend["mfcc"] and frontend["vad"] for frontend in description["frontends"]):
        raise BagvoxError(f"{system.name} was not trained from audio, so it cannot be exported")
    decisions: dict[str, Any] = {"table": None, "held_out": {}}
    if finished.trials.targets is not None:
        features = {side: member_features(context.settings, system, data, side) for side in SIDES}
        decisions = _calibrate(context, work, finished, source, description, features, seed) or decisions

    (work.staging / "model").mkdir(exist_ok=True)
    for member in range(len(description["frontends"])):
        shutil.copyfile(space_file(source, member), space_file(work.staging / "model", member))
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
    _keep_earlier(exp, description["space_id"])
    work.publish()


def _keep_earlier(exp: Path, space_id: str) -> None:
    """Speaker stores work only with the model that made them, so a model that is replaced is kept."""
    if (exp / "model" / DESCRIPTION).exists() and (
        old := read_json(exp / "model" / DESCRIPTION)["space_id"]
    ) != space_id:
        kept = exp / EARLIER_MODELS / old
        if kept.exists():  # the same voices, with an older calibration
            shutil.rmtree(kept)
        kept.parent.mkdir(exist_ok=True)
        (exp / "model").rename(kept)
        say(f"  the earlier model is kept as {shown(kept)}, for the speaker stores that were made with it")


def _calibrate(
    context: Context,
    work: Work,
    run: Run,
    source: Path,
    description: dict[str, Any],
    features: dict[str, list[FeatureDir]],
    seed: int,
) -> dict[str, Any] | None:
    """The table and its held-out figures, or None if there are too few labelled trials."""
    from bagvox.deciding.learning import Condition, Learner, Side, TooFewTrialsError
    from bagvox.evaluation.calibrated import label
    from bagvox.evaluation.decisions import Judge
    from bagvox.metrics.intervals import MIN_PEOPLE

    trials, people, options = run.trials, run.people, context.settings.model()
    natural = label(trials, people, run.scores(options.system))
    if natural.target_people < MIN_PEOPLE:
        return None
    design, speakers = Design.of(trials, people), features["enroll"][0].data.spk2utt()
    frame_seconds = FrontEnd.from_dict(description["frontends"][0]).frame_seconds
    voiced = {side: {name: each.voiced() for name, each in features[side][0].utterances.items()} for side in SIDES}
    owners = {"enroll": [speakers[trials.models[n]] for n in design.models], "test": design.pools}
    persons = {"enroll": people.of_model[design.models], "test": design.pool_people}
    lengths = {side: {name: len(mask) for name, mask in voiced[side].items()} for side in SIDES}
    cuts = {side: plan_cuts(owners[side], persons[side], lengths[side], frame_seconds, side) for side in SIDES}
    tasks = [
        task(
            work.scratch / f"{n}.npz",
            _score_cuts,
            source,
            description,
            n,
            cuts,
            {s: features[s][n].utterances for s in SIDES},
        )
        for n in range(len(description["frontends"]))
    ]
    context.jobs.run(work, "score_cuts", tasks)
    parts = [read_arrays(done.output) for done in tasks]

    def side(name: str) -> Side:
        index: Ints = np.array([cut.owner for cut in cuts[name]], int)
        return Side(
            index, persons[name][index], np.array([cut.seconds for cut in cuts[name]]), parts[0][name] * frame_seconds
        )

    enrolled = np.array([sum(voiced["enroll"][name].sum() for name in speakers[model]) for model in trials.models])
    tested = np.array([voiced["test"][name].sum() for name in trials.tests])
    whole = Condition(natural, enrolled[trials.model_index] * frame_seconds, tested[trials.test_index] * frame_seconds)
    try:
        judge = Judge(people.count, context.settings.evaluation(), seed)
        learner = Learner(
            design, side("enroll"), side("test"), np.mean([part["scores"] for part in parts], axis=0), judge
        )
        conditions = dict(learner.named_conditions()) | {"The run's own trials": whole}
        return {"table": learner.table().to_dict(), "held_out": learner.held_out(conditions, options.false_accept)}
    except TooFewTrialsError:
        return None


def _score_cuts(
    output: Path,
    source: Path,
    description: dict[str, Any],
    member: int,
    cuts: dict[str, list[Cut]],
    utterances: dict[str, dict[str, Utterance]],
) -> None:
    space, read = read_space(source, description, member), lru_cache(64)(read_matrix)
    voices, frames = {}, {}
    for side in SIDES:
        entries = utterances[side]
        speech = (
            (
                piece_frames(read(entries[name].feats)[start:end].reshape(-1, space.frontend.columns), space.frontend)
                for name, start, end in cut.pieces
            )
            for cut in cuts[side]
        )
        voices[side], frames[side] = embed_all(space, speech)
    write_arrays(output, frames | {"scores": voices["enroll"].compare(voices["test"], space.scoring.norm)})
