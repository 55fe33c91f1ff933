"""The calibration part of results.json, for the recipe and for `bagvox calibrate`."""

from collections.abc import Mapping
from typing import Any

from bagvox.arrays import Floats
from bagvox.evaluation.decisions import CrossValidation, Labelled
from bagvox.evaluation.people import People
from bagvox.io.trials import Trials
from bagvox.metrics.cost import EvaluationOptions


def label(trials: Trials, people: People, scores: Floats) -> Labelled:
    """`scores` is [trials] or [trials, systems]."""
    assert trials.targets is not None
    sides = people.of_model[trials.model_index], people.of_test[trials.test_index]
    return Labelled(scores.reshape(len(trials), -1), trials.targets, *sides)


def calibrate(
    trials: Trials, people: People, systems: Mapping[str, Floats], rate: float, options: EvaluationOptions, seed: int
) -> tuple[dict[str, dict[str, Any]], dict[str, Floats]]:
    """Each system's figures and threshold, and its held-out ratios where there are people enough.

    A system with several columns of scores is a fusion, whose threshold is on its ratios.
    """
    validation, ratios = CrossValidation(people.count, options, seed), {}
    figures: dict[str, dict[str, Any]] = {}
    for name, scores in systems.items():
        if not (labelled := label(trials, people, scores)).has_both_kinds:
            continue
        figures[name] = {}
        if (held_out := validation.held_out_ratios(labelled)) is not None:
            figures[name], ratios[name] = validation.figures(labelled, held_out), held_out
        if scores.ndim > 1:
            labelled = label(trials, people, labelled.calibration()(scores))
        figures[name] |= validation.decision(labelled, rate)
    return figures, ratios
