"""Each system's models of the enrolled speakers, with all that it learns from the background."""

from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.recipe.context import Context
from bagvox.recipe.enrolling import enrol
from bagvox.recipe.kinds import ENROLLING_STAGES
from bagvox.recipe.storage.places import Places


def run(
    context: Context,
    systems: tuple[str, ...],
    seed: int,
    of_stage: int = 0,
    kind: str = "",
    apply_cmn: str = "",
    data: Path | None = None,
    exp: Path | None = None,
    **given: Path,
) -> None:
    if of_stage not in (0, *ENROLLING_STAGES):
        raise BagvoxError(f"--of-stage must be 2, 3 or 5, or 0 for all; not {of_stage}")
    if apply_cmn:
        for ubm in context.settings.names("ubm"):
            context.settings.override(ubm, "apply_cmn", apply_cmn)
    places = Places(data, exp, given)
    enrol(context, places, places.systems(context.settings, systems, kind), seed, of_stage or None)
