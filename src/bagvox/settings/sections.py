"""Sections of `--section.option=value` lines: what each inherits, what kind it is, and which others it names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bagvox.errors import BagvoxError, suggestion
from bagvox.settings.options import Setting, dashed
from bagvox.settings.sweeps import Sweep, add_sweep
from bagvox.systems import find_kind, own_kinds
from bagvox.systems.interface import BACKGROUND, SUPPLIED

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
BUILT_IN = {("background", BACKGROUND), ("frontend", SUPPLIED)}  # links that need no section
NOT_INHERITED = ("like", "description", "experiment")
# Sections name directories, so these are taken.
RESERVED = re.compile(
    r"all|audio|auto|background|cohort|earlier_models|enroll|figures|llr|log|main|narrow_audio|scores|scoring"
    r"|speakers.*|supplied|tables|test|trials"
)


class Sections:
    """The settings as text. Add all the lines, and then call `find_kinds` before reading any section."""

    def __init__(self) -> None:
        self.written: dict[str, dict[str, Setting]] = {}  # each section's options, without those that it inherits
        self._kinds: dict[str, str] = {}

    def add(self, settings: Mapping[str, Setting]) -> None:
        """Lay these over the earlier ones. Names without a dot are options of run.sh, and are passed over."""
        for name, setting in settings.items():
            section, dot, option = name.partition(".")
            if dot:
                self.written.setdefault(section, {})[option] = _with_underscores(option, setting)

    def add_sweeps(self, sweeps: Mapping[str, Setting]) -> list[Sweep]:
        """Add a section for each value of each swept option."""
        systems = self.names("system")
        added = []
        for name, values in sweeps.items():
            option = name.rpartition(".")[2]
            added.append(add_sweep(self.written, self.inherited, systems, name, _with_underscores(option, values)))
        self.find_kinds()
        return added

    def override(self, section: str, option: str, text: str) -> None:
        """Replace a setting by a script's option of the same name."""
        self.written[section][option] = Setting(text, Path(f"--{dashed(option)}"), 0)

    def find_kinds(self) -> None:
        self._kinds = {name: self._kind(name) for name in self.written}

    def names(self, kind: str) -> list[str]:
        """The sections of one of the `KINDS`, or of the kind "system"."""
        return [name for name in self._kinds if self._kinds[name] == kind]

    def options(self, name: str, kind: str) -> dict[str, Setting]:
        """All of a section's options. It must be of this kind, and the sections that it names must exist."""
        name = name.replace("-", "_")
        if self._kinds.get(name) != kind:
            raise BagvoxError(f"there is no {kind} '{name}'; {suggestion(name, self.names(kind))}")
        options = self.inherited(name)
        options.pop("kind")
        options.pop("like", None)
        for option in LINKS:
            if option in options:
                self._check_link(option, options[option])
        return options

    def inherited(self, name: str, heirs: tuple[str, ...] = ()) -> dict[str, Setting]:
        """A section's options on top of those of the one that it is `like`. `heirs` are those that led here."""
        written = self.written[name]
        if "like" not in written:
            return dict(written)
        like = written["like"]
        heirs = (*heirs, name)
        if like.text not in self.written or like.text in heirs:
            hint = suggestion(like.text, self.written.keys() - set(heirs))
            raise BagvoxError(f"{like.where}: {name} cannot be like '{like.text}'; {hint}")
        parent = self.inherited(like.text, heirs)
        is_system = "kind" in parent and parent["kind"].text not in KINDS
        has_baseline = "baseline" in parent and parent["baseline"].text not in ("", name)
        if is_system and not has_baseline:  # a system always gets one to be compared with
            parent["baseline"] = like
        return {option: value for option, value in parent.items() if option not in NOT_INHERITED} | written

    def _check_link(self, option: str, link: Setting) -> None:
        known = self.names(LINKS[option])
        for target in link.text.replace(",", " ").split():
            if target not in known and (option, target) not in BUILT_IN:
                raise BagvoxError(f"{link.where}: there is no {option} '{target}'; {suggestion(target, known)}")

    def _kind(self, name: str) -> str:
        where = next(iter(self.written[name].values())).where
        kind = self.inherited(name).get("kind")
        if not kind:
            hint = suggestion(name, self.written.keys() - {name})
            raise BagvoxError(f"{where}: there is no section '{name}' (a new one needs like or kind); {hint}")
        if kind.text not in KINDS and not find_kind(kind.text):
            hint = suggestion(kind.text, [*KINDS, *own_kinds()])
            raise BagvoxError(f"{kind.where}: there is no kind '{kind.text}'; {hint}")
        if RESERVED.fullmatch(name) or (name in ("model", "experiments") and kind.text not in name):
            raise BagvoxError(f"{where}: the name '{name}' is taken by the recipe; choose another")
        return kind.text if kind.text in KINDS else "system"


def _with_underscores(option: str, setting: Setting) -> Setting:
    """In the name of a section, a dash is an underscore."""
    if option in LINKS or option == "like":
        return replace(setting, text=setting.text.replace("-", "_"))
    return setting
