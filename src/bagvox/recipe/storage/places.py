"""Where a step finds each system's features and models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.kaldi.datadir import NETWORK_CONF
from bagvox.recipe.sharing import folders
from bagvox.recipe.storage.embedding_dir import EmbeddingDir
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.recipe.storage.vector_dir import VectorDir
from bagvox.settings.conf import Settings
from bagvox.settings.selection import systems_for
from bagvox.systems import Part, System
from bagvox.systems.interface import SUPPLIED


@dataclass(frozen=True)
class Places:
    """As run.sh lays out `data` and `exp`, but for the directories that are `given` one by one."""

    data: Path | None
    exp: Path | None
    given: Mapping[str, Path | None] = field(default_factory=dict)  # background, enroll, test, ubm, models
    opened: dict[Path, SpeechDir] = field(default_factory=dict)

    def systems(self, settings: Settings, names: Sequence[str], kind: str = "") -> list[System]:
        """The named systems. A script that is given directories one by one takes one `kind` only."""
        systems = systems_for(settings, names, self.data)
        others = [system.name for system in systems if kind and system.kind != kind]
        if others:
            raise BagvoxError(f"these are not of the kind {kind}: {', '.join(others)}")
        return systems

    def features(self, part: Part, set_name: str) -> SpeechDir:
        """The part's features or embeddings of the set "background", "enroll" or "test"."""
        folder = part.background if set_name == "background" else set_name
        is_supplied = part.frontend == SUPPLIED
        path = self._place(set_name, self.data, folder if is_supplied else f"{part.frontend}/{folder}")
        if path not in self.opened:
            if is_supplied:
                self.opened[path] = VectorDir(path)
            elif (path / NETWORK_CONF).exists():
                self.opened[path] = EmbeddingDir(path)
            else:
                self.opened[path] = FeatureDir(path)
        return self.opened[path]

    def ubm(self, part: Part) -> Path:
        return self._place("ubm", self.exp, part.ubm)

    def models(self, systems: Sequence[System]) -> dict[str, Path]:
        """The folder of each system's models, which depends on the others that it is run with."""
        return {name: self._place("models", self.exp, folder) for name, folder in folders(systems).items()}

    def cohort(self, system: System, models: Path) -> Path:
        """The folder of the background speakers who are enrolled as a cohort for these models."""
        if not (self.data and self.exp):
            raise BagvoxError(f"{system.name} normalises its scores, which takes steps/enroll.sh and steps/score.sh")
        return self.exp / "cohort" / models.name

    def _place(self, name: str, root: Path | None, below: str) -> Path:
        given = self.given.get(name)
        if given:
            return given
        assert root, f"no {name} was given"
        return root / below
