"""Fitting systems on the background, and enrolling their speakers and their cohorts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import stacked
from bagvox.descriptions import DESCRIPTION, write_description
from bagvox.features.frames import MIN_SPEECH_FRAMES, Speech
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.fitting import fitting_rounds
from bagvox.recipe.jobs.tasks import Task, split, task, together
from bagvox.recipe.kinds import files_of, named_files_state, stage_of
from bagvox.recipe.sharing import enrolment_settings, largest, replicates_needed
from bagvox.recipe.storage.enrolled import Enrolled, EnrolledDescription, models_file, state_file, write_stacked
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.recipe.storage.ubm import MODEL, describe_ubm
from bagvox.recipe.work import Work
from bagvox.systems import Part, System, kind_code
from bagvox.systems.interface import uses_background
from bagvox.systems.normalisation import borrows_cohort
from bagvox.systems.stored import StoredScorer

SPEAKERS_PER_TASK = 8


def enrol(context: Context, places: Places, systems: Sequence[System], seed: int, stage: int | None = None) -> None:
    """Write each system's folder of models, and its cohort's. If a `stage` is given, only for that one's systems."""
    paths = places.models(systems)
    groups: dict[Path, list[System]] = defaultdict(list)
    for system in systems:
        if stage is None or stage_of(system) == stage:
            groups[paths[system.name]].append(system)
    _make(context, [_plan(context, places, group, out, seed) for out, group in groups.items()])

    cohorts = []
    for out, group in groups.items():
        borrowers = [system for system in group if borrows_cohort(system)]
        if borrowers and places.data:
            cohorts.append(_plan_cohort(context, places, borrowers, out))
    _make(context, cohorts)


class _Folder:
    """A folder of models in the making."""

    def __init__(
        self, work: Work, scorers: list[StoredScorer], sets: list[SpeechDir], speakers: Mapping[str, list[str]]
    ) -> None:
        """Give a scorer and a set for each part. The scorers must have the state that enrolling needs."""
        self.work = work
        self.notes: list[str] = []
        self.fitting: list[list[Task]] = []  # in rounds
        self._scorers = scorers
        self._sets = sets
        self._speakers = speakers
        self._system = scorers[0].system
        self._has_a_file_each = files_of(self._system).one_for_each_speaker
        self._frames: list[int] = np.min([features.frames_of(speakers.values()) for features in sets], 0).tolist()
        spoken = [number for number, count in enumerate(self._frames) if count >= MIN_SPEECH_FRAMES]
        # The numbers of the speakers in each task.
        self._shares = [[number] for number in spoken] if self._has_a_file_each else split(spoken, SPEAKERS_PER_TASK)

    def rounds(self) -> list[list[Task]]:
        """Each round's tasks need those of the rounds before."""
        if self.fitting and self._system.traits.enrols_unfitted:
            return [self.fitting[0] + self._enrolling(), *self.fitting[1:]]
        return [*self.fitting, self._enrolling()]

    def publish(self) -> None:
        first = self._scorers[0]
        description = EnrolledDescription(
            id=self.work.fingerprint,
            frontends=[scorer.frontend.to_dict() for scorer in self._scorers],
            settings={name: str(value) for name, value in enrolment_settings(self._system).items()},
            replicates=dict(first.shared_replicates),
            seed=first.seed,
            arrays=[] if self._has_a_file_each else self._join_models(),
            speakers=list(self._speakers),
            frames=self._frames,
            silent_utterances=self._silent_utterances(),
            notes=self.notes,
        )
        write_description(self.work.staging, self._system.kind, **vars(description))
        self.work.publish()

    def _enrolling(self) -> list[Task]:
        all_names = list(self._speakers)
        tasks = []
        for part, (scorer, features) in enumerate(zip(self._scorers, self._sets, strict=True)):
            for share in self._shares:
                names = [all_names[number] for number in share]
                speech = features.speech([self._speakers[name] for name in names], scorer.frontend)
                tasks.append(task(self._output(part, share), _enrol, scorer, speech, names))
        return tasks

    def _output(self, part: int, share: list[int]) -> Path:
        if self._has_a_file_each:
            return models_file(self.work.staging, self._system, share[0])
        return self.work.scratch / f"{part}.{share[0]}.npz"

    def _join_models(self) -> list[str]:
        """Put the tasks' models into one file for each part, and return the names of their arrays."""
        names = []
        for part in range(len(self._scorers)):
            shares = ((share, map_arrays(self._output(part, share))) for share in self._shares)
            names = write_stacked(models_file(self.work.staging, self._system, part), shares, self._frames)
        return names

    def _silent_utterances(self) -> list[str]:
        """Those without speech, of the speakers who have some."""
        silent = set()
        for features in self._sets:
            silent |= {name for name, count in features.frames.items() if count < MIN_SPEECH_FRAMES}
        names = []
        for utterances, frames in zip(self._speakers.values(), self._frames, strict=True):
            if frames >= MIN_SPEECH_FRAMES:
                names += [name for name in utterances if name in silent]
        return names


