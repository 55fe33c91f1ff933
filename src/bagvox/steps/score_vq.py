"""Each codebook's score: a test's mean distortion on the background codebook, less that on this one."""

from pathlib import Path

import numpy as np

from bagvox.arrays import Ints
from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.members import MEMBERS, locate, write_members
from bagvox.io.stored import DESCRIPTION, read_arrays, read_description, write_arrays
from bagvox.io.trials import group_rows, read_trials
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import split, task
from bagvox.jobs.work import Work
from bagvox.program import shown
from bagvox.settings.systems import VqSystem, distinct_ensembles
from bagvox.steps.train_vq import CODEBOOKS

TESTS_PER_TASK = 200


def run(context: Context, models: Path, test: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    features, pairs = FeatureDir(test), read_trials(trials)
    state = [features.state(), pairs.digest()]
    plans = []
    for system in distinct_ensembles(context.settings.family(systems, VqSystem)):
        directory = models / system.name
        description = read_description(directory, "vq")
        if any(description[name] != getattr(system, name) for name in ("codewords", "resample", "replicates")):
            raise BagvoxError(f"{shown(directory)} was trained with other settings than {system.name} has now")
        frontend = FrontEnd.from_dict(description["frontend"])
        features.require(frontend, directory)
        work = Work(out / system.name, "score_vq", [state, description], [DESCRIPTION, MEMBERS])
        if not context.start(work, f"{len(pairs)} trials x {system.replicates}"):
            continue
        speakers, utterances = description["speakers"], list(features.utterances.values())
        model_of, test_of = locate(pairs, speakers, list(features.utterances))
        enrolled = read_arrays(directory / CODEBOOKS, "frames")["frames"] >= MIN_SPEECH_FRAMES
        calls = [(utterances[n], rows[enrolled[model_of[rows]]]) for n, rows in group_rows(test_of).items()]
        tasks = [
            task(
                work.scratch / f"{n}.npz",
                _score,
                directory,
                frontend,
                [(u, r, model_of[r]) for u, r in share],
            )
            for n, share in enumerate(split(calls, TESTS_PER_TASK))
        ]
        plans.append((work, tasks, system, [speakers[index] for index in np.flatnonzero(~enrolled)]))
    if plans:
        context.jobs.run(plans[0][0], "score_vq", [each for _, tasks, _, _ in plans for each in tasks])
    for work, tasks, system, silent_models in plans:
        parts = [done.output for done in tasks]
        silent_tests = [name for path in parts for name in read_arrays(path, "silent")["silent"].tolist()]
        write_members(
            work.staging,
            pairs,
            system.replicates,
            parts,
            id=work.fingerprint,
            silent_models=silent_models,
            silent_tests=silent_tests,
            notes=[],
        )
        work.publish()


def _score(output: Path, directory: Path, frontend: FrontEnd, calls: list[tuple[Utterance, Ints, Ints]]) -> None:
    """Each call is a test, its rows in the trial list, and the speaker in each row."""
    from bagvox.models.vq import mean_distortions

    stored = read_arrays(directory / CODEBOOKS)
    codebooks, background = stored["codebooks"], stored["background"][None, None]
    rows, scores, silent = [np.zeros(0, int)], [np.zeros((0, codebooks.shape[1]))], []
    for utterance, places, speakers in calls:
        frames = utterance.frames(frontend)
        if len(frames) < MIN_SPEECH_FRAMES:
            silent.append(utterance.name)
            continue
        scores.append(mean_distortions(frames, background, [0]) - mean_distortions(frames, codebooks, speakers))
        rows.append(places)
    write_arrays(output, {"rows": np.concatenate(rows), "scores": np.concatenate(scores), "silent": silent})
