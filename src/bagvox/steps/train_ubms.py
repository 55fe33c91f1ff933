"""Several UBMs of a prepared corpus at once."""

from pathlib import Path

from bagvox.jobs.context import Context
from bagvox.steps.train_ubm import train


def run(context: Context, data: Path, exp: Path, ubms: tuple[str, ...], seed: int) -> None:
    train(context, {ubm: (data / context.settings.ubm(ubm).frontend / "background", exp / ubm) for ubm in ubms}, seed)
