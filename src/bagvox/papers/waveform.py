"""The VQ paper's Table 1: bias and variance of VQ and CART, plain and bagged, on the waveform problem."""

from dataclasses import dataclass, replace

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.errors import require
from bagvox.evaluation.identification import elect
from bagvox.evaluation.intervals import Estimate, resample_people
from bagvox.features.frontend import FrontEnd
from bagvox.papers import breiman
from bagvox.papers.bias_variance import decompose
from bagvox.report.sections import Cell, Section
from bagvox.research.claims import Expected, Yardstick, cell
from bagvox.seeds import stream
from bagvox.systems.comparison import Comparison
from bagvox.systems.maths.bootstrap import draw_counts
from bagvox.systems.vq import VqScorer, VqSystem

CLASSES = len(breiman.PAIRS)
PUBLISHED = {
    "CART": {"bias": 1.7, "variance": 14.1, "error": 29.0},
    "Bagged CART": {"bias": 1.4, "variance": 5.3, "error": 19.5},
    "VQ": {"bias": 3.54, "variance": 11.95, "error": 24.5},
    "Bagged VQ": {"bias": 2.97, "variance": 4.35, "error": 13.2},
}
CLAIMS: list[tuple[str, str, str, str, Expected]] = [
    ("VQ's variance is as large as CART's.", "variance", "VQ", "CART", "same"),
    ("Bagging lowers VQ's variance.", "variance", "Bagged VQ", "VQ", "helps"),
    ("Bagging lowers VQ's error.", "error", "Bagged VQ", "VQ", "helps"),
    ("Bagging lowers CART's error.", "error", "Bagged CART", "CART", "helps"),
]
RESAMPLES = 1000


@dataclass(frozen=True)
class WaveformOptions:
    sets: int
    set_size: int
    test_points: int
    codewords: int
    voters: int

    def __post_init__(self) -> None:
        require(min(self.sets, self.codewords, self.voters) >= 1, "sets, codewords and voters must be at least 1")
        require(min(self.set_size, self.test_points) >= 60, "set-size and test-points must be at least 60")


def test_sample(options: WaveformOptions, seed: int) -> tuple[Floats, Ints]:
    return breiman.generate(options.test_points, stream(seed, "waveform", "test"))


def predict(options: WaveformOptions, seed: int, number: int) -> Ints:
    """The answers [4, test points] of the classifiers in PUBLISHED, trained on one set."""
    from sklearn.tree import DecisionTreeClassifier

    rng = stream(seed, "waveform", number)
    points, classes = breiman.generate(options.set_size, rng)
    tests = test_sample(options, seed)[0].astype(np.float32)
    draws = draw_counts(options.set_size, options.voters, seed, f"waveform {number}")
    trees = [
        DecisionTreeClassifier(random_state=rng.integers(2**31)).fit(points, classes, weights).predict(tests)
        for weights in [np.ones(options.set_size, int), *draws]  # the plain tree, then the voters
    ]
    answers = [trees[0], (np.array(trees[1:]) == np.arange(CLASSES)[:, None, None]).sum(axis=1).argmax(axis=0)]

    # To the recipe's VQ, a class is a speaker, and a test is one frame.
    plain = VqSystem(name="vq", kind="vq", frontend="", codewords=options.codewords)
    speech = [[(points[classes == label], np.ones((classes == label).sum(), bool))] for label in range(CLASSES)]
    names, frames = [f"waveform {number} {label}" for label in range(CLASSES)], [{"frames": x} for x in tests[:, None]]
    for system in (plain, replace(plain, resample="frame", replicates=options.voters)):
        comparison = Comparison(VqScorer.for_ranking(system, FrontEnd.as_given(points.shape[1]), seed), None, frames)
        answers.append(elect(comparison.scores(speech, names, np.ones((CLASSES, len(tests)), bool))))
    return np.array(answers, np.int8)


def section(options: WaveformOptions, seed: int, predictions: Ints) -> Section:
    """From the predictions [sets, 4, test points]."""
    tests, truth = test_sample(options, seed)
    bayes = breiman.log_densities(tests).argmax(axis=1)
    set_copies = resample_people(options.sets, RESAMPLES, seed) / options.sets
    point_copies = resample_people(len(tests), RESAMPLES, seed + 1).astype(np.float32) / len(tests)

    def estimate(terms: Floats) -> Estimate:
        resampled = ((point_copies @ terms.T) * set_copies).sum(axis=1)
        return Estimate(100 * float(terms.mean(dtype=np.float64)), 100 * resampled, options.sets, 0, (-100, 100))

    ours = {
        name: {part: estimate(terms) for part, terms in decompose(predictions[:, index], bayes, truth).items()}
        for index, name in enumerate(PUBLISHED)
    }
    bayes_error = estimate(np.tile(bayes != truth, (options.sets, 1)).astype(np.float32))
    rows: list[list[Cell]] = [
        [name, *map(cell, parts.values()), cell(bayes_error), ", ".join(f"{v:g}" for v in PUBLISHED[name].values())]
        for name, parts in ours.items()
    ]
    header = ["Classifier", "Bias %", "Variance %", "Error %", "Bayes error %", "Paper's bias, variance, error"]
    result = Section("VQ paper: bias and variance on simulated waveforms")
    result.add_table("waveform", "Table 1: error = Bayes error + bias + variance", header, rows)
    result.paragraphs = [
        f"Simulated data, not speech: {options.sets} training sets of {options.set_size} and {options.test_points} "
        f"test points, seed {seed}. VQ has {options.codewords} codewords a class, CART is scikit-learn's unpruned "
        f"tree, and bagging has {options.voters} voters. Intervals resample the sets and the test points.",
        "The paper's two VQ rows do not add up to error = Bayes error + bias + variance, and its 13.2% for bagged VQ "
        "is the Bayes error itself. It gives neither its codebook size nor its voters.",
    ]
    for claim, part, first, second, expected in CLAIMS:
        change, paper = ours[first][part] - ours[second][part], (PUBLISHED[second][part], PUBLISHED[first][part])
        yardstick = Yardstick(f"Waveform {part}", lower_is_better=True)
        result.claims.append(yardstick.judge("VQ Table 1", claim, f"{first} minus {second}", change, expected, paper))
    return result
