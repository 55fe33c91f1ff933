"""The VQ paper's Tables 2, 3, 5 and 6: what happens with few training sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bagvox.errors import require
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.intervals import Estimate, range_estimate
from bagvox.evaluation.people import find_people
from bagvox.features.frontend import FrameFrontEnd
from bagvox.papers.identifier import Identifier
from bagvox.papers.small_database import CUT_SECONDS, PEOPLE_PER_SEX, TEST_CUTS, TRAINING_CUTS, cut_database
from bagvox.recipe.finished_run import Run
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.report.sections import Cell, Claim, Section
from bagvox.research.claims import IDENTIFIED, Published, cell

# The paper's identification rates, in percent.
TABLE_2 = (21.9, 24.2, 25.4, 28.9, 28.1, 28.1, 26.6, 26.6, 27.8, 30.9)  # trained on each sentence alone
TABLE_3 = (20.1, 24.0, 18.2, 16.9, 19.1)  # trained on each sentence alone
TABLE_5 = {5: 88.67, 10: 92.19}  # plain VQ, by the number of training sentences
TABLE_6 = {2: 90.63, 3: 94.53, 4: 95.70, 5: 95.70, 6: 96.48, 7: 97.27, 8: 96.48, 9: 96.88, 10: 96.88}  # by voters


@dataclass(frozen=True)
class SentenceOptions:
    """The `--sentences.*` settings."""

    codewords: int  # for Tables 2, 5 and 6

    def __post_init__(self) -> None:
        require(self.codewords >= 1, "codewords must be at least 1")


def add_tables_2_5_and_6(
    section: Section,
    run: Run,
    enroll: FeatureDir,
    frontend: FrameFrontEnd,
    codewords: int,
    options: EvaluationOptions,
    seed: int,
) -> None:
    """Add the tables that the paper made on its small database, or say why the corpus cannot give them."""
    database = cut_database(run, enroll, frontend, seed)
    models = sorted(database.cuts)
    if not database.complete:
        section.paragraphs.append(
            f"Tables 2, 5 and 6 are left out: they need {PEOPLE_PER_SEX} men and {PEOPLE_PER_SEX} women whose "
            f"enrolment gives {TRAINING_CUTS + TEST_CUTS} cuts of {CUT_SECONDS} s, and this corpus has "
            f"{len(models)} such people."
        )
        return

    tests, trials = database.tests_and_trials()
    identifier = Identifier(trials, find_people(trials, {}, {}), tests, frontend, options, seed)
    if database.across_sessions:
        session = "another enrolment of the same person"
    else:
        session = "the same enrolment as the training"
    section.paragraphs.append(
        f"Tables 2, 5 and 6 take the shape of the paper's private database: {len(models)} people, with "
        f"{TRAINING_CUTS + TEST_CUTS} cuts of {CUT_SECONDS} s each as sentences, and {codewords} codewords. The last "
        f"{TEST_CUTS} cuts are held out: {len(tests)} tests, from {session}. The models are "
        f"{', '.join(models)}. The paper's rates are multiples of 1/256, so it probably tested its training "
        "sentences too."
    )

    def plain_rate(start: int, end: int) -> Estimate:
        return identifier.rate(identifier.scores(database.training(start, end), codewords))

    single = [plain_rate(index, index + 1) for index in range(TRAINING_CUTS)]
    _add_single_sentence_table(section, 2, single, TABLE_2)

    plain = {sentences: plain_rate(0, sentences) for sentences in TABLE_5}
    voter_scores = identifier.scores(database.training(0, 5), codewords, voters=max(TABLE_6))
    bagged = {voters: identifier.rate(voter_scores[:, :voters]) for voters in TABLE_6}
    _add_table_5(section, plain)
    _add_table_6(section, plain, bagged)
    section.claims += _judge_tables_5_and_6(plain, bagged)


def add_table_3(
    section: Section, run: Run, enroll: FeatureDir, frontend: FrameFrontEnd, identifier: Identifier, codewords: int
) -> None:
    """Identify the run's own tests among its own candidates, with each enrolment utterance in turn as the training."""
    utterances = enroll.speakers
    fewest = min(len(utterances[model]) for model in run.trials.models)
    count = min(len(TABLE_3), fewest)
    if count < 2:
        section.paragraphs.append("Table 3 is left out: it needs at least two enrolment utterances for every model.")
        return

    rates = []
    for index in range(count):
        training = {}
        for model in run.trials.models:
            utterance = enroll.utterances[utterances[model][index]]
            training[model] = [utterance.read(frontend.columns)]
        rates.append(identifier.rate(identifier.scores(training, codewords)))
    section.paragraphs.append(
        f"Table 3 trains {codewords} codewords on each of the first {count} enrolment utterances in turn, and "
        "identifies the run's own tests. Utterances differ in length, which is part of why their rates differ."
    )
    _add_single_sentence_table(section, 3, rates, TABLE_3)


