"""The scores of each member of each system, normalised if the system asks for that."""

from pathlib import Path

from bagvox.recipe.context import Context
from bagvox.recipe.scoring import score
from bagvox.recipe.storage.places import Places
from bagvox.trials.reading import read_trials


def run(
    context: Context,
    systems: tuple[str, ...],
    trials: Path,
    out: Path,
    kind: str = "",
    data: Path | None = None,
    exp: Path | None = None,
    **given: Path,
) -> None:
    places = Places(data, exp, given)
    score(context, places, places.systems(context.settings, systems, kind), read_trials(trials), out)
