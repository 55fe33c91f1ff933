"""The features of all three sets, and of the augmented backgrounds, for several front ends at once."""

from pathlib import Path

from bagvox.corpus.protocol import SETS
from bagvox.files import read_json
from bagvox.jobs.context import Context
from bagvox.settings.systems import BACKGROUND
from bagvox.steps import augment_data
from bagvox.steps.make_mfcc import make


def run(context: Context, data: Path, frontends: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    rate, sets = int((data / "sample_rate").read_text()), {part: list(frontends) for part in SETS}
    chosen = context.settings.systems(["all"] if systems == ("auto",) else systems)
    for name, readers in context.settings.augmentations_of(chosen).items():
        if (wanted := [each for each in readers if each in frontends]) and read_json(data / "corpus.json")["audio"]:
            needed = max(context.settings.extraction(each).mfcc.rate for each in wanted)
            augment_data.run(context, data / BACKGROUND, data / name, name, min(rate, max(needed, 16000)), seed)
            sets[name] = wanted
    jobs = {data / part: {frontend: data / frontend / part for frontend in names} for part, names in sets.items()}
    make(context, jobs, rate, upsample=True)  # stage 0 has named the few files that are below its rate
