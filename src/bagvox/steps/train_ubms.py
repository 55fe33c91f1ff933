"""Train several universal background models (UBMs) of a prepared corpus at once."""

from pathlib import Path

from bagvox.recipe.context import Context
from bagvox.recipe.ubm_training import UbmRequest, train_ubms
from bagvox.settings.selection import systems_for


def run(context: Context, data: Path, exp: Path, ubms: tuple[str, ...], systems: tuple[str, ...], seed: int) -> None:
    """Train the UBMs that `systems` need, or else those named in `ubms`. Each goes to `<exp>/<its name>`."""
    settings = context.settings
    names = list(ubms)
    if systems:
        names = list(settings.needed(systems_for(settings, systems, data), "ubm"))
    requests = []
    for name in dict.fromkeys(names):  # a UBM that is named twice is trained once
        options = settings.ubm(name)
        requests.append(UbmRequest(name, data / options.frontend / options.background, exp / name))
    train_ubms(context, requests, seed)
