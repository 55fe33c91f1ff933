"""Fitting systems on the background, and enrolling their speakers and their cohorts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import stacked
from bagvox.descriptions import DESCRIPTION, write_description
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.files import digest
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.fitting import fitting_rounds
from bagvox.recipe.jobs.tasks import Task, split, task, together
from bagvox.recipe.storage.enrolled import Enrolled, has_a_file_each, models_file, state_file, write_stacked
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.ubm import MODEL, describe_ubm
from bagvox.recipe.work import Work
from bagvox.systems import Part, Speech, System, kind_code
from bagvox.systems.normalisation import borrows_cohort
from bagvox.systems.stored import StoredScorer

SPEAKERS_PER_TASK = 8


@dataclass
class _Folder:
    """A folder of models in the making."""

    work: Work
    scorers: list[StoredScorer]  # one for each part, with the state that enrolling needs
    sets: list[FeatureDir]
    speakers: Mapping[str, list[str]]
    notes: list[str] = field(default_factory=list)
    fitting: list[list[Task]] = field(default_factory=list)  # in rounds

    def __post_init__(self) -> None:
        self.system = self.scorers[0].system
        self.frames: list[int] = np.min([each.frames_of(self.speakers.values()) for each in self.sets], 0).tolist()
        spoken = [number for number, count in enumerate(self.frames) if count >= MIN_SPEECH_FRAMES]
        self._shares = split(spoken, SPEAKERS_PER_TASK)

    def rounds(self) -> list[list[Task]]:
        """Each round's tasks need those of the rounds before."""
        if self.fitting and self.system.scorer.enrols_unfitted:
            return [self.fitting[0] + self._enrolling(), *self.fitting[1:]]
        return [*self.fitting, self._enrolling()]

    def _enrolling(self) -> list[Task]:
        names, tasks = list(self.speakers), []
        shares = [[n] for share in self._shares for n in share] if has_a_file_each(self.system) else self._shares
        for part, (scorer, features) in enumerate(zip(self.scorers, self.sets, strict=True)):
            for share in shares:
                own = [names[n] for n in share]
                speech = features.speech(map(self.speakers.__getitem__, own), scorer.frontend)
                tasks.append(task(self._output(part, share), _enrol, scorer, speech, own))
        return tasks

    def publish(self) -> None:
        system, arrays = self.system, []
        if not has_a_file_each(system):
            for part in range(len(self.scorers)):
                shares = ((share, map_arrays(self._output(part, share))) for share in self._shares)
                arrays = write_stacked(models_file(self.work.staging, system, part), shares, self.frames)
        silent = {name for each in self.sets for name, count in each.frames.items() if count < MIN_SPEECH_FRAMES}
        write_description(
            self.work.staging,
            system.kind,
            id=self.work.fingerprint,
            frontends=[asdict(scorer.frontend) for scorer in self.scorers],
            settings={name: str(value) for name, value in system.trained_with().items()},
            replicates=system.counts(),
            seed=self.scorers[0].seed,
            arrays=arrays,
            speakers=list(self.speakers),
            frames=self.frames,
            silent_utterances=[
                name
                for own, frames in zip(self.speakers.values(), self.frames, strict=True)
                for name in own
                if name in silent and frames >= MIN_SPEECH_FRAMES
            ],
            notes=self.notes,
        )
        self.work.publish()

    def _output(self, part: int, share: list[int]) -> Path:
        if has_a_file_each(self.system):
            return models_file(self.work.staging, self.system, share[0])
        return self.work.scratch / f"{part}.{share[0]}.npz"


def enrol(context: Context, places: Places, systems: Sequence[System], seed: int, stage: int | None = None) -> None:
    """Write each system's folder of models, and its cohort's; if a `stage` is given, only for that one's systems."""
    groups: dict[Path, list[System]] = {}
    paths = places.models(systems)
    for system in (system for system in systems if stage in (None, system.stage)):
        groups.setdefault(paths[system.name], []).append(system)
    _make(context, [_plan(context, places, group[0].shared_by(group), out, seed) for out, group in groups.items()])
    borrowing = {out: [each for each in group if borrows_cohort(each)] for out, group in groups.items() if places.data}
    _make(context, [_plan_cohort(context, places, own[0].shared_by(own), out) for out, own in borrowing.items() if own])


