"""Which systems a run takes: those named, or as many as the corpus allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.settings.conf import Settings
from bagvox.systems import System
from bagvox.systems.interface import SUPPLIED

SUMMARY = "corpus.json"
NEEDS_AUDIO = "its front ends or its augmentation need audio. Give wav.scp files in place of features"
NEEDS_VECTORS = "it needs an xvector.scp or an ivector.scp in each set of the corpus"


@dataclass(frozen=True)
class Limits:
    """The largest corpus on which the experiments run by default."""

    max_models: int
    max_trials: int
    max_enroll_hours: float


def systems_for(settings: Settings, names: Sequence[str], data: Path | None) -> list[System]:
    """Those that suit the corpus in `data`, if stage 0 prepared it."""
    if data and (data / SUMMARY).exists():
        return select_systems(settings, names, read_json(data / SUMMARY))[0]
    return settings.systems(names)


def select_systems(
    settings: Settings, names: Sequence[str], corpus: Mapping[str, Any]
) -> tuple[list[System], list[str]]:
    """The systems, and a sentence for each group that is left out. `corpus` is the contents of corpus.json."""
    # Systems for supplied vectors go unmentioned on a corpus without them, as those for a network do without one.
    everything = [each for each in settings.systems() if corpus["vectors"] or not _takes_supplied(settings, each)]
    if list(names) != ["auto"]:
        named = [name.replace("-", "_") for name in names]
        asked = [each for each in settings.systems(names) if each in everything or each.name in named]
        reasons = {each.name: _unfit(settings, each, corpus) for each in asked}
        if all(reasons.values()):
            raise BagvoxError(f"{asked[0].name}: {reasons[asked[0].name]}")
        rest = sum(each not in asked for each in everything)
        unnamed = [f"{rest} systems were not named in --systems. To run them, use --systems auto."] if rest else []
        return [each for each in asked if not reasons[each.name]], _left_out(reasons) or unnamed

    limits, enroll = settings.section("experiments", "experiment", Limits), corpus["sets"]["enroll"]
    sizes = [
        (enroll["speakers"], limits.max_models, "models"),
        (corpus["trials"], limits.max_trials, "trials"),
        (round(enroll["seconds"] / 3600, 1), limits.max_enroll_hours, "hours of enrolment"),
    ]
    excess = [f"{size} {unit} (the limit is {limit:g})" for size, limit, unit in sizes if size > limit]
    reasons, varied = {}, [sweep.system for sweep in settings.sweeps]
    for system in everything:
        reason = _unfit(settings, system, corpus)
        if not reason and system.experiment and system.name not in varied:
            if not corpus["labelled"]:
                reason = "the trials have no labels to judge them by. Give a key"
            elif excess:
                reason = f"this corpus has {' and '.join(excess)}. To run them anyway, use --systems all"
            elif system.resample == "utterance" and enroll["utterances"] == enroll["speakers"]:
                reason = "each model has one utterance, so there is nothing to resample. Cut them with a segments file"
        reasons[system.name] = reason
    return [system for system in everything if not reasons[system.name]], _left_out(reasons)


def _left_out(reasons: Mapping[str, str]) -> list[str]:
    groups = {
        reason: [name for name in reasons if reasons[name] == reason] for reason in filter(None, reasons.values())
    }
    return [
        f"Left out {', '.join(left) if len(left) < 4 else f'{len(left)} systems'}: {reason}."
        for reason, left in groups.items()
    ]


def _takes_supplied(settings: Settings, system: System) -> bool:
    return any(part.frontend == SUPPLIED for part in settings.parts(system))


def _unfit(settings: Settings, system: System, corpus: Mapping[str, Any]) -> str:
    """Why the system cannot run on the corpus. It is empty if it can."""
    if _takes_supplied(settings, system):
        return system.unsuited(corpus["sets"]) if corpus["vectors"] else NEEDS_VECTORS
    if not corpus["audio"] and not corpus["features"]:
        return "the corpus has vectors only. Give wav.scp files too"
    if not corpus["audio"] and (system.needs_audio or system.takes_vectors or settings.needed([system], "background")):
        return NEEDS_AUDIO
    return system.unsuited(corpus["sets"])
