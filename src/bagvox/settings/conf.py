"""The recipe's settings as systems, front ends and UBMs: the shipped conf files, with the user's own on top."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from bagvox.errors import BagvoxError, suggestion
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.features.frontend import Extraction
from bagvox.features.processing import Processing
from bagvox.settings.frontends import EXTRACTION_OPTION, NAME_A_NETWORK, SOURCE, FrontEndSettings
from bagvox.settings.given import read_given
from bagvox.settings.options import Setting, build, dashed, read_options
from bagvox.settings.sections import Sections
from bagvox.settings.training import AugmentationOptions, ModelOptions, UbmOptions
from bagvox.systems import Part, System, find_kind
from bagvox.systems.interface import BACKGROUND, SUPPLIED

SHIPPED_FILES = ("recipe.conf", "systems.conf", "best.conf", "vectors.conf", "experiments.conf", "corpora.conf")


class Settings:
    def __init__(
        self, conf_dir: Path, config: Path | None = None, pretrained: str = "", given: str = "", sweeps: str = ""
    ) -> None:
        """The last three are the options --pretrained, --set and --sweep of run.sh."""
        self.config = config
        self.given = given
        self._sections = Sections()
        shipped = [conf_dir / name for name in SHIPPED_FILES]
        for file in shipped:
            self._sections.add(read_options(file))
        if config:
            self._sections.add(read_options(config))
        self._sections.add(read_given("set", given))
        self._use_network(pretrained, shipped)
        self._sections.find_kinds()
        self.sweeps = self._sections.add_sweeps(read_given("sweep", sweeps))
        # Every step imports all of the user's code, so that all steps take the same digest of it.
        for name in self.names("frontend"):
            self.frontend(name).feature_kind()

    @property
    def swept(self) -> list[str]:
        """The systems that the sweeps have added."""
        return [name for sweep in self.sweeps for name in sweep.systems.values()]

    def override(self, section: str, option: str, text: str) -> None:
        """Replace a setting by a script's option of the same name."""
        self._sections.override(section, option, text)

    def names(self, kind: str) -> list[str]:
        return self._sections.names(kind)

    def section[Options](self, name: str, kind: str, cls: type[Options], /, **given: object) -> Options:
        """Read a section into a dataclass. `given` holds the fields that are not settings."""
        return build(cls, self._sections.options(name, kind), name, **given)

    def frontend(self, name: str) -> FrontEndSettings:
        return FrontEndSettings(name, self._sections.options(name, "frontend"))

    def frontends(self, systems: Sequence[System]) -> list[FrontEndSettings]:
        """The front ends that these systems need."""
        return [self.frontend(name) for name in self.needed(systems, "frontend")]

    def extraction(self, frontend: str) -> Extraction:
        return self.frontend(frontend).extraction()

    def processing(self, frontend: str) -> Processing:
        return Processing() if frontend == SUPPLIED else self.frontend(frontend).processing()

    def network_notes(self, systems: Sequence[System]) -> list[str]:
        """What had to be assumed of these systems' networks."""
        return [note for frontend in self.frontends(systems) for note in frontend.notes()]

    def lacks_network(self, system: System) -> bool:
        return any(frontend.lacks_network for frontend in self.frontends([system]))

    def augmentation(self, name: str) -> AugmentationOptions:
        return self.section(name, "augmentation", AugmentationOptions)

    def ubm(self, name: str) -> UbmOptions:
        return self.section(name, "ubm", UbmOptions)

    def evaluation(self, corpus: Mapping[str, Any] | None = None) -> EvaluationOptions:
        """Costs that are not set are those of the `corpus`, which is the contents of corpus.json."""
        costs = corpus.get("cost", {}) if corpus else {}
        defaults = {name: Setting(str(value), Path("the corpus"), 0) for name, value in costs.items()}
        return build(EvaluationOptions, defaults | self._sections.options("evaluation", "evaluation"), "evaluation")

    def model(self) -> ModelOptions:
        return self.section("model", "model", ModelOptions)

    def systems(self, names: Sequence[str] = ("all",)) -> list[System]:
        """The named systems in the order of the conf files. "main" names those that are not experiments.

        Neither it nor "all" names a system that lacks its network. Those of a sweep are always among them.
        """
        known = {name: self._system(name) for name in self.names("system")}
        wanted = [name.replace("-", "_") for name in names]
        if wanted:
            wanted += self.swept
            wanted += [sweep.system for sweep in self.sweeps]
        for name in wanted or [""]:
            if name not in (*known, "all", "main"):
                raise BagvoxError(f"there is no system '{name}'; {suggestion(name, known)}")
            if name in known and self.lacks_network(known[name]):
                raise BagvoxError(f"{name} needs a network; {NAME_A_NETWORK}")
        chosen = []
        for name, system in known.items():
            is_named = name in wanted or "all" in wanted or ("main" in wanted and not system.experiment)
            if is_named and not self.lacks_network(system):
                chosen.append(system)
        return chosen

    def parts(self, system: System) -> list[Part]:
        """The system's parts, each with its front end and its background filled in."""
        parts = []
        for part in system.parts():
            if part.ubm:
                ubm = self.ubm(part.ubm)
                parts.append(Part(ubm.frontend, ubm.background, part.ubm))
            else:
                parts.append(part)
        return parts

    def needed(self, systems: Sequence[System], section: Literal["frontend", "background", "ubm"]) -> list[str]:
        """The names of the front ends, the augmentations or the UBMs of these systems."""
        names = [getattr(part, section) for system in systems for part in self.parts(system)]
        return [name for name in dict.fromkeys(names) if name not in ("", BACKGROUND, SUPPLIED)]

    def check(self) -> None:
        """Read every section now, so that a slip does not surface after the long work."""
        for name in self.names("frontend"):
            self.frontend(name).check()
        for name in self.names("augmentation"):
            self.augmentation(name)
        for name in self.names("ubm"):
            self.ubm(name)
        self.systems()
        self.model()
        self.evaluation()

    def lines(self, systems: Sequence[System], corpus: str) -> list[str]:
        """All that these systems and this corpus depend on, as a file for `--config`."""
        frontends = self.needed(systems, "frontend")
        names = [name for name in (corpus, "split", "lists") if name in self._sections.written]
        names += frontends
        names += self.needed(systems, "background")
        names += self.needed(systems, "ubm")
        names += [system.name for system in systems]
        names += ["evaluation", "model"]
        lines = []
        for name in names:
            for option, setting in self._sections.inherited(name).items():
                is_extraction = name in frontends and EXTRACTION_OPTION.match(option)
                if option not in ("like", "description") and not is_extraction:
                    lines.append(f"--{name}.{dashed(option)}={setting.text}")
            if name in frontends:
                lines += self.frontend(name).extraction_lines()
        return lines

    def _use_network(self, pretrained: str, shipped: list[Path]) -> None:
        """--pretrained gives `neural` its network. With one, that is exported, unless the user has chosen a system."""
        written = self._sections.written
        if pretrained:
            written["embedding"][SOURCE] = Setting(pretrained, Path("--pretrained"), 0)
        has_network = not FrontEndSettings("embedding", self._sections.inherited("embedding")).lacks_network
        exported = written["model"]["system"]
        if has_network and exported.file in shipped:
            written["model"]["system"] = replace(exported, text="neural")

    def _system(self, name: str) -> System:
        kind = self._sections.inherited(name)["kind"].text
        cls = find_kind(kind)
        assert cls
        system = self.section(name, "system", cls, name=name, kind=kind)
        for part in self.parts(system):
            gives_embeddings = part.frontend == SUPPLIED or self.frontend(part.frontend).gives_embeddings
            if gives_embeddings != system.traits.takes_embeddings:
                given = "vectors" if gives_embeddings else "cepstra"
                raise BagvoxError(f"{name} is of the kind {kind}, which cannot take the {given} of {part.frontend}")
        return system