def _make(context: Context, planned: list[_Folder | None]) -> None:
    """All folders share each round of jobs."""
    folders = [folder for folder in planned if folder]
    for number, tasks in enumerate(together([folder.rounds() for folder in folders]), 1):
        context.jobs.run(folders[0].work, f"train.{number}" if number > 1 else "train", tasks)
    for folder in folders:
        folder.publish()


def _plan(context: Context, places: Places, system: System, out: Path, seed: int) -> _Folder | None:
    parts = context.settings.parts(system)
    sets = [places.features(part, "enroll") for part in parts]
    backgrounds = [places.features(part, "background") if system.uses_background else None for part in parts]
    unfitted, notes = [], list[str]()
    for part, features, background in zip(parts, sets, backgrounds, strict=True):
        frontend = _frontend(context, places, part, [background, features] if background else [features], notes)
        if background:
            notes += system.shortfalls([*map(len, background.speakers.values())], frontend.columns)
        unfitted.append(StoredScorer(system, frontend, places.ubm(part) / MODEL if part.ubm else None, seed))
    inputs = [(each.frontend, each.state and digest(each.state)) for each in unfitted], [each.state for each in sets]
    settings = system.trained_with(), system.counts(), system.given(), seed, notes, [b and b.state for b in backgrounds]
    work, speakers = Work(out, "enroll", [inputs, settings, kind_code(system.kind)], _outputs(system)), sets[0].speakers
    if not context.start(work, f"enrolling {len(speakers)} speakers"):
        return None
    fitted = [replace(each, state=state_file(work.staging, system, part)) for part, each in enumerate(unfitted)]
    folder = _Folder(work, unfitted if system.scorer.enrols_unfitted else fitted, sets, speakers, notes)
    folder.fitting = together(
        fitting_rounds(scorer, background, work.scratch / f"fit.{part}", state_file(work.staging, system, part))
        for part, (scorer, background) in enumerate(zip(unfitted, backgrounds, strict=True))
    )
    return folder


def _frontend(context: Context, places: Places, part: Part, sets: list[FeatureDir], notes: list[str]) -> FrontEnd:
    """That of the part's UBM, or else of the first set that says how it was made. The others must match it."""
    if part.ubm:
        description = describe_ubm(owner := places.ubm(part), sets[0], context.settings.ubm(part.ubm).apply_cmn)
        frontend = FrontEnd.from_dict(description["frontend"])
        notes += (note if part.ubm == "ubm" else f"{part.ubm}: {note}" for note in description["notes"])
    else:
        first = max(sets, key=lambda each: each.has_settings)
        frontend, owner = first.frontend(context.settings.processing(part.frontend)), first.path
    for features in sets:
        features.require(frontend, owner)
    return frontend


def _plan_cohort(context: Context, places: Places, system: System, models: Path) -> _Folder | None:
    enrolled = Enrolled.read(models, system)
    sets = [places.features(part, "background") for part in context.settings.parts(system)]
    inputs = [enrolled.description["id"], system.counts(), [each.state for each in sets]]
    work = Work(places.cohort(system, models), "enroll", inputs, _outputs(system))
    if not context.start(work, "enrolling a cohort"):
        return None
    enrolled.check()
    return _Folder(work, enrolled.scorers(), sets, cohort_speakers(sets))


def _outputs(system: System) -> list[str]:
    return [DESCRIPTION, *(name.format(1).partition("/")[0] for name in system.files)]


def _enrol(output: Path, stored: StoredScorer, speech: Sequence[Speech], names: list[str]) -> None:
    models = stored.open().enrol(speech, names)
    write_arrays(output, models[0] if has_a_file_each(stored.system) else stacked(models))
