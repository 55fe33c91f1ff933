"""Train one universal background model (UBM) on a directory of features."""

from pathlib import Path

from bagvox.recipe.context import Context
from bagvox.recipe.ubm_training import UbmRequest, train_ubms


def run(context: Context, background: Path, out: Path, ubm: str, seed: int) -> None:
    """Train the UBM that the settings call `ubm` on the features in `background`, and write it to `out`."""
    train_ubms(context, [UbmRequest(ubm, background, out)], seed)
