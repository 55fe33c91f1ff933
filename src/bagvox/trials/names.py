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
    """Map each name to the known id that it means. Some ids may have `paths`, by which they are known too.

    Either the name or the id may lack leading folders. Where that is not enough, punctuation and an audio suffix do
    not count. A name that could be several ids is left out, and so are different names that would be one id.
    """
    matches = {name: name for name in names if name in known}
    if len(matches) == len(names):
        return matches
    aliases = [*zip(known, known, strict=True), *(paths or {}).items()]
    for loosely in (False, True):
        unmatched = {name: _spellings(name, loosely) for name in names if name not in matches}
        if not unmatched:
            break
        candidates = _match_spellings(unmatched, aliases, loosely)
        # Names whose whole spelling is the same, such as "a/b" and "./a/b", make one claim on an id.
        new_claims = {(known_id, unmatched[name][0]) for name, known_id in candidates.items()}
        claim_counts = Counter(matches.values())
        claim_counts.update(known_id for known_id, _ in new_claims)
        matches |= {name: known_id for name, known_id in candidates.items() if claim_counts[known_id] == 1}
    return matches


def spelling_notes(matches: Mapping[str, str], of_what: str) -> list[str]:
    """Return a note on the names that were matched with another spelling, or no note if all agree."""
    respelt = [(name, match) for name, match in matches.items() if name != match]
    if not respelt:
        return []
    name, match = min(respelt)
    return [f"Names in {of_what} ({len(respelt)}) are taken for the same, such as {name} and {match}."]


def could_be_another_file(name: str, match: str) -> bool:
    """Say whether two names that were matched may be copies of a recording in two conditions.

    That is so for `clean/x.wav` and `x.mp3`, which have different formats and no folder in common.
    """
    suffix = SUFFIX.search(name)
    other_suffix = SUFFIX.search(match)
    if not suffix or not other_suffix or suffix[0].lower() == other_suffix[0].lower():
        return False
    return _has_folder(name) != _has_folder(match)


def _has_folder(name: str) -> bool:
    return len(_spellings(name, loosely=True)) > 1


def _match_spellings(
    names: Mapping[str, list[str]], aliases: Iterable[tuple[str, str]], loosely: bool
) -> dict[str, str]:
    """Match each name that is the end of just one id, or ends in just one. `aliases` pairs ids with their names."""
    whole_aliases = set()
    ids_by_ending = defaultdict(set)
    for known_id, alias in aliases:
        spellings = _spellings(alias, loosely)
        whole_aliases.add(spellings[0])
        for spelling in spellings:
            ids_by_ending[spelling].add(known_id)
    matches = {}
    for name, (whole, *endings) in names.items():
        spelling = whole
        if whole not in ids_by_ending:
            spelling = next((ending for ending in endings if ending in whole_aliases), "")
        if spelling and len(ids_by_ending[spelling]) == 1:
            (matches[name],) = ids_by_ending[spelling]
    return matches


def _spellings(name: str, loosely: bool) -> list[str]:
    """Spell a name whole, and then without one leading folder after another.

    A loose spelling has no audio suffix, and "_" for any punctuation.
    """
    if loosely:
        name = SUFFIX.sub("", name)
    name = unicodedata.normalize("NFC", name)
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")] or [name]
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    if loosely:
        return [PUNCTUATION.sub("_", ending).strip("_") for ending in endings]
    return endings


def person_in(name: str) -> str:
    """Tell who speaks from a name like `person/session/file`, or with an id as VoxCeleb's and CN-Celeb's have.

    For any other name the answer is empty.
    """
    person_id = PERSON_ID.search(name)
    if person_id:
        return person_id[1]
    folders = name.replace("\\", "/").split("/")[:-1]
    if len(folders) >= 2:
        return folders[-2]
    return folders[0] if folders else ""
