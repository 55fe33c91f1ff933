"""The features of all three sets, and of the augmented backgrounds, for several front ends at once."""

from collections.abc import Sequence
from pathlib import Path

from bagvox.corpus.protocol import SETS
from bagvox.files import read_json
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.extracting import RateLimit, extract
from bagvox.settings.conf import Settings
from bagvox.settings.selection import SUMMARY, select_systems
from bagvox.steps import augment_data
from bagvox.systems import System
from bagvox.systems.interface import BACKGROUND, SUPPLIED

LEAST_AUGMENTED_RATE = 16000  # unless the corpus itself has less


def run(context: Context, data: Path, frontends: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    """Make what the `systems` need, or else the named `frontends`."""
    settings = context.settings
    rate = int((data / "sample_rate").read_text())
    chosen = _choose_systems(context, data, systems) if systems else []
    sets = _frontends_by_set(settings, chosen) if chosen else {name: list(frontends) for name in SETS}

    augmentations = settings.needed(chosen, "background")
    for name in augmentations:
        needed_rate = max(settings.frontend(frontend).sample_rate() for frontend in sets[name])
        augmented_rate = min(rate, max(needed_rate, LEAST_AUGMENTED_RATE))
        augment_data.run(context, data / BACKGROUND, data / name, name, augmented_rate, seed)

    wanted = {}
    for set_name, names in sets.items():
        if names:
            wanted[data / set_name] = {frontend: data / frontend / set_name for frontend in names}
    limit = RateLimit(rate, upsample=True)  # stage 0 has named the few files that are below its rate
    extract(context, wanted, limit, augmented=[data / name for name in augmentations])


def _choose_systems(context: Context, data: Path, names: tuple[str, ...]) -> list[System]:
    selection = select_systems(context.settings, names, read_json(data / SUMMARY))
    if names == ("auto",):
        for note in selection.left_out:
            say(f"  {note}")
    if not context.check:
        for note in context.settings.network_notes(selection.systems):
            say(f"  {note}")
    return selection.systems


def _frontends_by_set(settings: Settings, systems: Sequence[System]) -> dict[str, list[str]]:
    """A background gets only the front ends that train on it."""
    sets = dict.fromkeys(SETS, settings.needed(systems, "frontend"))
    parts = [part for system in systems for part in settings.parts(system) if part.frontend != SUPPLIED]
    for name in (BACKGROUND, *settings.needed(systems, "background")):
        sets[name] = list(dict.fromkeys(part.frontend for part in parts if part.background == name))
    return sets
