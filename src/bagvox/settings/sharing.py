"""Which systems can share their models, or their members' scores."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from bagvox.systems import System


def folders(systems: Iterable[System]) -> dict[str, System]:
    """For each system, the one that is enrolled on its behalf."""
    groups = _groups(systems, lambda each: each.trained_with())
    return {each.name: group[0].shared_by(group) for group in groups for each in group}


def ensembles(systems: Iterable[System]) -> dict[str, System]:
    """For each system, the one that is scored on its behalf.

    Systems that differ only in how many replicates' scores they combine, and how, share one ensemble. It
    is named after the first of them, and has as many replicates as the largest.
    """
    groups = _groups(systems, lambda each: (each.trained_with(), each.scored_with(), each.norm, each.norm_top))
    largest = (replace(group[0], replicates=max(each.replicates for each in group)) for group in groups)
    return {each.name: ensemble for group, ensemble in zip(groups, largest, strict=True) for each in group}


def _groups(systems: Iterable[System], key: Callable[[System], object]) -> list[list[System]]:
    groups: dict[str, list[System]] = {}
    for system in systems:
        groups.setdefault(repr(key(system)), []).append(system)
    return list(groups.values())
