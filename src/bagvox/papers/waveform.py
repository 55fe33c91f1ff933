"""The VQ paper's Table 1: bias and variance of VQ and CART, plain and bagged, on the waveform problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.errors import require
from bagvox.evaluation.identification import elect
from bagvox.evaluation.intervals import Estimate, resample_people
from bagvox.features.frontend import FrameFrontEnd
from bagvox.maths.bootstrap import draw_counts
from bagvox.papers import breiman
from bagvox.papers.bias_variance import decompose
from bagvox.papers.identifier import vq_scorer
from bagvox.report.sections import Cell, Claim, Section
from bagvox.research.claims import Expected, Published, Yardstick, cell
from bagvox.seeds import stream
from bagvox.systems.comparison import Comparison

CLASSES = len(breiman.PAIRS)
RESAMPLES = 1000
TABLE_1 = {  # in percent
    "CART": {"bias": 1.7, "variance": 14.1, "error": 29.0},
    "Bagged CART": {"bias": 1.4, "variance": 5.3, "error": 19.5},
    "VQ": {"bias": 3.54, "variance": 11.95, "error": 24.5},
    "Bagged VQ": {"bias": 2.97, "variance": 4.35, "error": 13.2},
}


class WaveformClaim(NamedTuple):
    """What the paper says of two classifiers in one column of Table 1."""

    text: str
    column: str
    classifier: str
    baseline: str
    expected: Expected


CLAIMS = [
    WaveformClaim("VQ's variance is as large as CART's.", "variance", "VQ", "CART", "same"),
    WaveformClaim("Bagging lowers VQ's variance.", "variance", "Bagged VQ", "VQ", "helps"),
    WaveformClaim("Bagging lowers VQ's error.", "error", "Bagged VQ", "VQ", "helps"),
    WaveformClaim("Bagging lowers CART's error.", "error", "Bagged CART", "CART", "helps"),
]


@dataclass(frozen=True)
class WaveformOptions:
    """The `--waveform.*` settings."""

    sets: int  # of training points
    set_size: int
    test_points: int
    codewords: int  # for each class
    voters: int

    def __post_init__(self) -> None:
        require(min(self.sets, self.codewords, self.voters) >= 1, "sets, codewords and voters must be at least 1")
        require(min(self.set_size, self.test_points) >= 60, "set-size and test-points must be at least 60")


def _test_sample(options: WaveformOptions, seed: int) -> tuple[Floats, Ints]:
    """Draw the test points and their classes, which all the training sets share."""
    return breiman.generate(options.test_points, stream(seed, "waveform", "test"))


def predict(options: WaveformOptions, seed: int, set_number: int) -> Ints:
    """Train the classifiers of TABLE_1 on one training set, and return their answers [4, test points] in its order."""
    rng = stream(seed, "waveform", set_number)
    points, classes = breiman.generate(options.set_size, rng)
    tests = _test_sample(options, seed)[0].astype(np.float32)
    set_name = f"waveform {set_number}"

    cart = _cart_answers(points, classes, np.ones(options.set_size, int), tests, rng)
    draws = draw_counts(options.set_size, options.voters, seed, set_name)
    bagged_cart = _majority(np.array([_cart_answers(points, classes, counts, tests, rng) for counts in draws]))
    vq, bagged_vq = _vq_answers(points, classes, tests, options, seed, set_name)
    return np.array([cart, bagged_cart, vq, bagged_vq], np.int8)


def _cart_answers(points: Floats, classes: Ints, counts: Ints, tests: Floats, rng: np.random.Generator) -> Ints:
    """Classify `tests` with a tree that is grown on `counts` copies of each training point."""
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(random_state=rng.integers(2**31))
    return np.asarray(tree.fit(points, classes, counts).predict(tests))


def _majority(answers: Ints) -> Ints:
    """Return the most frequent of the `answers` [voters, test points] at each point. A tie goes to the lowest class."""
    votes = [(answers == label).sum(axis=0) for label in range(CLASSES)]
    return np.asarray(np.argmax(votes, axis=0))


def _vq_answers(
    points: Floats, classes: Ints, tests: Floats, options: WaveformOptions, seed: int, set_name: str
) -> list[Ints]:
    """Classify `tests` with plain VQ and then bagged VQ. To them a class is a speaker, and a test is one frame."""
    frontend = FrameFrontEnd.as_given(points.shape[1])
    speech = []
    for label in range(CLASSES):
        frames = points[classes == label]
        speech.append([(frames, np.ones(len(frames), bool))])
    names = [f"{set_name} {label}" for label in range(CLASSES)]
    represented_tests = [{"frames": frames} for frames in tests[:, None]]
    every_pair = np.ones((CLASSES, len(tests)), bool)

    answers = []
    for voters in (0, options.voters):
        comparison = Comparison(vq_scorer(frontend, seed, options.codewords, voters), None, represented_tests)
        answers.append(elect(comparison.scores(speech, names, every_pair)))
    return answers


def section(options: WaveformOptions, seed: int, predictions: Ints) -> Section:
    """Make the report's section from the `predictions` [training sets, 4, test points]."""
    tests, truth = _test_sample(options, seed)
    bayes = breiman.log_densities(tests).argmax(axis=1)
    set_weights = resample_people(options.sets, RESAMPLES, seed) / options.sets
    point_weights = resample_people(len(tests), RESAMPLES, seed + 1).astype(np.float32) / len(tests)

    def mean_percent(terms: Floats) -> Estimate:
        """Average `terms` [training sets, test points]. The interval resamples both the sets and the points."""
        resampled = ((point_weights @ terms.T) * set_weights).sum(axis=1)
        mean = float(terms.mean(dtype=np.float64))
        return Estimate(100 * mean, 100 * resampled, people=options.sets, step=0, limits=(-100, 100))

    measured = {}
    for index, classifier in enumerate(TABLE_1):
        columns = decompose(predictions[:, index], bayes, truth)
        measured[classifier] = {column: mean_percent(terms) for column, terms in columns.items()}
    bayes_error = mean_percent(np.tile(bayes != truth, (options.sets, 1)).astype(np.float32))

    result = Section("VQ paper: bias and variance on simulated waveforms")
    result.paragraphs = [
        f"Simulated data, not speech: {options.sets} training sets of {options.set_size} and {options.test_points} "
        f"test points, seed {seed}. VQ has {options.codewords} codewords a class, CART is scikit-learn's unpruned "
        f"tree, and bagging has {options.voters} voters. Intervals resample the sets and the test points.",
        "The paper's two VQ rows do not add up to error = Bayes error + bias + variance, and its 13.2% for bagged VQ "
        "is the Bayes error itself. It gives neither its codebook size nor its voters.",
    ]
    _add_table_1(result, measured, bayes_error)
    result.claims = [_judge(claim, measured) for claim in CLAIMS]
    return result


def _add_table_1(section: Section, measured: Mapping[str, Mapping[str, Estimate]], bayes_error: Estimate) -> None:
    rows: list[list[Cell]] = []
    for classifier, columns in measured.items():
        published = ", ".join(f"{value:g}" for value in TABLE_1[classifier].values())
        rows.append([classifier, *map(cell, columns.values()), cell(bayes_error), published])
    header = ["Classifier", "Bias %", "Variance %", "Error %", "Bayes error %", "Paper's bias, variance, error"]
    section.add_table("waveform", "Table 1: error = Bayes error + bias + variance", header, rows)


def _judge(claim: WaveformClaim, measured: Mapping[str, Mapping[str, Estimate]]) -> Claim:
    yardstick = Yardstick(f"Waveform {claim.column}", lower_is_better=True)
    return yardstick.judge(
        source="VQ Table 1",
        claim=claim.text,
        compared=f"{claim.classifier} minus {claim.baseline}",
        change=measured[claim.classifier][claim.column] - measured[claim.baseline][claim.column],
        expected=claim.expected,
        paper=Published(TABLE_1[claim.baseline][claim.column], TABLE_1[claim.classifier][claim.column]),
    )
