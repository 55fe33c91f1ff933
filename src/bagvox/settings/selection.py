"""Which systems a run takes: those named, or as many as the corpus allows.

`corpus` stands throughout for the contents of corpus.json, which stage 0 writes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.settings.conf import Settings
from bagvox.systems import System
from bagvox.systems.interface import BACKGROUND, SUPPLIED

SUMMARY = "corpus.json"
NEEDS_AUDIO = "its front ends or its augmentation need audio. Give wav.scp files in place of features"
NEEDS_VECTORS = "it needs an xvector.scp or an ivector.scp in each set of the corpus"


@dataclass(frozen=True)
class Limits:
    """The largest corpus on which the experiments run by default."""

    max_models: int
    max_trials: int
    max_enroll_hours: float


class Selection(NamedTuple):
    systems: list[System]
    left_out: list[str]  # a sentence for each group of systems that is left out


def systems_for(settings: Settings, names: Sequence[str], data: Path | None) -> list[System]:
    """The named systems that suit the corpus in `data`, if stage 0 prepared it."""
    if data and (data / SUMMARY).exists():
        return select_systems(settings, names, read_json(data / SUMMARY)).systems
    return settings.systems(names)


def select_systems(settings: Settings, names: Sequence[str], corpus: Mapping[str, Any]) -> Selection:
    # Systems for supplied vectors go unmentioned on a corpus without them, as those for a network do without one.
    candidates = [system for system in settings.systems() if corpus["vectors"] or not _takes_supplied(settings, system)]
    if list(names) == ["auto"]:
        return _select_automatically(settings, candidates, corpus)
    return _select_named(settings, names, candidates, corpus)


def _select_named(
    settings: Settings, names: Sequence[str], candidates: list[System], corpus: Mapping[str, Any]
) -> Selection:
    spelt_out = [name.replace("-", "_") for name in names]
    asked = [system for system in settings.systems(names) if system in candidates or system.name in spelt_out]
    reasons = {system.name: _why_unfit(settings, system, corpus) for system in asked}
    if all(reasons.values()):
        raise BagvoxError(f"{asked[0].name}: {reasons[asked[0].name]}")
    notes = _left_out(reasons)
    unnamed = sum(system not in asked for system in candidates)
    if unnamed and not notes:
        notes = [f"{unnamed} systems were not named in --systems. To run them, use --systems auto."]
    return Selection([system for system in asked if not reasons[system.name]], notes)


def _select_automatically(settings: Settings, candidates: list[System], corpus: Mapping[str, Any]) -> Selection:
    limits = settings.section("experiments", "experiment", Limits)
    swept = [sweep.system for sweep in settings.sweeps]
    reasons = {}
    for system in candidates:
        reason = _why_unfit(settings, system, corpus)
        if not reason and system.experiment and system.name not in swept:
            reason = _why_no_experiment(system, corpus, limits)
        reasons[system.name] = reason
    return Selection([system for system in candidates if not reasons[system.name]], _left_out(reasons))


def _why_unfit(settings: Settings, system: System, corpus: Mapping[str, Any]) -> str:
    """Why the system cannot run on the corpus. It is empty if it can."""
    if _takes_supplied(settings, system):
        if not corpus["vectors"]:
            return NEEDS_VECTORS
    elif not corpus["audio"]:
        if not corpus["features"]:
            return "the corpus has vectors only. Give wav.scp files too"
        if _needs_audio(settings, system):
            return NEEDS_AUDIO
    background = corpus["sets"][BACKGROUND]
    return system.unsuited(background["speakers"], background["utterances"])


def _why_no_experiment(system: System, corpus: Mapping[str, Any], limits: Limits) -> str:
    """Why an experiment that could run is not worth running unasked. It is empty if it is."""
    if not corpus["labelled"]:
        return "the trials have no labels to judge them by. Give a key"
    enroll = corpus["sets"]["enroll"]
    sizes = [
        (enroll["speakers"], limits.max_models, "models"),
        (corpus["trials"], limits.max_trials, "trials"),
        (round(enroll["seconds"] / 3600, 1), limits.max_enroll_hours, "hours of enrolment"),
    ]
    excess = [f"{size} {unit} (the limit is {limit:g})" for size, limit, unit in sizes if size > limit]
    if excess:
        return f"this corpus has {' and '.join(excess)}. To run them anyway, use --systems all"
    if system.resample == "utterance" and enroll["utterances"] == enroll["speakers"]:
        return "each model has one utterance, so there is nothing to resample. Cut them with a segments file"
    return ""


def _takes_supplied(settings: Settings, system: System) -> bool:
    return any(part.frontend == SUPPLIED for part in settings.parts(system))


def _needs_audio(settings: Settings, system: System) -> bool:
    augments = bool(settings.needed([system], "background"))
    frontends = settings.frontends([system])
    return system.traits.needs_audio or augments or any(frontend.needs_audio for frontend in frontends)


def _left_out(reasons: Mapping[str, str]) -> list[str]:
    """A sentence for each reason, given each system's."""
    groups = defaultdict(list)
    for name, reason in reasons.items():
        if reason:
            groups[reason].append(name)
    sentences = []
    for reason, names in groups.items():
        which = ", ".join(names) if len(names) < 4 else f"{len(names)} systems"
        sentences.append(f"Left out {which}: {reason}.")
    return sentences
