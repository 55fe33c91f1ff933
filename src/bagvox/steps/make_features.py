"""The features of all three sets, and of the augmented backgrounds, for several front ends at once."""

from pathlib import Path

from bagvox.corpus.protocol import SETS
from bagvox.files import read_json
from bagvox.jobs.context import Context
from bagvox.program import say
from bagvox.settings.selection import SUMMARY, select_systems
from bagvox.steps import augment_data
from bagvox.steps.make_mfcc import make
from bagvox.systems.interface import BACKGROUND, SUPPLIED


def run(context: Context, data: Path, frontends: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    settings, rate = context.settings, int((data / "sample_rate").read_text())
    chosen, left_out = select_systems(settings, systems, read_json(data / SUMMARY)) if systems else ([], [])
    for note in left_out if systems == ("auto",) else ():
        say(f"  {note}")
    sets = {part: settings.needed(chosen, "frontend") if chosen else list(frontends) for part in SETS}
    for name in [BACKGROUND, *settings.needed(chosen, "background")] if chosen else ():
        parts = (part for system in chosen for part in settings.parts(system) if part.background == name)
        sets[name] = list(dict.fromkeys(part.frontend for part in parts if part.frontend != SUPPLIED))
    for name in (augmentations := settings.needed(chosen, "background")):
        needed = max(settings.extraction(each).mfcc.rate for each in sets[name])
        augment_data.run(context, data / BACKGROUND, data / name, name, min(rate, max(needed, 16000)), seed)
    jobs = {
        data / part: {frontend: data / frontend / part for frontend in names} for part, names in sets.items() if names
    }
    # Stage 0 has named the few files that are below its rate. Augmented sets are large, and noisier than compression.
    make(context, jobs, rate, upsample=True, compressed=[data / name for name in augmentations])
