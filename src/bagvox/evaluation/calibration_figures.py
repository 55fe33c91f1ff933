"""The calibration part of results.json, for the recipe and for `bagvox calibrate`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bagvox.arrays import Floats
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.cross_validation import CrossValidation, Labelled
from bagvox.evaluation.detection import Ranking, eer_if_reversed, negated
from bagvox.evaluation.metrics import Entry
from bagvox.evaluation.people import People
from bagvox.trials.trial_list import Trials


class Calibrated(NamedTuple):
    """The outcome of calibrating some systems, by their names."""

    entries: dict[str, Entry]  # the figures and the threshold of each
    ratios: dict[str, Floats]  # held-out log-likelihood ratios [trials], where there are people enough


def label(trials: Trials, people: People, scores: Floats) -> Labelled:
    """Join scores, [trials] or [trials, systems], with the labels and the people of their trials."""
    assert trials.targets is not None
    return Labelled(scores.reshape(len(trials), -1), trials.targets, *people.of_trials(trials))


def calibrate(
    trials: Trials,
    people: People,
    systems: Mapping[str, Floats],
    rates: Sequence[float],
    options: EvaluationOptions,
    seed: int,
) -> Calibrated:
    """Cross-validate each system's calibration, and find its threshold for each false-accept rate, in percent.

    A system with several columns of scores is a fusion, whose threshold is on its ratios. Scores that run the wrong
    way are negated. The threshold for the first rate stands in the system's entry itself; if there are several
    rates, all are also listed under "thresholds".
    """
    validation = CrossValidation(people.count, options, seed)
    calibrated = Calibrated({}, {})
    for name, scores in systems.items():
        labelled = label(trials, people, scores)
        if not labelled.has_both_kinds:
            continue
        entry: Entry = {}
        is_fusion = scores.ndim > 1
        if not is_fusion:
            eer = Ranking(scores, labelled.targets).figures(options.costs[0]).eer
            if eer_if_reversed(scores, labelled.targets, eer) is not None:
                entry["negated"] = True
                labelled = label(trials, people, negated(scores))

        ratios = validation.held_out_ratios(labelled)
        if ratios is not None:
            entry |= validation.figures(labelled, ratios)
            calibrated.ratios[name] = ratios

        if is_fusion:
            fusion = labelled.calibration()
            labelled = label(trials, people, fusion(scores))
        decisions = [validation.decision(labelled, rate) for rate in rates]
        entry |= decisions[0]
        if len(decisions) > 1:
            entry["thresholds"] = decisions
        calibrated.entries[name] = entry
    return calibrated
