"""The tasks that fit one part of a system on the background."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import Arrays
from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.kaldi.datadir import at_own_speed
from bagvox.program import shown
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.systems import Background
from bagvox.systems.stored import StoredScorer, write_state

FRAMES_PER_SURVEY = 100_000


def fitting_rounds(scorer: StoredScorer, features: FeatureDir | None, scratch: Path, out: Path) -> list[list[Task]]:
    """They leave the state in `out`. For each pass, all jobs survey shares of the speakers, and then one learns."""
    passes, shares = scorer.system.passes, _shares(scorer, features) if features else []
    if not passes:
        return [[task(out, _fit, scorer, shares[0] if shares else Background([], 0))]]
    rounds = []
    for number in range(passes):
        surveys = [task(scratch / f"{number}.{n}.npz", _survey, scorer, number, each) for n, each in enumerate(shares)]
        state = out if number == passes - 1 else scratch / f"{number}.npz"
        rounds += [surveys, [task(state, _learn, scorer, number, [each.output for each in surveys])]]
        scorer = replace(scorer, state=state)
    return rounds


def _shares(scorer: StoredScorer, features: FeatureDir) -> list[Background]:
    """Of the speakers who have any speech."""
    counts = zip(features.speakers, features.frames_of(features.speakers.values()), strict=True)
    spoken = {name: count for name, count in counts if count}
    if (frames := sum(spoken.values())) < MIN_SPEECH_FRAMES:
        raise BagvoxError(f"{shown(features.path)} holds no speech")
    shares, before = [], 0
    for names in split([*spoken], FRAMES_PER_SURVEY, [*spoken.values()]) if scorer.system.passes else [[*spoken]]:
        speech, after = features.speech(map(features.speakers.__getitem__, names), scorer.frontend), before + len(names)
        shares.append(Background(speech, frames, [*map(at_own_speed, names)], before, len(spoken) - after))
        before = after
    return shares


def _fit(output: Path, stored: StoredScorer, background: Background) -> None:
    _keep(output, stored, stored.open().fit(background))


def _survey(output: Path, stored: StoredScorer, number: int, share: Background) -> None:
    write_arrays(output, stored.open().survey(number, share))


def _learn(output: Path, stored: StoredScorer, number: int, surveys: Sequence[Path]) -> None:
    _keep(output, stored, stored.open().learn(number, list(map(map_arrays, surveys))))


def _keep(output: Path, stored: StoredScorer, learnt: Arrays) -> None:
    scorer = replace(stored.open(), state={**stored.open().state, **learnt})
    scorer.publish(output.parent)
    write_state(output, scorer.state)
