"""Each member's score: the normalised cosine between an enrolled voice and a test."""

from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Ints
from bagvox.features.frontend import MIN_SPEECH_FRAMES, NO_SPEECH_SCORE, FrontEnd
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.members import MEMBERS, locate, write_members
from bagvox.io.spaces import read_space, voices_file
from bagvox.io.stored import DESCRIPTION, read_arrays, read_description, write_arrays
from bagvox.io.trials import group_rows, read_trials
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import split, task
from bagvox.jobs.work import Work
from bagvox.models.supervector import Voices
from bagvox.settings.sections import Settings
from bagvox.settings.systems import SupervectorSystem

TESTS_PER_TASK = 300

Call = tuple[list[Utterance], Ints, Ints]  # a test in each member's features, its rows, and the speaker in each row


def member_features(settings: Settings, system: SupervectorSystem, data: Path, part: str) -> list[FeatureDir]:
    return [FeatureDir(data / settings.ubm(ubm).frontend / part) for ubm in system.ubms]


def run(context: Context, data: Path, exp: Path, trials: Path, out: Path, systems: tuple[str, ...]) -> None:
    pairs = read_trials(trials)
    for system in context.settings.family(systems, SupervectorSystem):
        directory, sets = exp / system.name, member_features(context.settings, system, data, "test")
        description = read_description(directory, "supervectors")
        for features, frontend in zip(sets, description["frontends"], strict=True):
            features.require(FrontEnd.from_dict(frontend), directory)
        inputs = [description, pairs.digest(), [features.state() for features in sets]]
        work = Work(out / system.name, "score_supervectors", inputs, [DESCRIPTION, MEMBERS])
        if not context.start(work, f"{len(pairs)} trials x {len(sets)}"):
            continue
        speakers, tests = description["speakers"], list(sets[0].utterances)
        model_of, test_of = locate(pairs, speakers, tests)
        calls = [
            ([each.utterances[tests[n]] for each in sets], rows, model_of[rows])
            for n, rows in group_rows(test_of).items()
        ]
        shares = enumerate(split(calls, TESTS_PER_TASK))
        tasks = [task(work.scratch / f"{n}.npz", _score, directory, description, share) for n, share in shares]
        context.jobs.run(work, "score_supervectors", tasks)
        parts = [done.output for done in tasks]
        write_members(
            work.staging,
            pairs,
            len(sets),
            parts,
            id=work.fingerprint,
            silent_models=[
                name for name, n in zip(speakers, description["frames"], strict=True) if n < MIN_SPEECH_FRAMES
            ],
            silent_tests=[name for path in parts for name in read_arrays(path, "silent")["silent"].tolist()],
            notes=description["notes"],
        )
        work.publish()


def _score(output: Path, directory: Path, description: dict[str, Any], calls: list[Call]) -> None:
    rows, speakers = (np.concatenate([call[part] for call in calls]) for part in (1, 2))
    tests = np.repeat(np.arange(len(calls)), [len(call[1]) for call in calls])
    needed, places = np.unique(speakers, return_inverse=True)
    columns, spoken = [], np.ones(len(calls), bool)
    for member in range(len(description["frontends"])):
        space = read_space(directory, description, member)
        enrolled = Voices(**read_arrays(voices_file(directory, member), "vectors", "cohort"))[needed]
        tested, frames, _ = space.embed_speech([[call[0][member].frames(space.frontend)] for call in calls])
        columns.append(enrolled.compare(tested, space.scoring.norm)[places, tests])
        spoken &= frames >= MIN_SPEECH_FRAMES
    usable = spoken[tests] & (np.array(description["frames"])[speakers] >= MIN_SPEECH_FRAMES)
    scores = np.where(usable[:, None], np.column_stack(columns), NO_SPEECH_SCORE)
    write_arrays(
        output, {"rows": rows, "scores": scores, "silent": [calls[n][0][0].name for n in np.flatnonzero(~spoken)]}
    )
