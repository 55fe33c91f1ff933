"""Fitting systems on the background, and enrolling their speakers and their cohorts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.files import digest
from bagvox.io.datadir import at_own_speed
from bagvox.io.enrolled import (
    Enrolled,
    StoredScorer,
    has_a_file_each,
    models_file,
    state_file,
    write_stacked,
    write_state,
)
from bagvox.io.featuredir import FeatureDir, Utterance, read_speech
from bagvox.io.shards import read_shard, write_shard
from bagvox.io.stored import DESCRIPTION, write_arrays, write_description
from bagvox.io.ubm import MODEL, describe_ubm
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.pipeline.cohorts import borrows_cohort, cohort_speakers
from bagvox.pipeline.places import Places
from bagvox.program import shown
from bagvox.systems import Background, Part, System

SPEAKERS_PER_TASK = 8


@dataclass
class _Folder:
    """A folder of models in the making."""

    work: Work
    scorers: list[StoredScorer]  # one for each part, with the state that enrolling needs
    sets: list[FeatureDir]
    speakers: Mapping[str, list[str]]
    notes: list[str] = field(default_factory=list)
    fitting: list[Task] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.system = self.scorers[0].system
        counts = [[sum(each.frames[name] for name in own) for own in self.speakers.values()] for each in self.sets]
        self.frames: list[int] = np.min(counts, axis=0).tolist()
        spoken = [number for number, count in enumerate(self.frames) if count >= MIN_SPEECH_FRAMES]
        self._shares = split(spoken, SPEAKERS_PER_TASK)

    def tasks(self) -> list[Task]:
        names, tasks = list(self.speakers), []
        for part, (scorer, features) in enumerate(zip(self.scorers, self.sets, strict=True)):
            for share in self._shares:
                speakers = {names[n]: [features.utterances[each] for each in self.speakers[names[n]]] for n in share}
                if has_a_file_each(self.system):
                    paths = (models_file(self.work.staging, self.system, number) for number in share)
                    tasks += [
                        task(path, _enrol_one, scorer, *own) for path, own in zip(paths, speakers.items(), strict=True)
                    ]
                else:
                    tasks.append(task(self._shard(part, share), _enrol, scorer, speakers))
        return tasks

    def publish(self) -> None:
        system, arrays = self.system, []
        for part in range(0 if has_a_file_each(system) else len(self.scorers)):
            shards = (zip(share, read_shard(self._shard(part, share)), strict=True) for share in self._shares)
            models = {n: {name: each[0] for name, each in model.items()} for shard in shards for n, model in shard}
            arrays = write_stacked(models_file(self.work.staging, system, part), models, self.frames)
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
                if min(each.frames[name] for each in self.sets) < MIN_SPEECH_FRAMES <= frames
            ],
            notes=self.notes,
        )
        self.work.publish()

    def _shard(self, part: int, share: list[int]) -> Path:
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
    """All folders share two rounds of jobs: the second has what waits for a fit."""
    folders = [folder for folder in planned if folder]
    first, second = [each for folder in folders for each in folder.fitting], list[Task]()
    for folder in folders:
        (second if folder.fitting and not folder.system.scorer.enrols_unfitted else first).extend(folder.tasks())
    if folders:
        context.jobs.run(folders[0].work, "train", first)
        context.jobs.run(folders[0].work, "enroll", second)
    for folder in folders:
        folder.publish()


def _plan(context: Context, places: Places, system: System, out: Path, seed: int) -> _Folder | None:
    parts = context.settings.parts(system)
    sets = [places.features(part, "enroll") for part in parts]
    backgrounds = [places.features(part, "background") if system.uses_background else None for part in parts]
    unfitted, notes = [], list[str]()
    for part, features, background in zip(parts, sets, backgrounds, strict=True):
        frontend = _frontend(context, places, part, [*filter(None, [background]), features], notes)
        if background:
            notes += system.shortfalls([*map(len, background.data.spk2utt().values())], frontend.columns)
        unfitted.append(StoredScorer(system, frontend, places.ubm(part) / MODEL if part.ubm else None, seed))
    inputs = [(each.frontend, each.state and digest(each.state)) for each in unfitted], [each.state for each in sets]
    settings = system.trained_with(), system.counts(), system.given(), seed, notes, [b and b.state for b in backgrounds]
    work, speakers = Work(out, "enroll", [inputs, settings], _outputs(system)), sets[0].data.spk2utt()
    if not context.start(work, f"enrolling {len(speakers)} speakers"):
        return None
    fitted = [replace(each, state=state_file(work.staging, system, part)) for part, each in enumerate(unfitted)]
    folder = _Folder(work, unfitted if system.scorer.enrols_unfitted else fitted, sets, speakers, notes)
    for number, (scorer, background) in enumerate(zip(unfitted, backgrounds, strict=True)):
        others, frames = (background.speakers(), sum(background.frames.values())) if background else ({}, 0)
        if background and frames < MIN_SPEECH_FRAMES:
            raise BagvoxError(f"{shown(background.path)} holds no speech")
        folder.fitting.append(task(state_file(work.staging, system, number), _fit, scorer, others, frames))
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
    return _Folder(work, enrolled.scorers(), sets, cohort_speakers(sets))


def _outputs(system: System) -> list[str]:
    return [DESCRIPTION, *(name.format(1).partition("/")[0] for name in system.files)]


def _fit(output: Path, stored: StoredScorer, speakers: Mapping[str, list[Utterance]], frames: int) -> None:
    speech = {name: read_speech(utterances, stored.frontend) for name, utterances in speakers.items()}
    scorer, background = stored.open(), Background(speech, frames, {name: at_own_speed(name) for name in speech})
    scorer = replace(scorer, state={**scorer.state, **scorer.fit(background)})
    scorer.publish(output.parent)
    write_state(output, scorer.state)


def _enrol(output: Path, stored: StoredScorer, speakers: Mapping[str, list[Utterance]]) -> None:
    models = stored.open().enrol([read_speech(own, stored.frontend) for own in speakers.values()], list(speakers))
    write_shard(output, [{name: np.asarray(array)[None] for name, array in model.items()} for model in models])


def _enrol_one(output: Path, stored: StoredScorer, name: str, utterances: list[Utterance]) -> None:
    write_arrays(output, stored.open().enrol([read_speech(utterances, stored.frontend)], [name])[0])
