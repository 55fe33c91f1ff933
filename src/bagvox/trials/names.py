"""One recording under its several names: `id1/video/00001.wav` in VoxCeleb's lists is `id1-video-00001` to Kaldi."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from bagvox.audio.suffixes import SUFFIX

PERSON_ID = re.compile(r"(?:^|[/\\])(id\d+)(?:$|[-_/\\])")
PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~]+")


def match_names(
    names: Collection[str], known: Collection[str], paths: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Which known id each name is. Some ids may have `paths`, by which they are known too.

    Either the name or the id may lack leading folders. Where that is not enough, punctuation and an audio suffix do
    not count. A name that could be several ids is left out, and so are different names that would be one id.
    """
    found = {name: name for name in names if name in known}
    if len(found) == len(names):
        return found
    aliases = [*zip(known, known, strict=True), *(paths or {}).items()]
    for loosely in (False, True):
        if waiting := {name: _spellings(name, loosely) for name in names if name not in found}:
            matches = _match(waiting, ((own, _spellings(alias, loosely)) for own, alias in aliases))
            claims = Counter([*found.values(), *(own for own, _ in {(matches[n], waiting[n][0]) for n in matches})])
            found |= {name: own for name, own in matches.items() if claims[own] == 1}
    return found


def spelling_notes(matches: Mapping[str, str], of_what: str) -> list[str]:
    """A note on the names that were matched with another spelling, or no note if all agree."""
    respelt = [(name, match) for name, match in matches.items() if name != match]
    if not respelt:
        return []
    name, match = min(respelt)
    return [f"Names in {of_what} ({len(respelt)}) are taken for the same, such as {name} and {match}."]


def could_be_another_file(name: str, match: str) -> bool:
    """`clean/x.wav` and `x.mp3` have other formats and no folder in common, as copies in two conditions would."""
    suffixes = {found[0].lower() for each in (name, match) if (found := SUFFIX.search(each))}
    return len(suffixes) == 2 and {len(_spellings(each, loosely=True)) > 1 for each in (name, match)} == {True, False}


def _match(names: Mapping[str, list[str]], known: Iterable[tuple[str, list[str]]]) -> dict[str, str]:
    whole, ends = set(), defaultdict(set)
    for own, spellings in known:
        whole.add(spellings[0])
        for spelling in spellings:
            ends[spelling].add(own)
    found = {}
    for name, (first, *shorter) in names.items():
        spelling = first if first in ends else next((each for each in shorter if each in whole), "")
        if spelling and len(ends[spelling]) == 1:
            found[name] = min(ends[spelling])
    return found


def _spellings(name: str, loosely: bool) -> list[str]:
    """The whole name, and then without one leading folder after another."""
    name = unicodedata.normalize("NFC", SUFFIX.sub("", name) if loosely else name)
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")] or [name]
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    return [PUNCTUATION.sub("_", tail).strip("_") for tail in tails] if loosely else tails


def person_in(name: str) -> str:
    """Who speaks, if the name is like `person/session/file`, or has an id as those of VoxCeleb and CN-Celeb do."""
    if found := PERSON_ID.search(name):
        return found[1]
    parts = name.replace("\\", "/").split("/")
    return parts[-3:][0] if len(parts) > 1 else ""
