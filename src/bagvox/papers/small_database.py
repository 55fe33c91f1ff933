"""A stand-in for the VQ paper's "database-256", which is not public. Its shape is cut from a run's enrolment."""

from dataclasses import dataclass

from bagvox.features.frontend import FrameFrontEnd
from bagvox.papers.identifier import has_speech
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.seeds import stream
from bagvox.systems import Speech
from bagvox.trials.trial_list import Trials, make_trials

PEOPLE_PER_SEX = 8
PEOPLE = 2 * PEOPLE_PER_SEX
TRAINING_CUTS = 10
TEST_CUTS = 6
CUT_SECONDS = 2.4


@dataclass(frozen=True)
class SmallDatabase:
    """Cuts of speech of one length, which stand for the paper's sentences."""

    cuts: dict[str, Speech]  # for each model, its training cuts and then its test cuts
    across_sessions: bool  # whether the test cuts come from another enrolment than the training cuts

    @property
    def complete(self) -> bool:
        """Whether it has as many people as the paper's database."""
        return len(self.cuts) >= PEOPLE

    def training(self, start: int, end: int) -> dict[str, Speech]:
        """Return each model's cuts from `start` up to `end`."""
        return {model: cuts[start:end] for model, cuts in self.cuts.items()}

    def tests_and_trials(self) -> tuple[dict[str, Speech], Trials]:
        """Return the test cuts by name, and the trials of each of them against every model."""
        tests: dict[str, Speech] = {}
        true_model = {}
        for model, cuts in self.cuts.items():
            for index in range(TRAINING_CUTS, TRAINING_CUTS + TEST_CUTS):
                test = f"{model} {index}"
                tests[test] = [cuts[index]]
                true_model[test] = model
        trials = make_trials((model, test, model == true_model[test]) for model in self.cuts for test in tests)
        return tests, trials


def cut_database(run: Run, enroll: FeatureDir, frontend: FrameFrontEnd, seed: int) -> SmallDatabase:
    """Cut the database, with tests from another session if possible, since within one there are hardly any errors."""
    database = _choose_people(run, enroll, frontend, seed, across_sessions=True)
    if database.complete:
        return database
    return _choose_people(run, enroll, frontend, seed, across_sessions=False)


def _choose_people(
    run: Run, enroll: FeatureDir, frontend: FrameFrontEnd, seed: int, across_sessions: bool
) -> SmallDatabase:
    """Take 16 cuts from each of 8 men and 8 women (or 16 people, if sex is unknown), as far as there are any.

    The training cuts come from one model's enrolment. The test cuts follow them there, or, `across_sessions`, come
    from another model of the same person that shares no recording with it.
    """
    utterances = enroll.speakers
    sexes = run.enroll.spk2gender
    person_of = dict(zip(run.trials.models, run.people.of_model, strict=True))
    recordings = {model: set(map(run.enroll.source, utterances[model])) for model in person_of}
    shuffled = sorted(person_of, key=lambda model: stream(seed, "database-256", model).random())

    def utterances_of_another_session(model: str) -> list[str]:
        for other in shuffled:
            if person_of[other] == person_of[model] and recordings[other].isdisjoint(recordings[model]):
                return utterances[other]
        return []

    vacancies = {"m": PEOPLE_PER_SEX, "f": PEOPLE_PER_SEX} if sexes else {"": PEOPLE}
    chosen: dict[str, Speech] = {}
    chosen_people = set()
    for model in shuffled:
        sex = sexes.get(model, "")
        if not vacancies.get(sex) or person_of[model] in chosen_people:
            continue
        cuts = _cut(enroll, utterances[model], frontend)
        if across_sessions:
            test_cuts = _cut(enroll, utterances_of_another_session(model), frontend)
        else:
            test_cuts = cuts[TRAINING_CUTS:]
        if len(cuts) >= TRAINING_CUTS and len(test_cuts) >= TEST_CUTS:
            chosen[model] = [*cuts[:TRAINING_CUTS], *test_cuts[:TEST_CUTS]]
            chosen_people.add(person_of[model])
            vacancies[sex] -= 1
    return SmallDatabase(chosen, across_sessions)


def _cut(enroll: FeatureDir, utterances: list[str], frontend: FrameFrontEnd) -> Speech:
    """Cut utterances into pieces of CUT_SECONDS, and keep those that hold speech."""
    length = round(CUT_SECONDS / frontend.frame_seconds)
    cuts = []
    for name in utterances:
        cepstra, voiced = enroll.utterances[name].read(frontend.columns)
        for start in range(0, len(voiced) - length + 1, length):
            cut = (cepstra[start : start + length], voiced[start : start + length])
            if has_speech([cut]):
                cuts.append(cut)
    return cuts
