"""The recipe's settings: sections of `--section.option=value` lines, with the user's file on top."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bagvox.errors import BagvoxError
from bagvox.features.frontend import Extraction, Processing
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions
from bagvox.metrics.cost import EvaluationOptions
from bagvox.settings.options import Options, Setting, build, dashed, format_options, read_options, suggestion
from bagvox.settings.training import AugmentationOptions, ModelOptions, UbmOptions
from bagvox.systems import Part, System, find_kind, own_kinds
from bagvox.systems.interface import BACKGROUND

SHIPPED_FILES = ("recipe.conf", "systems.conf", "best.conf", "experiments.conf", "corpora.conf")
KINDS = ("frontend", "augmentation", "ubm", "corpus", "evaluation", "model", "experiment")  # the others are systems
# Options that name other sections, and the kind of those.
LINKS = {
    "frontend": "frontend",
    "ubm": "ubm",
    "ubms": "ubm",
    "background": "augmentation",
    "baseline": "system",
    "system": "system",
}
KALDI_OPTION = re.compile(r"(mfcc|vad)(\.|_config$)")
NOT_INHERITED = ("like", "description", "experiment")
# Sections name directories, so these are taken.
RESERVED = re.compile(
    r"all|audio|auto|background|cohort|earlier_models|enroll|figures|llr|log|main|narrow_audio|scores|scoring|speakers.*|tables|test|trials"
)


class Settings:
    def __init__(self, conf_dir: Path, config: Path | None = None) -> None:
        self.config = config
        self._sections: dict[str, dict[str, Setting]] = {}
        for path in [*(conf_dir / name for name in SHIPPED_FILES), *([config] if config else [])]:
            for name, setting in read_options(path).items():
                section, dot, option = name.partition(".")
                if dot:  # names without a dot are options of run.sh
                    text = setting.text.replace("-", "_") if option in (*LINKS, "like") else setting.text
                    self._sections.setdefault(section, {})[option] = replace(setting, text=text)
        self._kinds = {name: self._kind(name) for name in self._sections}

    def names(self, kind: str) -> list[str]:
        return [name for name, own in self._kinds.items() if own == kind]

    def section(self, name: str, kind: str, cls: type[Options], /, **given: object) -> Options:
        return build(cls, self._options(name, kind), name, **given)

    def extraction(self, frontend: str) -> Extraction:
        options = self._options(frontend, "frontend")
        return Extraction(
            self._kaldi_options(MfccOptions, frontend, options, "mfcc"),
            self._kaldi_options(VadOptions, frontend, options, "vad"),
        )

    def processing(self, frontend: str) -> Processing:
        options = self._options(frontend, "frontend")
        own = {name: value for name, value in options.items() if not KALDI_OPTION.match(name)}
        return build(Processing, own, frontend)

    def augmentation(self, name: str) -> AugmentationOptions:
        return self.section(name, "augmentation", AugmentationOptions)

    def ubm(self, name: str) -> UbmOptions:
        return self.section(name, "ubm", UbmOptions)

    def evaluation(self) -> EvaluationOptions:
        return self.section("evaluation", "evaluation", EvaluationOptions)

    def model(self) -> ModelOptions:
        return self.section("model", "model", ModelOptions)

    def systems(self, names: Sequence[str] = ("all",)) -> list[System]:
        """The named systems in the order of the conf files. "main" names those that are not experiments."""
        known = {name: self._system(name) for name in self.names("system")}
        wanted = [name.replace("-", "_") for name in names]
        for name in wanted or [""]:
            if name not in (*known, "all", "main"):
                raise BagvoxError(f"there is no system '{name}'; {suggestion(name, known)}")
        return [
            system
            for name, system in known.items()
            if name in wanted or "all" in wanted or ("main" in wanted and not system.experiment)
        ]

    def parts(self, system: System) -> list[Part]:
        """The system's parts, each with its front end and its background filled in."""
        ubms = {part: self.ubm(part.ubm) for part in system.parts() if part.ubm}
        filled = {part: Part(ubm.frontend, ubm.background, part.ubm) for part, ubm in ubms.items()}
        return [filled.get(part, part) for part in system.parts()]

    def needed(self, systems: Sequence[System], section: Literal["frontend", "background", "ubm"]) -> list[str]:
        """The front ends, the augmentations or the UBMs of these systems."""
        names = (getattr(part, section) for system in systems for part in self.parts(system))
        return [name for name in dict.fromkeys(names) if name not in ("", BACKGROUND)]

    def check(self) -> None:
        """Read every section now, so that a slip does not surface after the long work."""
        for name in self.names("frontend"):
            self.extraction(name)
            self.processing(name)
        for name in self.names("augmentation"):
            self.augmentation(name)
        for name in self.names("ubm"):
            self.ubm(name)
        self.systems()
        self.model()
        self.evaluation()

    def lines(self, systems: Sequence[System], corpus: str) -> list[str]:
        """All that these systems and this corpus depend on, as a file for `--config`."""
        frontends, lines = self.needed(systems, "frontend"), []
        for name in [
            *(name for name in (corpus, "split", "lists") if name in self._kinds),
            *frontends,
            *self.needed(systems, "background"),
            *self.needed(systems, "ubm"),
            *(s.name for s in systems),
            "evaluation",
            "model",
        ]:
            for option, setting in self._inherited(name).items():
                if option not in ("like", "description") and not KALDI_OPTION.match(option):
                    lines.append(f"--{name}.{dashed(option)}={setting.text}")
            if name in frontends:
                for part, options in vars(self.extraction(name)).items():
                    lines += [line.replace("--", f"--{name}.{part}.", 1) for line in format_options(options)]
        return lines

    def _system(self, name: str) -> System:
        kind = self._inherited(name)["kind"].text
        cls = find_kind(kind)
        assert cls
        return self.section(name, "system", cls, name=name, kind=kind)

    def _inherited(self, name: str, seen: tuple[str, ...] = ()) -> dict[str, Setting]:
        own = self._sections[name]
        if "like" not in own:
            return dict(own)
        parent = own["like"].text
        if parent not in self._sections or parent in (*seen, name):
            hint = suggestion(parent, self._sections.keys() - {*seen, name})
            raise BagvoxError(f"{own['like'].where}: {name} cannot be like '{parent}'; {hint}")
        inherited = self._inherited(parent, (*seen, name))
        if "kind" in inherited and inherited["kind"].text not in KINDS:  # a system always gets one to compare with
            theirs = inherited.get("baseline")
            inherited["baseline"] = theirs if theirs and theirs.text not in ("", name) else own["like"]
        return {option: value for option, value in inherited.items() if option not in NOT_INHERITED} | own

    def _kind(self, name: str) -> str:
        where = next(iter(self._sections[name].values())).where
        if not (kind := self._inherited(name).get("kind")):
            hint = suggestion(name, self._sections.keys() - {name})
            raise BagvoxError(f"{where}: there is no section '{name}' (a new one needs like or kind); {hint}")
        if kind.text not in KINDS and not find_kind(kind.text):
            hint = suggestion(kind.text, [*KINDS, *own_kinds()])
            raise BagvoxError(f"{kind.where}: there is no kind '{kind.text}'; {hint}")
        if RESERVED.fullmatch(name) or (name in ("model", "experiments") and kind.text not in name):
            raise BagvoxError(f"{where}: the name '{name}' is taken by the recipe; choose another")
        return kind.text if kind.text in KINDS else "system"

    def _options(self, name: str, kind: str) -> dict[str, Setting]:
        name = name.replace("-", "_")
        if self._kinds.get(name) != kind:
            raise BagvoxError(f"there is no {kind} '{name}'; {suggestion(name, self.names(kind))}")
        options = {key: value for key, value in self._inherited(name).items() if key not in ("kind", "like")}
        for option, linked in LINKS.items():
            link = options.get(option)
            for target in link.text.replace(",", " ").split() if link else ():
                if link and target not in (known := self.names(linked)) and (option, target) != (BACKGROUND,) * 2:
                    raise BagvoxError(f"{link.where}: there is no {option} '{target}'; {suggestion(target, known)}")
        return options

    @staticmethod
    def _kaldi_options(cls: type[Options], frontend: str, options: dict[str, Setting], part: str) -> Options:
        """A Kaldi conf file named by `<part>-config`, with any `<part>.<option>` lines on top."""
        file = options.get(f"{part}_config")
        if file and not file.as_path().is_file():
            raise BagvoxError(f"{file.where}: there is no file {file.as_path()}")
        changes = {name.partition(".")[2]: value for name, value in options.items() if name.startswith(f"{part}.")}
        return build(cls, (read_options(file.as_path()) if file else {}) | changes, f"{frontend}.{part}")
