"""What every step is given."""

from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import StaleError
from bagvox.program import say, shown
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.work import Work
from bagvox.settings.conf import Settings


@dataclass(frozen=True)
class Context:
    """The settings and jobs of one call of a step, and whether it is to redo or only to check its work."""

    recipe: Path  # the directory that holds conf, local, steps and utils
    settings: Settings
    jobs: Jobs
    force: bool = False  # redo work even if it is up to date
    check: bool = False  # do no work, and fail if any is outdated

    def start(self, work: Work, activity: str) -> bool:
        """Begin the work unless it is current, and return whether the step has to do it.

        `activity` tells the user what is about to be done. When only checking, outdated work is an error.
        """
        reason = work.outdated()
        if self.check:
            if reason:
                raise StaleError(f"{work.step} in {shown(work.directory)} is not up to date: {reason}")
            return False
        if not reason and not self.force:
            say(f"  {shown(work.directory)}: up to date")
            return False
        say(f"  {shown(work.directory)}: {activity}")
        work.begin(afresh=self.force)
        return True
