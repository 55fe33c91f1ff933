"""Which systems can share their models, or their members' scores. A kind's `Traits` say what its settings affect."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from bagvox.recipe.kinds import folder_of, stage_of
from bagvox.systems import System
from bagvox.systems.interface import PRESENTATION

AFTER_ENROLMENT = ("replicates", "combine", "norm", "norm_top")  # for every kind; more replicates only add to a model


def enrolment_settings(system: System) -> dict[str, Any]:
    """The settings that decide the system's models, but for their number."""
    traits = system.traits
    others = (*PRESENTATION, *AFTER_ENROLMENT, *traits.test_settings, *traits.score_settings)
    return {name: value for name, value in vars(system).items() if name not in others}


def representation_settings(system: System) -> dict[str, Any]:
    """The further settings that decide how a test is represented."""
    return {name: getattr(system, name) for name in system.traits.test_settings}


def scoring_settings(system: System) -> dict[str, Any]:
    """The further settings that decide a member's raw score."""
    names = [*system.traits.test_settings, *system.traits.score_settings]
    if system.members != system.replicates:  # it merges its replicates before it scores
        names += ["combine", "replicates"]
    return {name: getattr(system, name) for name in names}


def replicates_needed(systems: Iterable[System]) -> dict[str, int]:
    """The most replicates that any of these systems has, for each way of sampling."""
    most: dict[str, int] = {}
    for system in systems:
        most[system.sampling] = max(system.replicates, most.get(system.sampling, 0))
    return dict(sorted(most.items()))


def largest(systems: Sequence[System]) -> System:
    """The one with the most replicates. It does the work for all."""
    return max(systems, key=lambda system: system.replicates)


def folders(systems: Iterable[System]) -> dict[str, str]:
    """The folder of each system's models. Systems with the same models use that of the first."""
    return {system.name: folder_of(group[0]) for group in _groups(systems, _models_key) for system in group}


def ensembles(systems: Iterable[System]) -> dict[str, System]:
    """For each system, the one that is scored on its behalf.

    Systems that differ only in how many replicates' scores they combine, and how, share one ensemble. It
    is named after the first of them, and has as many replicates as the largest.
    """
    scored = {}
    for group in _groups(systems, _scores_key):
        ensemble = replace(largest(group), name=group[0].name)
        for system in group:
            scored[system.name] = ensemble
    return scored


def _models_key(system: System) -> object:
    return enrolment_settings(system), stage_of(system)


def _scores_key(system: System) -> object:
    return _models_key(system), scoring_settings(system), system.norm, system.norm_top


def _groups(systems: Iterable[System], key: Callable[[System], object]) -> list[list[System]]:
    groups = defaultdict(list)
    for system in systems:
        groups[repr(key(system))].append(system)
    return list(groups.values())