def _add_single_sentence_table(
    section: Section, number: int, rates: list[Estimate], published: Sequence[float]
) -> None:
    """Add Table 2 or 3, with the claim that the paper draws from it."""
    header = ["Sentence", "Identified %", "Paper, on its own data"]
    rows: list[list[Cell]] = [[str(index + 1), cell(rate), f"{published[index]:g}"] for index, rate in enumerate(rates)]
    section.add_table(f"vq_table_{number}", f"Table {number}: trained on one sentence", header, rows)
    claim = IDENTIFIED.judge(
        source=f"VQ Table {number}",
        claim="VQ is unstable: the choice of training sentence changes its rate.",
        compared="the best sentence minus the worst, allowing for that choice",
        change=range_estimate(rates),
        expected="helps",
        paper=Published(min(published), max(published)),
    )
    section.claims.append(claim)


def _add_table_5(section: Section, plain: Mapping[int, Estimate]) -> None:
    rows: list[list[Cell]] = []
    for sentences, rate in plain.items():
        rows.append([str(sentences), cell(rate), f"{TABLE_5[sentences]:g}"])
    section.add_table("vq_table_5", "Table 5: plain VQ", ["Sentences", "Identified %", "Paper"], rows)


def _add_table_6(section: Section, plain: Mapping[int, Estimate], bagged: Mapping[int, Estimate]) -> None:
    rows: list[list[Cell]] = []
    for voters, rate in bagged.items():
        rows.append([str(voters), cell(rate), f"{TABLE_6[voters]:g}", *IDENTIFIED.changes(rate, plain[5], plain[10])])
    header = ["Voters", "Identified %", "Paper", "Minus plain with 5", "Against 5", "Minus plain with 10", "Against 10"]
    section.add_table("vq_table_6", "Table 6: bagging VQ with five sentences", header, rows)


def _judge_tables_5_and_6(plain: Mapping[int, Estimate], bagged: Mapping[int, Estimate]) -> list[Claim]:
    """Judge the claims on the rates of `plain` VQ, by sentences, and of `bagged` VQ, by voters."""
    return [
        IDENTIFIED.judge(
            source="VQ Table 5",
            claim="Ten training sentences beat five.",
            compared="plain with 10 minus plain with 5",
            change=plain[10] - plain[5],
            expected="helps",
            paper=Published(TABLE_5[5], TABLE_5[10]),
        ),
        IDENTIFIED.judge(
            source="VQ Table 6",
            claim="With five sentences, bagging beats plain VQ.",
            compared="10 voters minus plain, both with 5",
            change=bagged[10] - plain[5],
            expected="helps",
            paper=Published(TABLE_5[5], TABLE_6[10]),
        ),
        IDENTIFIED.judge(
            source="VQ Table 6",
            claim="Bagging with five sentences beats plain VQ with ten.",
            compared="10 voters with 5 minus plain with 10",
            change=bagged[10] - plain[10],
            expected="helps",
            paper=Published(TABLE_5[10], TABLE_6[10]),
        ),
    ]
