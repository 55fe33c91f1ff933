"""The VQ paper's Tables 2, 3, 5 and 6: what happens with few training sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.evaluator import Evaluator
from bagvox.evaluation.intervals import Estimate, range_estimate
from bagvox.evaluation.people import People, find_people
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.featuredir import FeatureDir, Utterance
from bagvox.report.sections import Section
from bagvox.research.claims import IDENTIFIED, cell
from bagvox.seeds import stream
from bagvox.systems import Speech
from bagvox.systems.comparison import Comparison
from bagvox.systems.vq import VqScorer, VqSystem
from bagvox.trials.trial_list import Trials, make_trials

# The paper's "database-256" is not public. This is its shape.
PER_SEX, TRAINING_CUTS, TEST_CUTS, CUT_SECONDS = 8, 10, 6, 2.4
TABLE_2 = (21.9, 24.2, 25.4, 28.9, 28.1, 28.1, 26.6, 26.6, 27.8, 30.9)
TABLE_3 = (20.1, 24.0, 18.2, 16.9, 19.1)
TABLE_5 = {5: 88.67, 10: 92.19}
TABLE_6 = dict(zip(range(2, 11), (90.63, 94.53, 95.70, 95.70, 96.48, 97.27, 96.48, 96.88, 96.88), strict=True))
# The table, the claim, what is compared, and the sentences of the plain VQ that is to be beaten.
CLAIMS = [
    (5, "Ten training sentences beat five.", "plain with 10 minus plain with 5", 5),
    (6, "With five sentences, bagging beats plain VQ.", "10 voters minus plain, both with 5", 5),
    (6, "Bagging with five sentences beats plain VQ with ten.", "10 voters with 5 minus plain with 10", 10),
]


@dataclass(frozen=True)
class SentenceOptions:
    codewords: int  # for Tables 2, 5 and 6

    def __post_init__(self) -> None:
        require(self.codewords >= 1, "codewords must be at least 1")


class Identifier:
    """Identifies one set of tests with the recipe's VQ, trained on whatever speech it is given."""

    def __init__(
        self,
        trials: Trials,
        people: People,
        tests: Mapping[str, Speech],
        frontend: FrontEnd,
        options: EvaluationOptions,
        seed: int,
    ) -> None:
        self._trials, self._frontend, self._seed = trials, frontend, seed
        self._evaluator = Evaluator(trials, people, options, seed)
        self._spoken = np.array([_has_speech(tests[name]) for name in trials.tests])
        self._tests = self._scorer(1, 0).represent([tests[name] for name in trials.tests])

    def scores(self, training: Mapping[str, Speech], codewords: int, voters: int = 0) -> Floats:
        """Scores [trials, codebooks] of plain VQ, or of bagged `voters`."""
        models, pairs = self._trials.models, (self._trials.model_index, self._trials.test_index)
        enrolled = np.array([_has_speech(training[model]) for model in models])
        wanted = np.zeros((len(models), len(self._tests)), bool)
        wanted[pairs] = enrolled[pairs[0]] & self._spoken[pairs[1]]
        names, scores = [models[n] for n in np.flatnonzero(enrolled)], np.zeros((*wanted.shape, max(voters, 1)))
        if names:
            comparison = Comparison(self._scorer(codewords, voters), None, self._tests)
            scores[enrolled] = comparison.scores([training[name] for name in names], names, wanted[enrolled])
        return np.where(wanted[pairs][:, None], scores[pairs], -np.inf)

    def _scorer(self, codewords: int, voters: int) -> VqScorer:
        plain = VqSystem(name="vq", kind="vq", frontend="", codewords=codewords)
        system = replace(plain, resample="frame", replicates=voters) if voters else plain
        return VqScorer.for_ranking(system, self._frontend, self._seed)

    def rate(self, scores: Floats) -> Estimate:
        rate = self._evaluator.identify(scores.mean(axis=1), scores)
        assert rate
        return rate


def _has_speech(speech: Speech) -> bool:
    return bool(sum(voiced.sum() for _, voiced in speech) >= MIN_SPEECH_FRAMES)


def single_sentences(
    section: Section, run: Run, enroll: FeatureDir, frontend: FrontEnd, identifier: Identifier, codewords: int
) -> None:
    """Table 3: the run's own tests and candidates, with each enrolment utterance in turn as all the training."""
    speakers = enroll.speakers
    count = min(len(TABLE_3), *(len(speakers[model]) for model in run.trials.models))
    if count < 2:
        section.paragraphs.append("Table 3 is left out: it needs at least two enrolment utterances for every model.")
        return
    trainings = (
        {model: [enroll.utterances[speakers[model][n]].read(frontend.columns)] for model in run.trials.models}
        for n in range(count)
    )
    rates = [identifier.rate(identifier.scores(training, codewords)) for training in trainings]
    section.paragraphs.append(
        f"Table 3 trains {codewords} codewords on each of the first {count} enrolment utterances in turn, and "
        "identifies the run's own tests. Utterances differ in length, which is part of why their rates differ."
    )
    _add_sentence_table(section, 3, rates, TABLE_3)


def _add_sentence_table(section: Section, number: int, rates: list[Estimate], published: tuple[float, ...]) -> None:
    caption = f"Table {number}: trained on one sentence"
    header = ["Sentence", "Identified %", "Paper, on its own data"]
    rows = ([str(n + 1), *IDENTIFIED.cells(rate), f"{published[n]:g}"] for n, rate in enumerate(rates))
    section.add_table(f"vq_table_{number}", caption, header, rows)
    claim = "VQ is unstable: the choice of training sentence changes its rate."
    compared, paper = "the best sentence minus the worst, allowing for that choice", (min(published), max(published))
    section.claims.append(
        IDENTIFIED.judge(f"VQ Table {number}", claim, compared, range_estimate(rates), "helps", paper)
    )


