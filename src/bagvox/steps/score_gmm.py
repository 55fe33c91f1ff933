"""Each adapted model's score: a test's mean log-likelihood ratio a frame against the UBM."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Ints
from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.io.dubm import read_dubm
from bagvox.io.featuredir import FeatureDir
from bagvox.io.members import MEMBERS, locate, write_members
from bagvox.io.speakers import read_replicates, scheme, speaker_file
from bagvox.io.stored import DESCRIPTION, read_description, write_arrays
from bagvox.io.trials import Trials, group_rows, read_trials
from bagvox.io.ubm import MODEL
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import Task, task
from bagvox.jobs.work import Work
from bagvox.models.adaptation import adapt, average
from bagvox.models.gmm import Gmm
from bagvox.program import shown
from bagvox.settings.systems import GmmSystem, distinct_ensembles
from bagvox.steps.selection import Selection, select

FULL_VECTORS = 16  # a task has a multiple of this many models, so that no lane idles

Call = tuple[int, Ints, Ints]  # a speaker, their rows in the trial list, and the test in each row


def run(context: Context, speakers: Path, test: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    description, features, pairs = (
        read_description(speakers, "speakers"),
        FeatureDir(test),
        read_trials(trials),
    )
    frontend = FrontEnd.from_dict(description["frontend"])
    features.require(frontend, speakers)
    ensembles = distinct_ensembles(context.settings.family(systems, GmmSystem))
    selections = {
        top: select(context, speakers / MODEL, frontend, features, top, out / f"top{top}_{speakers.name}")
        for top in sorted({system.top_gauss for system in ensembles})
    }
    state = [features.state(), pairs.digest(), description]
    plans: list[tuple[Work, list[Task], GmmSystem, dict[str, list[str]]]] = []
    for system in ensembles:
        if description["replicates"].get(scheme(system), 0) < system.replicates:
            raise BagvoxError(f"{shown(speakers)} lacks the replicates of {system.name}; adapt for that system first")
        inputs = [state, system.sharing_key(), system.replicates]
        work = Work(out / system.name, "score_gmm", inputs, [DESCRIPTION, MEMBERS])
        if context.start(work, f"{len(pairs)} trials x {system.members}"):
            selection = selections[system.top_gauss]
            calls, silent = _plan(pairs, description, list(features.utterances), selection)
            size = FULL_VECTORS // math.gcd(FULL_VECTORS, system.members)
            tasks = [
                task(work.scratch / f"{n}.npz", _score, speakers, selection.directory, system, calls[n : n + size])
                for n in range(0, len(calls), size)
            ]
            plans.append((work, tasks, system, silent))
    if plans:
        context.jobs.run(plans[0][0], "score_gmm", [each for _, tasks, _, _ in plans for each in tasks])
    for work, tasks, system, silent in plans:
        parts = [done.output for done in tasks]
        write_members(
            work.staging,
            pairs,
            system.members,
            parts,
            id=work.fingerprint,
            notes=description["notes"],
            **silent,
        )
        work.publish()


def _plan(
    trials: Trials, description: dict[str, Any], tests: list[str], selection: Selection
) -> tuple[list[Call], dict[str, list[str]]]:
    """The calls, and the names of what has no speech."""
    model_of, test_of = locate(trials, description["speakers"], tests)
    enrolled = np.array(description["frames"]) >= MIN_SPEECH_FRAMES
    spoken = np.diff(selection.spans)[:, 0] >= MIN_SPEECH_FRAMES
    usable = np.flatnonzero(enrolled[model_of] & spoken[test_of])
    calls: list[Call] = [(n, usable[rows], test_of[usable[rows]]) for n, rows in group_rows(model_of[usable]).items()]
    # Speakers with much the same tests have the same least hash, and so come to share vectors.
    hashes = np.random.default_rng(0).random(len(tests))
    calls.sort(key=lambda call: hashes[call[2]].min())
    silent = {
        "silent_models": [description["speakers"][index] for index in np.flatnonzero(~enrolled)],
        "silent_tests": [tests[index] for index in np.unique(test_of[~spoken[test_of]])],
    }
    return calls, silent


def _members(ubm: Gmm, path: Path, system: GmmSystem) -> Iterator[Gmm]:
    replicates = read_replicates(path, scheme(system))
    models = (adapt(ubm, replicates[n], system.adapt, system.relevance_factor) for n in range(system.replicates))
    if system.merges_models:
        yield average(list(models), "median" if system.combine == "median-model" else "mean")
    else:
        yield from models


def _score(output: Path, speakers: Path, selection_dir: Path, system: GmmSystem, calls: list[Call]) -> None:
    from bagvox.lanes import LANES
    from bagvox.models.top_scoring import pack

    ubm, selection = read_dubm(speakers / MODEL), Selection.read(selection_dir)
    scores = [np.empty((len(rows), system.members), np.float32) for _, rows, _ in calls]
    columns = (
        (model, tests, table[:, member])
        for (speaker, _, tests), table in zip(calls, scores, strict=True)
        for member, model in enumerate(_members(ubm, speaker_file(speakers, speaker), system))
    )
    while group := list(itertools.islice(columns, LANES)):
        union = np.unique(np.concatenate([tests for _, tests, _ in group]))
        ratios = selection.log_likelihood_ratios(pack([model for model, _, _ in group]), union)
        for lane, (_, tests, column) in enumerate(group):
            column[:] = ratios[np.searchsorted(union, tests), lane]
    write_arrays(output, {"rows": np.concatenate([rows for _, rows, _ in calls]), "scores": np.concatenate(scores)})
