"""Several UBMs of a prepared corpus at once."""

from pathlib import Path

from bagvox.recipe.context import Context
from bagvox.settings.selection import systems_for
from bagvox.steps.train_ubm import train


def run(context: Context, data: Path, exp: Path, ubms: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    settings = context.settings
    names = settings.needed(systems_for(settings, systems, data), "ubm") if systems else ubms
    options = {ubm: settings.ubm(ubm) for ubm in names}
    train(context, {ubm: (data / each.frontend / each.background, exp / ubm) for ubm, each in options.items()}, seed)
