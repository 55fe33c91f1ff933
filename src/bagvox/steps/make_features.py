"""The features of all three sets, for several front ends at once."""

from pathlib import Path

from bagvox.corpus.protocol import SETS
from bagvox.jobs.context import Context
from bagvox.steps.make_mfcc import make


def run(context: Context, data: Path, frontends: tuple[str, ...]) -> None:
    jobs = {data / part: {frontend: data / frontend / part for frontend in frontends} for part in SETS}
    make(context, jobs, int((data / "sample_rate").read_text()))