def cut_speakers(run: Run, enroll: FeatureDir, frontend: FrontEnd, seed: int, across: bool) -> dict[str, Speech]:
    """16 cuts for each of 8 men and 8 women (or 16 people, if sex is unknown), as far as there are any.

    The training cuts come from one model's enrolment. The rest follow them there, or come `across` sessions
    from another model of the same person that shares no recording with it.
    """
    speakers = {model: [enroll.utterances[name] for name in names] for model, names in enroll.speakers.items()}
    sexes = run.enroll.spk2gender
    person = dict(zip(run.trials.models, run.people.of_model, strict=True))
    sources = {model: {run.enroll.source(each.name) for each in speakers[model]} for model in person}
    order = sorted(person, key=lambda name: stream(seed, "database-256", name).random())
    room = {"m": PER_SEX, "f": PER_SEX} if sexes else {"": 2 * PER_SEX}
    chosen: dict[str, Speech] = {}
    for model in order:
        if not room.get(sex := sexes.get(model, "")) or person[model] in map(person.get, chosen):
            continue
        cuts = _cuts(speakers[model], frontend)
        others = [other for other in order if person[other] == person[model] and not sources[other] & sources[model]]
        tests = _cuts(speakers[others[0]] if others else [], frontend) if across else cuts[TRAINING_CUTS:]
        if len(cuts) >= TRAINING_CUTS and len(tests) >= TEST_CUTS:
            chosen[model], room[sex] = cuts[:TRAINING_CUTS] + tests[:TEST_CUTS], room[sex] - 1
    return chosen


def _cuts(utterances: list[Utterance], frontend: FrontEnd) -> list[tuple[Floats, Bools]]:
    length, cuts = round(CUT_SECONDS / frontend.frame_seconds), []
    for utterance in utterances:
        cepstra, voiced = utterance.read(frontend.columns)
        places = (slice(start, start + length) for start in range(0, len(voiced) - length + 1, length))
        cuts += [(cepstra[place], voiced[place]) for place in places]
    return [cut for cut in cuts if _has_speech([cut])]


def small_database(
    section: Section,
    run: Run,
    enroll: FeatureDir,
    frontend: FrontEnd,
    codewords: int,
    options: EvaluationOptions,
    seed: int,
) -> None:
    """Tables 2, 5 and 6. Tests are from another session if possible, since within one there are hardly any errors."""
    cuts, session = cut_speakers(run, enroll, frontend, seed, across=True), "another enrolment of the same person"
    if len(cuts) < 2 * PER_SEX:
        cuts, session = cut_speakers(run, enroll, frontend, seed, across=False), "the same enrolment as the training"
    if len(cuts) < 2 * PER_SEX:
        section.paragraphs.append(
            f"Tables 2, 5 and 6 are left out: they need {PER_SEX} men and {PER_SEX} women whose enrolment gives "
            f"{TRAINING_CUTS + TEST_CUTS} cuts of {CUT_SECONDS} s, and this corpus has {len(cuts)} such people."
        )
        return
    owners = {f"{model} {n}": (model, n) for model in cuts for n in range(TRAINING_CUTS, TRAINING_CUTS + TEST_CUTS)}
    trials = make_trials((model, test, model == owner) for model in cuts for test, (owner, _) in owners.items())
    tests = {test: [cuts[model][n]] for test, (model, n) in owners.items()}
    identifier = Identifier(trials, find_people(trials, {}, {}), tests, frontend, options, seed)

    def scores(start: int, end: int, voters: int = 0) -> Floats:
        return identifier.scores({model: own[start:end] for model, own in cuts.items()}, codewords, voters)

    section.paragraphs.append(
        f"Tables 2, 5 and 6 take the shape of the paper's private database: {len(cuts)} people, with "
        f"{TRAINING_CUTS + TEST_CUTS} cuts of {CUT_SECONDS} s each as sentences, and {codewords} codewords. The last "
        f"{TEST_CUTS} cuts are held out: {len(tests)} tests, from {session}. The models are "
        f"{', '.join(sorted(cuts))}. The paper's rates are multiples of 1/256, so it probably tested its training "
        "sentences too."
    )
    _add_sentence_table(section, 2, [identifier.rate(scores(n, n + 1)) for n in range(TRAINING_CUTS)], TABLE_2)
    plain, voters = {count: identifier.rate(scores(0, count)) for count in TABLE_5}, scores(0, 5, max(TABLE_6))
    bagged = {count: identifier.rate(voters[:, :count]) for count in TABLE_6}
    rows = [[str(n), *IDENTIFIED.cells(rate), f"{TABLE_5[n]:g}"] for n, rate in plain.items()]
    section.add_table("vq_table_5", "Table 5: plain VQ", ["Sentences", "Identified %", "Paper"], rows)
    rows = [[str(n), cell(r), f"{TABLE_6[n]:g}", *IDENTIFIED.cells(r, *plain.values())[1:]] for n, r in bagged.items()]
    header = ["Voters", "Identified %", "Paper", "Minus plain with 5", "Against 5", "Minus plain with 10", "Against 10"]
    section.add_table("vq_table_6", "Table 6: bagging VQ with five sentences", header, rows)
    for table, claim, compared, base in CLAIMS:
        own, published = (plain[10], TABLE_5[10]) if table == 5 else (bagged[10], TABLE_6[10])
        change, paper = own - plain[base], (TABLE_5[base], published)
        section.claims.append(IDENTIFIED.judge(f"VQ Table {table}", claim, compared, change, "helps", paper))