def _make(context: Context, planned: list[_Folder | None]) -> None:
    """Make the folders that are not up to date. They share each round of jobs."""
    folders = [folder for folder in planned if folder]
    rounds = together([folder.rounds() for folder in folders])
    for number, tasks in enumerate(rounds, 1):
        context.jobs.run(folders[0].work, f"train.{number}" if number > 1 else "train", tasks)
    for folder in folders:
        folder.publish()


def _plan(context: Context, places: Places, group: list[System], out: Path, seed: int) -> _Folder | None:
    """Plan the folder that a group of systems shares, unless it is up to date."""
    system = largest(group)
    replicates = tuple(replicates_needed(group).items())
    parts = context.settings.parts(system)
    sets = [places.features(part, "enroll") for part in parts]
    backgrounds = [places.features(part, "background") if uses_background(system) else None for part in parts]
    unfitted = []
    notes: list[str] = []
    inputs: list[object] = []
    for part, features, background in zip(parts, sets, backgrounds, strict=True):
        frontend = _frontend(context, places, part, [background, features] if background else [features], notes)
        ubm = places.ubm(part) / MODEL if part.ubm else None
        unfitted.append(StoredScorer(system, frontend, ubm, seed, replicates))
        inputs += [frontend, features.state, digest(ubm) if ubm else None]
        if background:
            utterance_counts = [len(utterances) for utterances in background.speakers.values()]
            notes += system.scorer(system, frontend, {}, seed).shortfalls(utterance_counts)
            inputs.append(background.state)
    inputs += [enrolment_settings(system), replicates, named_files_state(system), kind_code(system.kind), seed, notes]
    work = Work(out, "enroll", inputs, _outputs(system))
    speakers = sets[0].speakers
    if not context.start(work, f"enrolling {len(speakers)} speakers"):
        return None

    fitted = []
    fitting = []
    for number, (scorer, background) in enumerate(zip(unfitted, backgrounds, strict=True)):
        state = state_file(work.staging, system, number)
        fitted.append(replace(scorer, state=state))
        fitting.append(fitting_rounds(scorer, background, work.scratch / f"fit.{number}", state))
    folder = _Folder(work, unfitted if system.traits.enrols_unfitted else fitted, sets, speakers)
    folder.notes = notes
    folder.fitting = together(fitting)
    return folder


def _frontend(context: Context, places: Places, part: Part, sets: list[SpeechDir], notes: list[str]) -> FrontEnd:
    """The front end of the part's UBM, or else of the first set that says how it was made. All sets must match it.

    The UBM's notes are added to `notes`.
    """
    frontend: FrontEnd
    if part.ubm:
        owner = places.ubm(part)
        ubm = describe_ubm(owner, sets[0], context.settings.ubm(part.ubm).apply_cmn)
        frontend = ubm.frontend
        prefix = "" if part.ubm == "ubm" else f"{part.ubm}: "
        notes += [prefix + note for note in ubm.notes]
    else:
        first = max(sets, key=lambda features: features.has_settings)
        owner = first.path
        frontend = first.frontend(context.settings.processing(part.frontend))
    for features in sets:
        features.require(frontend, owner)
    return frontend


def _plan_cohort(context: Context, places: Places, group: list[System], models: Path) -> _Folder | None:
    """Plan the cohort of the systems that share these models, unless it is up to date."""
    system = largest(group)
    replicates = tuple(replicates_needed(group).items())
    enrolled = Enrolled.read(models, system)
    sets = [places.features(part, "background") for part in context.settings.parts(system)]
    inputs = [enrolled.description.id, replicates, [features.state for features in sets]]
    work = Work(places.cohort(system, models), "enroll", inputs, _outputs(system))
    if not context.start(work, "enrolling a cohort"):
        return None
    enrolled.check()
    scorers = [replace(scorer, shared_replicates=replicates) for scorer in enrolled.scorers()]
    return _Folder(work, scorers, sets, cohort_speakers(sets))


def _outputs(system: System) -> list[str]:
    """The first files or folders that enrolling writes, which must not be someone else's."""
    files = files_of(system)
    return [DESCRIPTION, files.state.format(1), files.models.format(1).partition("/")[0]]


def _enrol(output: Path, stored: StoredScorer, speech: Sequence[Speech], names: list[str]) -> None:
    models = stored.open().enrol(speech, names)
    write_arrays(output, models[0] if files_of(stored.system).one_for_each_speaker else stacked(models))
