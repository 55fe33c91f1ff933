"""Scoring trials: what each ensemble needs scored, and gathering and normalising that."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bagvox.arrays import Arrays, Floats, Ints, present
from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError, Problems
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.program import say
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recipe.context import Context
from bagvox.recipe.scoring_plan import ScoringPlan, Supply
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.storage.members import MEMBERS, write_members
from bagvox.recipe.storage.places import Places
from bagvox.recipe.work import Work
from bagvox.settings.sharing import ensembles
from bagvox.systems import System, kind_code
from bagvox.systems.comparison import join_parts
from bagvox.systems.normalisation import (
    SIDES,
    borrows_cohort,
    cohort_statistics,
    cohort_tests,
    normalise,
    usable_cohort,
)
from bagvox.systems.stored import StoredScorer
from bagvox.trials.names import match_names, spelling_notes
from bagvox.trials.trial_list import Trials

SMALL_COHORT = (
    "The cohort of {name} has no more than the {top} members that norm=as keeps, so that is plain S-norm here. "
    "For adaptive S-norm, give a larger background, or lower --{name}.norm-top."
)


class _Ensemble:
    """The scoring of one ensemble. A trial with no speech on one side is not scored."""

    def __init__(
        self, context: Context, places: Places, system: System, models: Path, trials: Trials, out: Path
    ) -> None:
        self._system, self._trials, self._enrolled = system, trials, Enrolled.read(models, system)
        parts = context.settings.parts(system)
        self._sets = [places.features(part, "test") for part in parts]
        for features, scorer in zip(self._sets, self._enrolled.scorers(), strict=True):
            features.require(scorer.frontend, models)
        self._cohort = Enrolled.read(places.cohort(system, models), system) if borrows_cohort(system) else None
        self._backgrounds = [places.features(part, "background") for part in parts if self._cohort]
        descriptions = [each.description for each in (self._enrolled, self._cohort) if each]
        settings = system.scored_with(), system.members, system.norm, system.norm_top, kind_code(system.kind)
        inputs = [descriptions, settings, [each.state for each in (*self._sets, *self._backgrounds)], trials.digest()]
        self.notes: list[str] = []  # on the scoring itself
        self.work = Work(out / system.name, "score", inputs, [DESCRIPTION, MEMBERS])

    def plan(self, plan: ScoringPlan) -> None:
        self._enrolled.check()
        if self._cohort:
            self._cohort.check()
        description = self._enrolled.description
        trials, model_of = _locate(self._trials, description["speakers"], self._sets[0], self.notes)
        enrolled = np.array(description["frames"]) >= MIN_SPEECH_FRAMES
        spoken = np.min([[each.frames[name] for name in trials.tests] for each in self._sets], 0) >= MIN_SPEECH_FRAMES
        self._silent = {
            "silent_models": [description["speakers"][n] for n in np.flatnonzero(~enrolled)],
            "silent_tests": [trials.tests[n] for n in np.flatnonzero(~spoken)],
            "silent_utterances": description["silent_utterances"],
        }
        self._rows = np.flatnonzero(enrolled[model_of] & spoken[trials.test_index])
        tested, test_of = np.unique(trials.test_index[self._rows], return_inverse=True)
        self._pairs, names = np.stack([model_of[self._rows], test_of]), [trials.tests[n] for n in tested]
        scorers = enumerate(self._enrolled.scorers())
        self._files = [self._plan_part(plan, part, scorer, names) for part, scorer in scorers if names]

    def _plan_part(
        self, plan: ScoringPlan, part: int, scorer: StoredScorer, names: list[str]
    ) -> tuple[list[tuple[Ints, Path]], dict[str, list[Path]]]:
        """The files of the trials' scores, and for each side of the norm those of its scores on the cohort."""
        models = _models(self._enrolled, part)
        tests, sides = plan.tests(scorer, models.name, self._sets[part], names), {}
        for side in SIDES[self._system.norm]:
            if not self._cohort:
                count = len(_own_cohort(scorer, side))
                others = Supply(f"{models.name}.{side}", count, partial(_own_cohort, scorer, side))
            elif side == "model":
                theirs = cohort_tests(cohort_speakers(self._backgrounds).values())
                others = plan.tests(scorer, models.name, self._backgrounds[part], theirs)
            else:
                others = _models(self._cohort, part)
            if side == "model":
                sides[side] = plan.all_pairs(scorer, models, others, present(self._pairs[0]))
            else:
                sides[side] = plan.all_pairs(scorer, others, tests, np.arange(others.count))
        return plan.pairs(scorer, models, tests, self._pairs), sides

    def gather(self) -> None:
        system, scorers = self._system, self._enrolled.scorers()
        scores = np.full((len(self._trials), system.members * len(scorers)), -np.inf, np.float32)
        if self._files:
            parts = [self._gather_part(scorer, *files) for scorer, files in zip(scorers, self._files, strict=True)]
            scores[self._rows] = join_parts(parts)
        if not np.isfinite(scores[self._rows]).all():
            raise BagvoxError("some scores are not finite numbers; are the features within a sensible range?")
        notes = [*self._enrolled.description["notes"], *dict.fromkeys(self.notes)]
        write_members(self.work.staging, self._trials, scores, id=self.work.fingerprint, notes=notes, **self._silent)

    def _gather_part(
        self, scorer: StoredScorer, files: list[tuple[Ints, Path]], sides: dict[str, list[Path]]
    ) -> Floats:
        system, raw = self._system, np.empty((len(self._rows), self._system.members))
        for rows, path in files:
            raw[rows] = np.load(path)
        people = scorer.open().cohort().people if sides and not self._cohort else None
        owners = {"model": np.unique(self._pairs[0], return_inverse=True)[1], "test": self._pairs[1]} if sides else {}
        statistics = []
        for side, paths in sides.items():
            scores = np.moveaxis(np.concatenate([np.load(path) for path in paths]), 1 if side == "model" else 0, -1)
            if system.norm == "as" and usable_cohort(scores.shape[-1], people) <= system.norm_top:
                self.notes.append(SMALL_COHORT.format(name=system.name, top=system.norm_top))
            statistics.append(cohort_statistics(scores, system.norm, system.norm_top, people)[:, owners[side]])
        return normalise(raw, statistics)


