"""A sweep: a system for each value of one setting, made of copies of the sections that the setting reaches."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import stamp
from bagvox.settings.options import Setting, dashed

Sections = dict[str, dict[str, Setting]]
DEPENDENCIES = ("frontend", "ubm", "ubms", "background")  # the options by which a section uses others


@dataclass(frozen=True)
class Sweep:
    setting: str
    system: str  # the one that is varied, and that each value is compared with
    systems: dict[str, str]  # by value


def add_sweep(
    sections: Sections, options_of: Callable[[str], dict[str, Setting]], systems: list[str], name: str, values: Setting
) -> Sweep:
    """`name` is `[system:]section.option`. By default, the system is the first that the setting reaches."""
    chosen, _, setting = name.rpartition(":")
    section, _, option = setting.partition(".")
    texts = list(dict.fromkeys(filter(None, map(str.strip, values.text.split(",")))))
    for given, known, what in ((section, sections, "section"), (chosen or systems[0], systems, "system")):
        if given not in known:
            raise BagvoxError(f"{values.where}: there is no {what} '{given}'; {suggestion(given, known)}")
    if len(texts) < 2 or option in ("kind", "like", "baseline", "description", "experiment"):
        raise BagvoxError(f"{values.where}: a sweep takes an option that changes scores, and two values or more")

    def inherits(own: str) -> bool:
        like = sections[own].get("like")
        return own == section or (option not in sections[own] and like is not None and inherits(like.text))

    def uses(own: str) -> dict[str, list[str]]:
        links = {
            key: options_of(own)[key].text.replace(",", " ").split() for key in DEPENDENCIES if key in options_of(own)
        }
        return {key: [each for each in targets if each in sections] for key, targets in links.items()}

    def reached(own: str) -> bool:
        return inherits(own) or any(reached(each) for targets in uses(own).values() for each in targets)

    def copy(own: str, text: str, always: bool = False) -> str:
        """The name of a section like `own` that has this value. One that would be the same is not made."""
        changes = {}
        for key, targets in uses(own).items():
            if (copies := [copy(each, text) for each in targets]) != targets:
                changes[key] = ",".join(copies)
        if inherits(own) and not _same(options_of(own).get(option), replace(values, text=text)):
            changes[option] = text
        if not changes and not always:
            return own
        if options_of(own)["kind"].text == "ubm":  # the same random start, so that only the setting differs
            changes = {"seed_name": getattr(options_of(own).get("seed_name"), "text", "") or own} | changes
        if always:
            changes |= {"baseline": own, "description": f"{own} with {dashed(setting)}={text}"}
        stem = re.sub(r"\W", "_", f"{own}_{option.rpartition('.')[2]}_{Path(text).name.replace('-', 'minus')}")
        options = {key: replace(values, text=value) for key, value in ({"like": own} | changes).items()}
        return _add(sections, stem, options)

    candidates = [chosen] if chosen else [section] if section in systems else systems
    if not (system := next(filter(reached, candidates), None)):
        whom = chosen or "any system"
        raise BagvoxError(f"{values.where}: {dashed(setting)} is not a setting of {whom}, its front ends or its UBMs")
    return Sweep(f"{section}.{dashed(option)}", system, {text: copy(system, text, always=True) for text in texts})


def _add(sections: Sections, stem: str, options: dict[str, Setting]) -> str:
    """The name of a section with these options, which another sweep may have made. A taken name gets a number."""
    for name in itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2))):
        there = sections.setdefault(name, options)
        if there.keys() == options.keys() and all(_same(there[key], options[key]) for key in options):
            break
    return name


def _same(first: Setting | None, second: Setting) -> bool:
    """Equal text may name two files, if it was written in two folders."""
    if first is None or first.text != second.text:
        return False
    return first.as_path() == second.as_path() or not (stamp(first.as_path()) or stamp(second.as_path()))
