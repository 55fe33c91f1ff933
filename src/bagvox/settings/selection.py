"""Which systems a run takes: those named, or as many as the corpus allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bagvox.errors import BagvoxError
from bagvox.files import read_json
from bagvox.settings.conf import Settings
from bagvox.systems import System

SUMMARY = "corpus.json"
NEEDS_AUDIO = "its front ends or its augmentation need audio. Give wav.scp files in place of features"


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
    everything = settings.systems()
    if list(names) != ["auto"]:
        chosen = settings.systems(names)
        if not corpus["audio"] and (unfit := [each.name for each in chosen if _needs_audio(settings, each)]):
            if len(unfit) == len(chosen):
                raise BagvoxError(f"{unfit[0]}: {NEEDS_AUDIO}")
            return [each for each in chosen if each.name not in unfit], [f"Left out {', '.join(unfit)}: {NEEDS_AUDIO}."]
        rest = len(everything) - len(chosen)
        return chosen, [f"{rest} systems were not named in --systems. To run them, use --systems auto."] * bool(rest)

    limits, enroll = settings.section("experiments", "experiment", Limits), corpus["sets"]["enroll"]
    sizes = [
        (enroll["speakers"], limits.max_models, "models"),
        (corpus["trials"], limits.max_trials, "trials"),
        (round(enroll["seconds"] / 3600, 1), limits.max_enroll_hours, "hours of enrolment"),
    ]
    excess = [f"{size} {unit} (the limit is {limit:g})" for size, limit, unit in sizes if size > limit]
    reasons: dict[str, list[str]] = {}
    for system in everything:
        if _needs_audio(settings, system) and not corpus["audio"]:
            reason = NEEDS_AUDIO
        elif system.experiment and not corpus["labelled"]:
            reason = "the trials have no labels to judge them by. Give a key"
        elif system.experiment and excess:
            reason = f"this corpus has {' and '.join(excess)}. To run them anyway, use --systems all"
        elif system.experiment and system.resample == "utterance" and enroll["utterances"] == enroll["speakers"]:
            reason = "each model has one utterance, so there is nothing to resample. Cut them with a segments file"
        else:
            reason = ""
        reasons.setdefault(reason, []).append(system.name)
    kept = reasons.pop("", [])
    notes = [
        f"Left out {', '.join(left) if len(left) < 4 else f'{len(left)} experimental systems'}: {reason}."
        for reason, left in reasons.items()
    ]
    return [system for system in everything if system.name in kept], notes


def _needs_audio(settings: Settings, system: System) -> bool:
    return system.needs_audio or bool(settings.needed([system], "background"))
