"""The tasks that fit one part of a system on the background."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import Arrays
from bagvox.errors import BagvoxError
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.kaldi.datadir import at_own_speed
from bagvox.program import shown
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.kinds import write_kaldi_files
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.systems import Background
from bagvox.systems.stored import StoredScorer, write_state

FRAMES_PER_SURVEY = 100_000


def fitting_rounds(scorer: StoredScorer, background: SpeechDir | None, scratch: Path, out: Path) -> list[list[Task]]:
    """Rounds of tasks that leave the scorer's state in `out`.

    For each pass, all jobs survey shares of the speakers, and then one learns from the surveys.
    """
    passes = scorer.system.passes
    shares = _shares(scorer, background) if background else []
    if not passes:
        everyone = shares[0] if shares else Background([], 0)
        return [[task(out, _fit, scorer, everyone)]]
    rounds = []
    for number in range(passes):
        surveys = []
        for place, share in enumerate(shares):
            surveys.append(task(scratch / f"{number}.{place}.npz", _survey, scorer, number, share))
        state = out if number == passes - 1 else scratch / f"{number}.npz"
        learning = task(state, _learn, scorer, number, [survey.output for survey in surveys])
        rounds += [surveys, [learning]]
        scorer = replace(scorer, state=state)
    return rounds


def _shares(scorer: StoredScorer, background: SpeechDir) -> list[Background]:
    """Share out the speakers who have any speech. A system without passes gets them all in one share."""
    counts = background.frames_of(background.speakers.values())
    spoken = {speaker: count for speaker, count in zip(background.speakers, counts, strict=True) if count}
    frames = sum(spoken.values())
    if frames < MIN_SPEECH_FRAMES:
        raise BagvoxError(f"{shown(background.path)} holds no speech")
    groups = split(list(spoken), FRAMES_PER_SURVEY, list(spoken.values())) if scorer.system.passes else [list(spoken)]
    shares = []
    before = 0
    for speakers in groups:
        speech = background.speech([background.speakers[speaker] for speaker in speakers], scorer.frontend)
        people = [at_own_speed(speaker) for speaker in speakers]
        after = len(spoken) - before - len(speakers)
        shares.append(Background(speech, frames, people, before, after))
        before += len(speakers)
    return shares


def _fit(output: Path, stored: StoredScorer, background: Background) -> None:
    _write_learnt(output, stored, stored.open().fit(background))


def _survey(output: Path, stored: StoredScorer, number: int, share: Background) -> None:
    write_arrays(output, stored.open().survey(number, share))


def _learn(output: Path, stored: StoredScorer, number: int, surveys: Sequence[Path]) -> None:
    learnt = stored.open().learn(number, [map_arrays(survey) for survey in surveys])
    _write_learnt(output, stored, learnt)


def _write_learnt(output: Path, stored: StoredScorer, learnt: Arrays) -> None:
    scorer = stored.open().with_state(learnt)
    write_kaldi_files(scorer, output.parent)
    write_state(output, scorer.state)
