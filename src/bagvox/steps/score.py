"""The scores of each member of each system, normalised if the system asks for that."""

from pathlib import Path

from bagvox.io.lists import read_trials
from bagvox.jobs.context import Context
from bagvox.pipeline.places import Places
from bagvox.pipeline.scoring import score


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
