"""The calibration part of results.json, for the recipe and for `bagvox calibrate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bagvox.arrays import Floats
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.cross_validation import CrossValidation, Labelled
from bagvox.evaluation.detection import Ranking, eer_if_reversed, negated
from bagvox.evaluation.people import People
from bagvox.trials.trial_list import Trials


def label(trials: Trials, people: People, scores: Floats) -> Labelled:
    """`scores` is [trials] or [trials, systems]."""
    assert trials.targets is not None
    sides = people.of_model[trials.model_index], people.of_test[trials.test_index]
    return Labelled(scores.reshape(len(trials), -1), trials.targets, *sides)


def calibrate(
    trials: Trials,
    people: People,
    systems: Mapping[str, Floats],
    rates: Sequence[float],
    options: EvaluationOptions,
    seed: int,
) -> tuple[dict[str, dict[str, Any]], dict[str, Floats]]:
    """Each system's figures and threshold, and its held-out ratios where there are people enough.

    A system with several columns of scores is a fusion, whose threshold is on its ratios. Scores that run the wrong
    way are negated. Of several false-accept rates, the first gives the system's own entries.
    """
    validation, ratios = CrossValidation(people.count, options, seed), {}
    figures: dict[str, dict[str, Any]] = {}
    for name, scores in systems.items():
        if not (labelled := label(trials, people, scores)).has_both_kinds:
            continue
        figures[name] = {}
        if scores.ndim == 1:
            eer = Ranking(scores, labelled.targets).figures(options.costs[0])[0]
            if eer_if_reversed(scores, labelled.targets, eer) is not None:
                figures[name], labelled = {"negated": True}, label(trials, people, negated(scores))
        if (held_out := validation.held_out_ratios(labelled)) is not None:
            figures[name] |= validation.figures(labelled, held_out)
            ratios[name] = held_out
        if scores.ndim > 1:
            labelled = label(trials, people, labelled.calibration()(scores))
        decisions = [validation.decision(labelled, rate) for rate in rates]
        figures[name] |= decisions[0]
        if len(decisions) > 1:
            figures[name]["thresholds"] = decisions
    return figures, ratios
