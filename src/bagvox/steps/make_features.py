"""The features of all three sets, and of the augmented backgrounds, for several front ends at once."""

from collections.abc import Sequence
from pathlib import Path

from bagvox.corpus.protocol import SETS
from bagvox.files import read_json
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.settings.conf import Settings
from bagvox.settings.selection import SUMMARY, select_systems
from bagvox.steps import augment_data
from bagvox.steps.make_mfcc import make
from bagvox.systems import System
from bagvox.systems.interface import BACKGROUND, SUPPLIED


def run(context: Context, data: Path, frontends: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    settings, rate = context.settings, int((data / "sample_rate").read_text())
    chosen, left_out = select_systems(settings, systems, read_json(data / SUMMARY)) if systems else ([], [])
    if systems == ("auto",):
        for note in left_out:
            say(f"  {note}")
    if not context.check:
        for note in settings.network_notes(chosen):
            say(f"  {note}")
    sets = _frontends_by_set(settings, chosen) if chosen else {name: list(frontends) for name in SETS}
    for name in (augmentations := settings.needed(chosen, "background")):
        needed = max(settings.extraction(each).mfcc.rate for each in sets[name])
        augment_data.run(context, data / BACKGROUND, data / name, name, min(rate, max(needed, 16000)), seed)
    jobs = {
        data / part: {frontend: data / frontend / part for frontend in names} for part, names in sets.items() if names
    }
    # Stage 0 has named the few files that are below its rate. Augmented sets are large, and noisier than compression.
    make(context, jobs, rate, upsample=True, compressed=[data / name for name in augmentations])


def _frontends_by_set(settings: Settings, systems: Sequence[System]) -> dict[str, list[str]]:
    """A background gets only the front ends that train on it."""
    sets = dict.fromkeys(SETS, settings.needed(systems, "frontend"))
    for name in (BACKGROUND, *settings.needed(systems, "background")):
        parts = (part for system in systems for part in settings.parts(system) if part.background == name)
        sets[name] = list(dict.fromkeys(part.frontend for part in parts if part.frontend != SUPPLIED))
    return sets
