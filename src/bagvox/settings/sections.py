"""The recipe's settings: sections of `--section.option=value` lines, with the user's file on top."""

import re
from collections.abc import Sequence
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.features.frontend import Extraction, Processing
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions
from bagvox.metrics.cost import EvaluationOptions
from bagvox.settings.options import Options, Setting, build, dashed, format_options, read_options, suggestion
from bagvox.settings.systems import (
    BACKGROUND,
    AnySystem,
    AugmentationOptions,
    Family,
    GmmSystem,
    ModelOptions,
    SupervectorSystem,
    UbmOptions,
    VqSystem,
    ubms_of,
)

SHIPPED_FILES = ("recipe.conf", "systems.conf", "best.conf", "experiments.conf", "corpora.conf")
SYSTEM_KINDS: dict[str, type[AnySystem]] = {"vq": VqSystem, "gmm": GmmSystem, "supervector": SupervectorSystem}
KINDS = ("frontend", "augmentation", "ubm", "corpus", "evaluation", "model", "experiment", *SYSTEM_KINDS)
LINKS = {
    "frontend": ["frontend"],
    "ubm": ["ubm"],
    "ubms": ["ubm"],
    "baseline": list(SYSTEM_KINDS),
    "background": ["augmentation"],
}
KALDI_OPTION = re.compile(r"(mfcc|vad)(\.|_config$)")
NOT_INHERITED = ("like", "description", "baseline", "experiment")
# Sections name directories, so these are taken.
RESERVED = re.compile(
    r"all|audio|auto|background|cohort|earlier_models|enroll|figures|llr|log|main|narrow_audio|scores|scoring|speakers.*|tables|test|top\d.*|trials"
)


class Settings:
    def __init__(self, conf_dir: Path, config: Path | None = None) -> None:
        self._sections: dict[str, dict[str, Setting]] = {}
        for path in [*(conf_dir / name for name in SHIPPED_FILES), *([config] if config else [])]:
            for name, setting in read_options(path).items():
                section, dot, option = name.partition(".")
                if dot:  # names without a dot are options of run.sh
                    self._sections.setdefault(section, {})[option] = setting
        self._kinds = {name: self._kind(name) for name in self._sections}

    def names(self, *kinds: str) -> list[str]:
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def section(self, name: str, kind: str, cls: type[Options], **given: object) -> Options:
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

    def systems(self, names: Sequence[str] = ("all",)) -> list[AnySystem]:
        """The named systems in the order of the conf files. "main" names those that are not experiments."""
        known = {name: self._system(name) for name in self.names(*SYSTEM_KINDS)}
        wanted = [name.replace("-", "_") for name in names]
        for name in wanted or [""]:
            if name not in (*known, "all", "main"):
                raise BagvoxError(f"there is no system '{name}'; {suggestion(name, known)}")
        return [
            system
            for name, system in known.items()
            if name in wanted or "all" in wanted or ("main" in wanted and not system.experiment)
        ]

    def family(self, names: Sequence[str], cls: type[Family]) -> list[Family]:
        """The named systems, which must all be of one class."""
        systems: list[Family] = [system for system in self.systems(names) if isinstance(system, cls)]
        if len(systems) < len(set(names)):
            kind = next(kind for kind, each in SYSTEM_KINDS.items() if each is cls)
            raise BagvoxError(f"not all of these are of the kind {kind}: {', '.join(names)}")
        return systems

    def trained_parts(self, system: AnySystem) -> Sequence[VqSystem | UbmOptions]:
        """What a system trains on the background. Each names its front end, and the set that it reads."""
        return [system] if isinstance(system, VqSystem) else [self.ubm(ubm) for ubm in ubms_of(system)]

    def frontends_of(self, system: AnySystem) -> list[str]:
        return [part.frontend for part in self.trained_parts(system)]

    def augmentations_of(self, systems: Sequence[AnySystem]) -> dict[str, list[str]]:
        """The augmentations that these systems train on, each with the front ends that read it."""
        found: dict[str, list[str]] = {}
        for part in (part for system in systems for part in self.trained_parts(system)):
            if part.background != BACKGROUND and part.frontend not in found.setdefault(part.background, []):
                found[part.background].append(part.frontend)
        return found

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
        self.family([self.model().system], SupervectorSystem)
        self.evaluation()

    def lines(self, systems: Sequence[AnySystem], corpus: str) -> list[str]:
        """All that these systems and this corpus depend on, as a file for `--config`."""
        frontends = dict.fromkeys(name for system in systems for name in self.frontends_of(system))
        ubms = dict.fromkeys(name for system in systems for name in ubms_of(system))
        lines = []
        for name in [
            *(name for name in (corpus, "split", "lists") if name in self._kinds),
            *frontends,
            *self.augmentations_of(systems),
            *ubms,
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

    def _system(self, name: str) -> AnySystem:
        kind = self._kinds[name]
        system = build(SYSTEM_KINDS[kind], self._options(name, kind), name, name=name)
        return system.enlarged() if isinstance(system, VqSystem) and system.one_codebook else system

    def _inherited(self, name: str, seen: tuple[str, ...] = ()) -> dict[str, Setting]:
        own = self._sections[name]
        if "like" not in own:
            return dict(own)
        parent = own["like"].text
        if parent not in self._sections or parent in (*seen, name):
            hint = suggestion(parent, self._sections.keys() - {*seen, name})
            raise BagvoxError(f"{own['like'].where}: {name} cannot be like '{parent}'; {hint}")
        inherited = self._inherited(parent, (*seen, name))
        return {option: value for option, value in inherited.items() if option not in NOT_INHERITED} | own

    def _kind(self, name: str) -> str:
        where = next(iter(self._sections[name].values())).where
        if not (kind := self._inherited(name).get("kind")):
            hint = suggestion(name, self._sections.keys() - {name})
            raise BagvoxError(f"{where}: there is no section '{name}' (a new one needs like or kind); {hint}")
        if kind.text not in KINDS:
            raise BagvoxError(f"{kind.where}: there is no kind '{kind.text}'; {suggestion(kind.text, KINDS)}")
        if RESERVED.fullmatch(name) or (name in ("model", "experiments") and kind.text not in name):
            raise BagvoxError(f"{where}: the name '{name}' is taken by the recipe; choose another")
        return kind.text

    def _options(self, name: str, kind: str) -> dict[str, Setting]:
        if self._kinds.get(name) != kind:
            raise BagvoxError(f"there is no {kind} '{name}'; {suggestion(name, self.names(kind))}")
        options = {key: value for key, value in self._inherited(name).items() if key not in ("kind", "like")}
        for option, kinds in LINKS.items():
            link = options.get(option)
            for target in link.text.replace(",", " ").split() if link else ():
                if link and target not in (known := self.names(*kinds)) and (option, target) != (BACKGROUND,) * 2:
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