def score(context: Context, places: Places, systems: Sequence[System], trials: Trials, out: Path) -> None:
    """Write `<out>/<ensemble>/members.npy` for these systems."""
    models, begun = places.models(systems), []
    for system in dict.fromkeys(ensembles(systems).values()):
        ensemble = _Ensemble(context, places, system, models[system.name], trials, out)
        if context.start(ensemble.work, f"{len(trials)} trials x {system.members * len(system.parts())}"):
            begun.append(ensemble)
    if not begun:
        return
    plan = ScoringPlan(begun[0].work.scratch)
    for ensemble in begun:
        ensemble.plan(plan)
    context.jobs.run(begun[0].work, "represent", plan.representing)
    context.jobs.run(begun[0].work, "score", plan.scoring)
    for ensemble in reversed(begun):  # publishing the first removes the files of all
        ensemble.gather()
        ensemble.work.publish()
    for note in dict.fromkeys(note for ensemble in begun for note in ensemble.notes):
        say(f"    {note}")


def _locate(trials: Trials, speakers: Sequence[str], tests: FeatureDir, notes: list[str]) -> tuple[Trials, Ints]:
    """The trials under the ids at hand, and each one's place among the speakers. Any other name is an error."""
    problems, known, numbers = Problems(), tests.data.utt2spk, {name: number for number, name in enumerate(speakers)}
    model_ids = match_names(trials.models, numbers)
    test_ids = match_names(trials.tests, known)
    notes += spelling_notes(model_ids | test_ids, "the trials that the data directories spell differently")
    trials = trials.renamed(model_ids, test_ids)
    trials.require_known(problems, "model", numbers, "is not enrolled")
    trials.require_known(problems, "test", known, "has no features")
    problems.raise_if_any()
    return trials, np.array([numbers[name] for name in trials.models])[trials.model_index]


def _models(enrolled: Enrolled, part: int) -> Supply:
    models = enrolled.models(part)
    return Supply(f"{enrolled.description['id']}.{part}", models.count, models.read)


def _own_cohort(stored: StoredScorer, side: str) -> Sequence[Arrays]:
    """What the models, or the tests, are scored against."""
    cohort = stored.open().cohort()
    return cohort.tests if side == "model" else cohort.models
