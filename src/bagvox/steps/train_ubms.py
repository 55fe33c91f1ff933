"""Several UBMs of a prepared corpus at once."""

from pathlib import Path

from bagvox.jobs.context import Context
from bagvox.steps.train_ubm import train


def run(context: Context, data: Path, exp: Path, ubms: tuple[str, ...], seed: int) -> None:
    options = {ubm: context.settings.ubm(ubm) for ubm in ubms}
    train(context, {ubm: (data / each.frontend / each.background, exp / ubm) for ubm, each in options.items()}, seed)
