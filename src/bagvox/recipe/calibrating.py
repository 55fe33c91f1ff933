"""The heavy steps of an exported model's calibration as tasks, on a run's own enrolments and tests."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from bagvox.array_files import read_arrays, write_arrays
from bagvox.arrays import Bools, Floats, batches
from bagvox.extractors.embeddings import Embeddings
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrontEnd
from bagvox.features.profile import Spectrogram
from bagvox.features.sound import Sound
from bagvox.kaldi.datadir import DataDir
from bagvox.recipe.finished_run import Run
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.speech_dir import SpeechDir, StoredUtterance
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.recipe.work import Work
from bagvox.recogniser.calibration.calibrating import LabelledSpeech
from bagvox.recogniser.calibration.cuts import Cut, Design, Owners, Sides, Stretch, stretches_of
from bagvox.recogniser.calibration.measuring import Measurements, PartScores, PieceSource, profile_cuts, score_cuts
from bagvox.systems.stored import StoredScorer

OWNERS_PER_TASK = 8
SCORING_TASKS = 4  # each prepares all the tests' cuts, so they are few
UTTERANCES_KEPT = 32  # of each side, in a job's memory


@dataclass(frozen=True)
class _Share:
    """The cuts of a few owners, and where their audio and features are. One task listens to them."""

    cuts: list[Cut]
    recordings: list[Segmented]
    utterances: dict[str, StoredUtterance]


@dataclass(frozen=True)
class _Listening:
    """The tasks that read one side's audio."""

    tasks: list[Task]
    stretches: list[Stretch]  # in the order of the tasks' outputs


class RunSpeech(LabelledSpeech):
    """A run's enrolments and tests, with the archives of each part of the exported system.

    There are two kinds of task. `_listen` reads the audio for the cuts' profiles, and `_score` scores the cuts. The
    two run side by side, unless the system takes embeddings: then `_listen` also embeds the stretches, and goes first.
    """

    def __init__(
        self, jobs: Jobs, work: Work, run: Run, scorers: Sequence[StoredScorer], archives: Sequence[Sides[SpeechDir]]
    ) -> None:
        self.system = scorers[0].system
        self.sensitivity = scorers[0].load().sensitivity
        self.design = Design.of(run.trials, run.people, run.enroll.spk2utt()).with_sexes(_sexes(run))
        self.frame_seconds = scorers[0].frontend.frame_seconds
        self._jobs = jobs
        self._work = work
        self._run = run
        self._scorers = scorers
        self._archives = archives
        self._listening = Sides(_Listening([], []), _Listening([], []))  # `make_pieces` plans it

    def voiced(self) -> Sides[Mapping[str, Bools]]:
        enroll, test = self._archives[0]
        return Sides(_voiced(enroll), _voiced(test))

    def make_pieces(self, cuts: Sides[list[Cut]]) -> list[Sides[PieceSource]]:
        archives = self._archives[0]
        self._listening = Sides(
            self._plan_listening("enroll", cuts.enroll, self.design.models, self._run.enroll, archives.enroll),
            self._plan_listening("test", cuts.test, self.design.pools, self._run.test, archives.test),
        )
        if self.system.traits.takes_embeddings:
            self._jobs.run(self._work, "embed_cuts", self._listening_tasks())
            embedded = Sides[PieceSource](_embedded(self._listening.enroll), _embedded(self._listening.test))
            return [embedded] * len(self._scorers)
        sources: list[Sides[PieceSource]] = []
        for scorer, (enroll, test) in zip(self._scorers, self._archives, strict=True):
            enrolments = _ArchivedFrames(enroll.utterances, scorer.frontend)
            tests = _ArchivedFrames(test.utterances, scorer.frontend)
            sources.append(Sides(enrolments, tests))
        return sources

    def measure(self, cuts: Sides[list[Cut]], pieces: list[Sides[PieceSource]]) -> Measurements:
        scoring = [self._plan_scoring(part, cuts, sources) for part, sources in enumerate(pieces)]
        scoring_tasks = [planned for tasks in scoring for planned in tasks]
        self._jobs.run(self._work, "score_cuts", scoring_tasks + self._listening_tasks())
        parts = []
        for tasks in scoring:
            test_distances = _joined(tasks[:1], "test_distances")  # every task has all the tests
            parts.append(PartScores(_joined(tasks, "scores"), _joined(tasks, "enrolment_distances"), test_distances))
        enroll, test = self._listening
        return Measurements(parts, Sides(_joined(enroll.tasks, "profiles"), _joined(test.tasks, "profiles")))

    def _plan_listening(
        self, side: str, cuts: list[Cut], owners: Owners, audio: DataDir, archive: SpeechDir
    ) -> _Listening:
        frontend = self._scorers[0].frontend
        embeds = self.system.traits.takes_embeddings
        tasks = []
        stretches = []
        for number, group in enumerate(split(sorted({cut.owner for cut in cuts}), OWNERS_PER_TASK)):
            utterances = {name: archive.utterances[name] for owner in group for name in owners.utterances[owner]}
            share = _Share(
                cuts=[cut for cut in cuts if group[0] <= cut.owner <= group[-1]],
                recordings=recordings_of(audio.subset(utterances)),
                utterances=utterances,
            )
            to_embed = stretches_of(share.cuts) if embeds else []
            tasks.append(task(self._work.scratch / f"{side}.{number}.npz", _listen, share, frontend, to_embed))
            stretches += to_embed
        return _Listening(tasks, stretches)

    def _listening_tasks(self) -> list[Task]:
        return self._listening.enroll.tasks + self._listening.test.tasks

    def _plan_scoring(self, part: int, cuts: Sides[list[Cut]], pieces: Sides[PieceSource]) -> list[Task]:
        """Each task scores some of the enrolments' cuts against all the tests' cuts."""
        cuts_per_task = math.ceil(len(cuts.enroll) * len(self._scorers) / SCORING_TASKS)
        tasks = []
        for number, rows in enumerate(batches(len(cuts.enroll), cuts_per_task)):
            output = self._work.scratch / f"{part}.{number}.npz"
            share = Sides(cuts.enroll[rows], cuts.test)
            tasks.append(task(output, _score, self._scorers[part], self.design, share, pieces))
        return tasks


