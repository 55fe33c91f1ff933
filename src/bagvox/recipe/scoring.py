"""Scoring trials: what each ensemble needs scored, and gathering and normalising that.

An ensemble is a system that is scored on behalf of all that have the same members (see `sharing.ensembles`). All
ensembles add their tasks to one `ScoringPlan`, whose files lie in the scratch folder of the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats, Ints, present
from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError, Problems
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.program import say
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.scoring_plan import CohortSupply, ScoreFile, ScoringPlan, Supply
from bagvox.recipe.sharing import ensembles, scoring_settings
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.members import MEMBERS, write_members
from bagvox.recipe.storage.places import Places
from bagvox.recipe.work import Work
from bagvox.systems import Cohort, System, kind_code
from bagvox.systems.comparison import join_parts
from bagvox.systems.normalisation import (
    borrows_cohort,
    cohort_tests,
    normalise,
    normalises_models,
    normalises_tests,
    usable_cohort,
)
from bagvox.systems.stored import StoredScorer
from bagvox.trials.names import match_names, spelling_notes
from bagvox.trials.trial_list import Trials

SMALL_COHORT = (
    "The cohort of {name} has no more than the {top} members that norm=as keeps, so that is plain S-norm here. "
    "For adaptive S-norm, give a larger background, or lower --{name}.norm-top."
)


def score(context: Context, places: Places, systems: Sequence[System], trials: Trials, out: Path) -> None:
    """Write `<out>/<ensemble>/members.npy` for these systems."""
    models = places.models(systems)
    begun = []
    for system in dict.fromkeys(ensembles(systems).values()):
        ensemble = _Ensemble(context, places, system, models[system.name], trials, out)
        if context.start(ensemble.work, f"{len(trials)} trials x {system.members * len(system.parts())}"):
            begun.append(ensemble)
    if not begun:
        return
    shared_work = begun[0].work
    plan = ScoringPlan(shared_work.scratch)
    for ensemble in begun:
        ensemble.plan(plan)
    context.jobs.run(shared_work, "represent", plan.representing)
    context.jobs.run(shared_work, "score", plan.scoring)
    for ensemble in reversed(begun):  # publishing the first removes the files of all
        ensemble.gather()
        ensemble.work.publish()
    for note in dict.fromkeys(note for ensemble in begun for note in ensemble.notes):
        say(f"    {note}")


@dataclass
class _PartFiles:
    """What the jobs leave of one part of an ensemble."""

    scores: list[ScoreFile]
    model_statistics: list[Path] = field(default_factory=list)
    test_statistics: list[Path] = field(default_factory=list)


class _Ensemble:
    """The scoring of one ensemble. A trial with no speech on one side is not scored."""

    def __init__(
        self, context: Context, places: Places, system: System, models: Path, trials: Trials, out: Path
    ) -> None:
        self.notes: list[str] = []  # on the scoring itself
        self._system = system
        self._trials = trials
        self._enrolled = Enrolled.read(models, system)
        parts = context.settings.parts(system)
        self._sets = [places.features(part, "test") for part in parts]
        for features, scorer in zip(self._sets, self._enrolled.scorers(), strict=True):
            features.require(scorer.frontend, models)
        inputs: list[object] = [self._enrolled.description, [features.state for features in self._sets]]
        self._borrowed = None
        if borrows_cohort(system):
            self._borrowed = Enrolled.read(places.cohort(system, models), system)
            self._backgrounds = [places.features(part, "background") for part in parts]
            inputs += [self._borrowed.description, [features.state for features in self._backgrounds]]
        inputs += [scoring_settings(system), system.members, system.norm, system.norm_top]
        inputs += [kind_code(system.kind), trials.digest()]
        self.work = Work(out / system.name, "score", inputs, [DESCRIPTION, MEMBERS])

        # `plan` fills these in for `gather`.
        self._rows: Ints = np.empty(0, int)  # the trials that have speech on both sides
        # For each of those, its model's number among all enrolled, and its test's among those that are scored.
        self._pairs: Ints = np.empty((2, 0), int)
        self._files: list[_PartFiles] = []
        self._silent: dict[str, list[str]] = {}  # who and what has no speech, for model.json

    def plan(self, plan: ScoringPlan) -> None:
        """Find the trials that can be scored, and add their tasks to the plan."""
        self._enrolled.check()
        if self._borrowed:
            self._borrowed.check()
        description = self._enrolled.description
        trials, model_of_trial = self._locate_trials()
        model_has_speech = np.array(description.frames) >= MIN_SPEECH_FRAMES
        test_frames = [[features.frames[name] for name in trials.tests] for features in self._sets]
        test_has_speech = np.min(test_frames, axis=0) >= MIN_SPEECH_FRAMES
        self._silent = {
            "silent_models": [description.speakers[number] for number in np.flatnonzero(~model_has_speech)],
            "silent_tests": [trials.tests[number] for number in np.flatnonzero(~test_has_speech)],
            "silent_utterances": description.silent_utterances,
        }
        self._rows = np.flatnonzero(model_has_speech[model_of_trial] & test_has_speech[trials.test_index])
        tested, test_of_row = np.unique(trials.test_index[self._rows], return_inverse=True)
        self._pairs = np.stack([model_of_trial[self._rows], test_of_row])
        test_names = [trials.tests[number] for number in tested]
        if test_names:
            for part, scorer in enumerate(self._enrolled.scorers()):
                self._files.append(self._plan_part(plan, part, scorer, test_names))

    def gather(self) -> None:
        """Write the members' scores, once the plan has been carried out."""
        members = self._system.members * len(self._sets)
        scores = np.full((len(self._trials), members), -np.inf, np.float32)
        if self._files:
            scores[self._rows] = join_parts([self._gather_part(files) for files in self._files])
        if not np.isfinite(scores[self._rows]).all():
            raise BagvoxError("some scores are not finite numbers; are the features within a sensible range?")
        notes = [*self._enrolled.description.notes, *dict.fromkeys(self.notes)]
        write_members(self.work.staging, self._trials, scores, id=self.work.fingerprint, notes=notes, **self._silent)

    def _locate_trials(self) -> tuple[Trials, Ints]:
        """The trials under the ids at hand, and the number of each one's model. Any other name is an error."""
        numbers = {name: number for number, name in enumerate(self._enrolled.description.speakers)}
        known_tests = self._sets[0].data.utt2spk
        model_ids = match_names(self._trials.models, numbers)
        test_ids = match_names(self._trials.tests, known_tests)
        self.notes += spelling_notes(model_ids | test_ids, "the trials that the data directories spell differently")
        trials = self._trials.renamed(model_ids, test_ids)
        problems = Problems()
        trials.require_known(problems, "model", numbers, "is not enrolled")
        trials.require_known(problems, "test", known_tests, "has no features")
        problems.raise_if_any()
        return trials, np.array([numbers[name] for name in trials.models])[trials.model_index]

    def _plan_part(self, plan: ScoringPlan, part: int, scorer: StoredScorer, test_names: list[str]) -> _PartFiles:
        system = self._system
        models = _models(self._enrolled, part)
        tests = plan.tests(scorer, models, self._sets[part], test_names)
        files = _PartFiles(plan.pairs(scorer, models, tests, self._pairs))
        if normalises_models(system):
            cohort = self._cohort_for_models(plan, part, scorer, models)
            files.model_statistics = plan.model_statistics(scorer, cohort, models, present(self._pairs[0]))
        if normalises_tests(system):
            files.test_statistics = plan.test_statistics(scorer, self._cohort_for_tests(part, scorer, models), tests)
        return files

    def _cohort_for_models(self, plan: ScoringPlan, part: int, scorer: StoredScorer, models: Supply) -> CohortSupply:
        """Models are normalised on the cohort's tests."""
        if not self._borrowed:
            return self._own_cohort(scorer, models)
        names = cohort_tests(cohort_speakers(self._backgrounds).values())
        tests = plan.tests(scorer, models, self._backgrounds[part], names)
        self._note_if_small(tests.count)
        return CohortSupply(tests.name, partial(_cohort_of_tests, tests))

    def _cohort_for_tests(self, part: int, scorer: StoredScorer, models: Supply) -> CohortSupply:
        """Tests are normalised on the cohort's models."""
        if not self._borrowed:
            return self._own_cohort(scorer, models)
        cohort_models = _models(self._borrowed, part)
        self._note_if_small(cohort_models.count)
        return CohortSupply(cohort_models.name, partial(_cohort_of_models, cohort_models))

    def _own_cohort(self, scorer: StoredScorer, models: Supply) -> CohortSupply:
        cohort = _cohort_in_state(scorer)
        self._note_if_small(usable_cohort(min(len(cohort.models), len(cohort.tests)), cohort.people))
        return CohortSupply(f"{models.name}.cohort", partial(_cohort_in_state, scorer))

    def _note_if_small(self, cohort_size: int) -> None:
        system = self._system
        if system.norm == "as" and cohort_size <= system.norm_top:
            self.notes.append(SMALL_COHORT.format(name=system.name, top=system.norm_top))

    def _gather_part(self, files: _PartFiles) -> Floats:
        """One part's normalised scores [rows, members]."""
        raw = np.empty((len(self._rows), self._system.members))
        for rows, path in files.scores:
            raw[rows] = np.load(path)
        of_models = None
        if files.model_statistics:
            model_of_row = np.unique(self._pairs[0], return_inverse=True)[1]  # only models with trials have statistics
            of_models = _read_statistics(files.model_statistics)[:, model_of_row]
        of_tests = None
        if files.test_statistics:
            of_tests = _read_statistics(files.test_statistics)[:, self._pairs[1]]
        return normalise(raw, of_models, of_tests)


def _models(enrolled: Enrolled, part: int) -> Supply:
    models = enrolled.models(part)
    return Supply(f"{enrolled.description.id}.{part}", models.count, models.read)


def _cohort_in_state(stored: StoredScorer) -> Cohort:
    return stored.open().cohort()


def _cohort_of_models(models: Supply) -> Cohort:
    return Cohort(models=models.read(), tests=[])


def _cohort_of_tests(tests: Supply) -> Cohort:
    return Cohort(models=[], tests=tests.read())


def _read_statistics(paths: list[Path]) -> Floats:
    return np.concatenate([np.load(path) for path in paths], axis=1)
