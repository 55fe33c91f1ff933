"""The recipe's settings: sections of `--section.option=value` lines, with the user's file on top."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from bagvox.errors import BagvoxError, suggestion
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.extractors.network import NetworkOptions, inspect_network
from bagvox.extractors.pretrained import absolute_source, find_network, split_source
from bagvox.features.frontend import Extraction, Processing
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions
from bagvox.settings.given import read_given
from bagvox.settings.options import Options, Setting, build, dashed, format_options, read_options
from bagvox.settings.sweeps import Sweep, add_sweep
from bagvox.settings.training import AugmentationOptions, ModelOptions, UbmOptions
from bagvox.systems import Part, System, find_kind, own_kinds
from bagvox.systems.interface import BACKGROUND, SUPPLIED

SHIPPED_FILES = ("recipe.conf", "systems.conf", "best.conf", "vectors.conf", "experiments.conf", "corpora.conf")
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
EXTRACTION_OPTION = re.compile(r"(mfcc|vad|network)(\.|_config$)")
SOURCE = "network.source"
BUILT_IN = {("background", BACKGROUND), ("frontend", SUPPLIED)}  # links that need no section
NAME_ONE = "give --pretrained campplus, or an ONNX file"
NOT_INHERITED = ("like", "description", "experiment")
# Sections name directories, so these are taken.
RESERVED = re.compile(
    r"all|audio|auto|background|cohort|earlier_models|enroll|figures|llr|log|main|narrow_audio|scores|scoring|speakers.*|supplied|tables|test|trials"
)


class Settings:
    def __init__(
        self, conf_dir: Path, config: Path | None = None, pretrained: str = "", given: str = "", sweeps: str = ""
    ) -> None:
        """The last three are the options --pretrained, --set and --sweep of run.sh.

        The first of them gives `neural` its network, and makes that the exported model.
        """
        self.config, self.given = config, given
        self._sections: dict[str, dict[str, Setting]] = {}
        shipped = [conf_dir / name for name in SHIPPED_FILES]
        for options in (*map(read_options, filter(None, [*shipped, config])), read_given("set", given)):
            for name, setting in options.items():
                section, dot, option = name.partition(".")
                if dot:  # names without a dot are options of run.sh
                    self._sections.setdefault(section, {})[option] = _with_underscores(option, setting)
        if pretrained:
            self._sections["embedding"][SOURCE] = Setting(pretrained, Path("--pretrained"), 0)
        if self._source("embedding") and (exported := self._sections["model"]["system"]).file in shipped:
            self._sections["model"]["system"] = replace(exported, text="neural")
        self._kinds = {name: self._kind(name) for name in self._sections}
        own, self.sweeps = self.names("system"), list[Sweep]()
        for name, values in read_given("sweep", sweeps).items():
            values = _with_underscores(name.rpartition(".")[2], values)
            self.sweeps.append(add_sweep(self._sections, self._inherited, own, name, values))
        self._kinds = {name: self._kind(name) for name in self._sections}

    @property
    def swept(self) -> list[str]:
        """The systems that the sweeps have added."""
        return [name for sweep in self.sweeps for name in sweep.systems.values()]

    def override(self, section: str, option: str, text: str) -> None:
        """With a script's option of the same name."""
        self._sections[section][option] = Setting(text, Path(f"--{dashed(option)}"), 0)

    def names(self, kind: str) -> list[str]:
        return [name for name, own in self._kinds.items() if own == kind]

    def section(self, name: str, kind: str, cls: type[Options], /, **given: object) -> Options:
        return build(cls, self._options(name, kind), name, **given)

    def extraction(self, frontend: str) -> Extraction:
        options = self._options(frontend, "frontend")
        mfcc = self._part(MfccOptions, frontend, options, "mfcc")
        vad, network = self._part(VadOptions, frontend, options, "vad"), None
        if SOURCE in options:
            if not (source := self._source(frontend)):
                raise BagvoxError(f"{frontend} has no network; {NAME_ONE}")
            max_seconds = self._part(NetworkOptions, frontend, options, "network").max_seconds
            network, bank = inspect_network(find_network(source), max_seconds)
            mfcc = replace(mfcc, **{name: value for name, value in bank.items() if f"mfcc.{name}" not in options})
            if mfcc.use_energy or mfcc.cepstral_lifter or not mfcc.num_ceps == mfcc.num_mel_bins == bank["num_ceps"]:
                raise BagvoxError(f"{frontend} must keep all {bank['num_ceps']} bands, with no energy and no lifter")
        return Extraction(mfcc, vad, network)

    def network_notes(self, systems: Sequence[System]) -> list[str]:
        """What had to be assumed of these systems' networks."""
        notes = []
        for frontend in self.needed(systems, "frontend"):
            source = self._source(frontend)
            if source and "mfcc.sample_frequency" not in self._inherited(frontend):
                notes += find_network(source).rate_notes()
        return notes

    def lacks_network(self, system: System) -> bool:
        return any(self._source(name) == "" for name in self.needed([system], "frontend"))

    def processing(self, frontend: str) -> Processing:
        options = {} if frontend == SUPPLIED else self._options(frontend, "frontend")
        own = {name: value for name, value in options.items() if not EXTRACTION_OPTION.match(name)}
        return build(Processing, own, frontend)

    def augmentation(self, name: str) -> AugmentationOptions:
        return self.section(name, "augmentation", AugmentationOptions)

    def ubm(self, name: str) -> UbmOptions:
        return self.section(name, "ubm", UbmOptions)

    def evaluation(self, corpus: Mapping[str, Any] | None = None) -> EvaluationOptions:
        """Costs that are not set are those of the `corpus`, which is the contents of corpus.json."""
        costs = corpus.get("cost", {}) if corpus else {}
        defaults = {name: Setting(str(value), Path("the corpus"), 0) for name, value in costs.items()}
        return build(EvaluationOptions, defaults | self._options("evaluation", "evaluation"), "evaluation")

    def model(self) -> ModelOptions:
        return self.section("model", "model", ModelOptions)

    def systems(self, names: Sequence[str] = ("all",)) -> list[System]:
        """The named systems in the order of the conf files. "main" names those that are not experiments.

        Neither it nor "all" names a system that lacks its network. Those of a sweep are always among them.
        """
        known = {name: self._system(name) for name in self.names("system")}
        wanted = [name.replace("-", "_") for name in names]
        if wanted:
            wanted += [*self.swept, *(sweep.system for sweep in self.sweeps)]
        for name in wanted or [""]:
            if name not in (*known, "all", "main"):
                raise BagvoxError(f"there is no system '{name}'; {suggestion(name, known)}")
            if name in known and self.lacks_network(known[name]):
                raise BagvoxError(f"{name} needs a network; {NAME_ONE}")
        grouped = [
            name for name, each in known.items() if "all" in wanted or ("main" in wanted and not each.experiment)
        ]
        return [each for name, each in known.items() if name in (*wanted, *grouped) and not self.lacks_network(each)]

    def parts(self, system: System) -> list[Part]:
        """The system's parts, each with its front end and its background filled in."""
        ubms = {part: self.ubm(part.ubm) for part in system.parts() if part.ubm}
        filled = {part: Part(ubm.frontend, ubm.background, part.ubm) for part, ubm in ubms.items()}
        return [filled.get(part, part) for part in system.parts()]

    def needed(self, systems: Sequence[System], section: Literal["frontend", "background", "ubm"]) -> list[str]:
        """The front ends, the augmentations or the UBMs of these systems."""
        names = (getattr(part, section) for system in systems for part in self.parts(system))
        return [name for name in dict.fromkeys(names) if name not in ("", BACKGROUND, SUPPLIED)]

    def check(self) -> None:
        """Read every section now, so that a slip does not surface after the long work."""
        for name in self.names("frontend"):
            if self._source(name) != "":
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
        lists = [name for name in (corpus, "split", "lists") if name in self._kinds]
        trained = *self.needed(systems, "background"), *self.needed(systems, "ubm"), *(each.name for each in systems)
        for name in (*lists, *frontends, *trained, "evaluation", "model"):
            for option, setting in self._inherited(name).items():
                if option not in ("like", "description") and not EXTRACTION_OPTION.match(option):
                    lines.append(f"--{name}.{dashed(option)}={setting.text}")
            if name in frontends:
                extraction = self.extraction(name)
                parts: dict[str, object] = {"mfcc": extraction.mfcc, "vad": extraction.vad}
                if extraction.network:  # by the file's name alone, since reports are passed on
                    prefix, file = split_source(self._source(name) or "")
                    parts["network"] = NetworkOptions(prefix + Path(file).name, extraction.network.max_seconds)
                for part, options in parts.items():
                    lines += [line.replace("--", f"--{name}.{part}.", 1) for line in format_options(options)]
        return lines

    def _system(self, name: str) -> System:
        kind = self._inherited(name)["kind"].text
        cls = find_kind(kind)
        assert cls
        system = self.section(name, "system", cls, name=name, kind=kind)
        for frontend in (part.frontend for part in self.parts(system)):
            if system.takes_vectors != (frontend == SUPPLIED or self._source(frontend) is not None):
                gives = "cepstra" if system.takes_vectors else "vectors"
                raise BagvoxError(f"{name} is of the kind {kind}, which cannot take the {gives} of {frontend}")
        return system

    def _source(self, frontend: str) -> str | None:
        """Where a front end's network is. It is empty until one is named, and None for a front end of cepstra."""
        setting = self._inherited(frontend).get(SOURCE)
        return absolute_source(setting.text, setting.file.parent) if setting else None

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
            if not (link := options.get(option)):
                continue
            for target in link.text.replace(",", " ").split():
                if target not in (known := self.names(linked)) and (option, target) not in BUILT_IN:
                    raise BagvoxError(f"{link.where}: there is no {option} '{target}'; {suggestion(target, known)}")
        return options

    @staticmethod
    def _part(cls: type[Options], frontend: str, options: dict[str, Setting], part: str) -> Options:
        """A Kaldi conf file named by `<part>-config`, with any `<part>.<option>` lines on top."""
        file = options.get(f"{part}_config")
        if file and not file.as_path().is_file():
            raise BagvoxError(f"{file.where}: there is no file {file.as_path()}")
        changes = {name.partition(".")[2]: value for name, value in options.items() if name.startswith(f"{part}.")}
        return build(cls, (read_options(file.as_path()) if file else {}) | changes, f"{frontend}.{part}")


def _with_underscores(option: str, setting: Setting) -> Setting:
    """In the name of a section, a dash is an underscore."""
    return replace(setting, text=setting.text.replace("-", "_")) if option in (*LINKS, "like") else setting