@dataclass(frozen=True)
class _ArchivedFrames:
    """A `PieceSource` that cuts stretches out of an archive of frames, in the job that scores them."""

    utterances: Mapping[str, StoredUtterance]
    frontend: FrontEnd

    def __call__(self, stretch: Stretch) -> Frames:
        return self._read(stretch.utterance).stretch(stretch.start, stretch.end)

    @cached_property
    def _read(self) -> Callable[[str], Frames]:
        """Cuts come owner by owner, so the latest utterances are worth keeping."""

        @lru_cache(UTTERANCES_KEPT)
        def read(name: str) -> Frames:
            return Frames(*self.utterances[name].piece(self.frontend))

        return read


@dataclass(frozen=True)
class _EmbeddedStretches:
    """A `PieceSource` of what `_listen` has embedded."""

    tables: dict[Stretch, Floats]  # as `Embeddings.as_table` gives them

    def __call__(self, stretch: Stretch) -> Embeddings:
        return Embeddings.from_table(self.tables[stretch])


def _voiced(archive: SpeechDir) -> dict[str, Bools]:
    return {name: utterance.voiced() for name, utterance in archive.utterances.items()}


def _embedded(listening: _Listening) -> _EmbeddedStretches:
    ends = np.cumsum(_joined(listening.tasks, "segments"), dtype=int)
    tables = np.split(_joined(listening.tasks, "embeddings"), ends[:-1])
    return _EmbeddedStretches(dict(zip(listening.stretches, tables, strict=True)))


def _joined(tasks: Sequence[Task], name: str) -> Floats:
    """Read the array with this name from each task's output, and join them."""
    return np.concatenate([read_arrays(done.output, name)[name] for done in tasks])


def _score(
    output: Path, stored: StoredScorer, design: Design, cuts: Sides[list[Cut]], pieces: Sides[PieceSource]
) -> None:
    write_arrays(output, score_cuts(stored.load(), design, cuts, pieces)._asdict())


def _listen(output: Path, share: _Share, frontend: FrontEnd, to_embed: list[Stretch]) -> None:
    """Write the cuts' "profiles", and any stretches' "embeddings" with the number of "segments" in each."""
    spectrograms = {}
    embeddings: dict[Stretch, Embeddings] = {}
    for recording in share.recordings:
        for name, sound in recording.sounds():
            utterance = share.utterances[name]
            voiced = utterance.voiced()
            spectrograms[name] = Spectrogram.of(sound, voiced, frontend.framing)
            stretches = [stretch for stretch in to_embed if stretch.utterance == name]
            embeddings |= _embed(stretches, utterance, sound, voiced, frontend)
    arrays = {"profiles": profile_cuts(share.cuts, spectrograms, frontend.frame_seconds)}
    if to_embed:
        tables = [embeddings[stretch].as_table() for stretch in to_embed]
        arrays["embeddings"] = np.concatenate(tables)
        arrays["segments"] = np.array([len(table) for table in tables])
    write_arrays(output, arrays)


def _embed(
    stretches: list[Stretch], utterance: StoredUtterance, sound: Sound, voiced: Bools, frontend: FrontEnd
) -> dict[Stretch, Embeddings]:
    """Embed stretches of one utterance. Its archive has the embeddings of the whole, and no frames."""
    embeddings = {}
    frames = None
    for stretch in stretches:
        if stretch.start == 0 and stretch.end == len(voiced):
            piece = utterance.piece(frontend)
        else:
            frames = frames or Frames(_frame_values(sound, frontend), voiced)
            piece = frontend.piece(frames.stretch(stretch.start, stretch.end))
        embeddings[stretch] = Embeddings(*piece)
    return embeddings


def _frame_values(sound: Sound, frontend: FrontEnd) -> Floats:
    """Analyse audio without the speech detector, which takes time, and whose answer is in the archive."""
    assert frontend.vad
    return replace(frontend, vad=replace(frontend.vad, vad_detector=False)).analyse(sound).values


def _sexes(run: Run) -> dict[int, str]:
    """Return the sex of each enrolled person whose sex is known, by their number."""
    sexes = run.enroll.spk2gender
    people = zip(run.trials.models, run.people.of_model.tolist(), strict=True)
    return {person: sexes[model] for model, person in people if model in sexes}
