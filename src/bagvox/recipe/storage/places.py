"""Where a step finds each system's features and models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.storage.vectordir import VectorDir
from bagvox.settings.conf import Settings
from bagvox.settings.selection import systems_for
from bagvox.settings.sharing import folders
from bagvox.systems import Part, System
from bagvox.systems.interface import SUPPLIED


@dataclass(frozen=True)
class Places:
    """As run.sh lays out `data` and `exp`, but for the directories that are `given` one by one."""

    data: Path | None
    exp: Path | None
    given: Mapping[str, Path | None] = field(default_factory=dict)  # background, enroll, test, ubm, models
    opened: dict[Path, FeatureDir] = field(default_factory=dict)

    def systems(self, settings: Settings, names: Sequence[str], kind: str = "") -> list[System]:
        """Those named. A script that is given directories one by one takes one `kind` only."""
        systems = systems_for(settings, names, self.data)
        if others := [system.name for system in systems if kind and system.kind != kind]:
            raise BagvoxError(f"these are not of the kind {kind}: {', '.join(others)}")
        return systems

    def features(self, part: Part, name: str) -> FeatureDir:
        """Of the set "background", "enroll" or "test"."""
        folder = part.background if name == "background" else name
        supplied = part.frontend == SUPPLIED
        path = self._place(name, self.data, folder if supplied else f"{part.frontend}/{folder}")
        if path not in self.opened:
            self.opened[path] = VectorDir(path) if supplied else FeatureDir(path)
        return self.opened[path]

    def ubm(self, part: Part) -> Path:
        return self._place("ubm", self.exp, part.ubm)

    def models(self, systems: Sequence[System]) -> dict[str, Path]:
        """The folder of each system's models, which depends on the others that it is run with."""
        return {name: self._place("models", self.exp, owner.folder) for name, owner in folders(systems).items()}

    def cohort(self, system: System, models: Path) -> Path:
        if not (self.data and self.exp):
            raise BagvoxError(f"{system.name} normalises its scores, which takes steps/enroll.sh and steps/score.sh")
        return self.exp / "cohort" / models.name

    def _place(self, name: str, root: Path | None, below: str) -> Path:
        path = self.given.get(name) or (root and root / below)
        assert path, f"no {name} was given"
        return path
