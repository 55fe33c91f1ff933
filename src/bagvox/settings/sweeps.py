"""A sweep: a system for each value of one setting, made of copies of the sections that the setting reaches."""

import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import stamp
from bagvox.settings.options import Setting, dashed, split_list

type Section = dict[str, Setting]  # by option
type Sections = dict[str, Section]  # by name

DEPENDENCIES = ("frontend", "ubm", "ubms", "background")  # the options by which a section uses others
NOT_SWEPT = ("kind", "like", "baseline", "description", "experiment")


@dataclass(frozen=True)
class Sweep:
    """The systems that were made for the values of one setting."""

    setting: str  # section.option
    system: str  # the one that is varied, and that each value is compared with
    systems: dict[str, str]  # by value


def add_sweep(
    sections: Sections, options_of: Callable[[str], Section], systems: list[str], name: str, values: Setting
) -> Sweep:
    """Add to `sections` a system for each of the comma-separated values, with the sections that it needs.

    `name` is `[system:]section.option`. By default, the system is the first that the setting reaches. `options_of`
    gives a section's options together with those that it inherits.
    """
    chosen_system, _, setting = name.rpartition(":")
    section, _, option = setting.partition(".")
    _require_known("section", section, sections, values)
    _require_known("system", chosen_system or systems[0], systems, values)
    texts = _distinct_values(values.text)
    if len(texts) < 2 or option in NOT_SWEPT:
        raise BagvoxError(f"{values.where}: a sweep takes an option that changes scores, and two values or more")

    if chosen_system:
        candidates = [chosen_system]
    elif section in systems:
        candidates = [section]
    else:
        candidates = systems
    swept = _SweptSetting(sections, options_of, section, option)
    system = next(filter(swept.reaches, candidates), None)
    if not system:
        whom = chosen_system or "any system"
        raise BagvoxError(f"{values.where}: {dashed(setting)} is not a setting of {whom}, its front ends or its UBMs")

    copies = {text: swept.copy_system(system, replace(values, text=text)) for text in texts}
    return Sweep(f"{section}.{dashed(option)}", system, copies)


def _require_known(what: str, name: str, known: Collection[str], values: Setting) -> None:
    if name not in known:
        raise BagvoxError(f"{values.where}: there is no {what} '{name}'; {suggestion(name, known)}")


def _distinct_values(text: str) -> list[str]:
    values = [value.strip() for value in text.split(",")]
    return list(dict.fromkeys(value for value in values if value))


@dataclass(frozen=True)
class _SweptSetting:
    """One option of one section, which can copy the sections that depend on it so that they have another value."""

    sections: Sections
    options_of: Callable[[str], Section]
    section: str
    option: str

    def reaches(self, name: str) -> bool:
        """Say whether a section inherits the setting, or uses one that the setting reaches."""
        if self._is_inherited_by(name):
            return True
        used_sections = itertools.chain.from_iterable(self._used_by(name).values())
        return any(self.reaches(used) for used in used_sections)

    def copy_system(self, system: str, value: Setting) -> str:
        """Add a copy of a system that has this value and is compared with the original, and return its name."""
        changes = self._changes(system, value)
        changes["baseline"] = system
        changes["description"] = f"{system} with {dashed(self.section)}.{dashed(self.option)}={value.text}"
        return self._add_copy(system, changes, value)

    def _with_value(self, name: str, value: Setting) -> str:
        """Return the name of a section like this one that has the value. A copy is made only if it would differ."""
        changes = self._changes(name, value)
        return self._add_copy(name, changes, value) if changes else name

    def _changes(self, name: str, value: Setting) -> dict[str, str]:
        """Return the options that a copy of a section must change, and copy the sections that it uses as needed."""
        changes = {}
        for dependency, used_sections in self._used_by(name).items():
            copies = [self._with_value(used, value) for used in used_sections]
            if copies != used_sections:
                changes[dependency] = ",".join(copies)
        if self._is_inherited_by(name) and not _is_same(self.options_of(name).get(self.option), value):
            changes[self.option] = value.text
        return changes

    def _add_copy(self, name: str, changes: dict[str, str], value: Setting) -> str:
        original = self.options_of(name)
        texts = {"like": name}
        if original["kind"].text == "ubm":  # it keeps its random start, so that only the setting differs
            seed_name = original.get("seed_name")
            texts["seed_name"] = seed_name.text if seed_name and seed_name.text else name
        texts |= changes
        options = {option: replace(value, text=text) for option, text in texts.items()}

        short_option = self.option.rpartition(".")[2]
        short_value = Path(value.text).name.replace("-", "minus")
        stem = re.sub(r"\W", "_", f"{name}_{short_option}_{short_value}")
        return _add_section(self.sections, stem, options)

    def _is_inherited_by(self, name: str) -> bool:
        """Say whether a section is the setting's own, or takes the option from that one through `like`."""
        if name == self.section:
            return True
        options = self.sections[name]
        if self.option in options or "like" not in options:
            return False
        return self._is_inherited_by(options["like"].text)

    def _used_by(self, name: str) -> dict[str, list[str]]:
        """Return the sections that a section uses, by the option that names them."""
        options = self.options_of(name)
        used_sections = {}
        for dependency in DEPENDENCIES:
            if dependency in options:
                names = split_list(options[dependency].text)
                used_sections[dependency] = [used for used in names if used in self.sections]
        return used_sections


def _add_section(sections: Sections, stem: str, options: Section) -> str:
    """Add a section, unless another sweep has made the same one, and return its name. A taken name gets a number."""
    name = stem
    number = 1
    while name in sections and not _is_same_section(sections[name], options):
        number += 1
        name = f"{stem}_{number}"
    sections.setdefault(name, options)
    return name


def _is_same_section(first: Section, second: Section) -> bool:
    return first.keys() == second.keys() and all(_is_same(first[option], second[option]) for option in second)


def _is_same(first: Setting | None, second: Setting) -> bool:
    """Say whether two settings mean the same. Equal text may name two files, if it was written in two folders."""
    if first is None or first.text != second.text:
        return False
    if first.as_path() == second.as_path():
        return True
    names_a_file = stamp(first.as_path()) or stamp(second.as_path())
    return not names_a_file
