"""One recording under its several names: `id1/video/00001.wav` in VoxCeleb's lists is `id1-video-00001` to Kaldi."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

# In order of preference, where one recording is there in several formats.
LOSSLESS = ".wav .flac .sph .nist .wave .w64 .rf64 .aiff .aif .aifc .au .snd .caf .voc .wv .ape"
LOSSY = ".ogg .oga .opus .mp3 .m4a .aac .webm .weba .mka .wma .amr .3gp .ac3 .mp4 .mkv .mov"
SUFFIXES = f"{LOSSLESS} {LOSSY}".split()
SUFFIX = re.compile(f"(?i)({'|'.join(map(re.escape, SUFFIXES))})$")
PERSON_ID = re.compile(r"(?:^|[/\\])(id\d+)(?:$|[-_/\\])")
PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~]+")


def match_names(
    names: Collection[str], known: Collection[str], paths: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Which known id each name is. Some ids may have `paths`, by which they are known too.

    Punctuation and an audio suffix do not count, and either the name or the id may lack leading folders. A name that
    could be several ids is left out, and so are names that would be one id and differ in more than that.
    """
    found = {name: name for name in names if name in known}
    if len(found) == len(names):
        return found
    whole: dict[str, set[str]] = defaultdict(set)
    ends: dict[str, set[str]] = defaultdict(set)
    for own, alias in (*zip(known, known, strict=True), *(paths or {}).items()):
        first, *shorter = _spellings(alias)
        whole[first].add(own)
        for spelling in shorter:
            ends[spelling].add(own)
    loose, spelt = {}, {}
    for name in (name for name in names if name not in found):
        spelt[name], *shorter = _spellings(name)
        options: Iterable[set[str] | None] = (whole.get(spelt[name]), ends.get(spelt[name]), *map(whole.get, shorter))
        if len(ids := next(filter(None, options), set())) == 1:
            loose[name] = min(ids)
    claims = Counter([*found, *(own for own, _ in {(own, spelt[name]) for name, own in loose.items()})])
    return found | {name: own for name, own in loose.items() if claims[own] == 1}


def _spellings(name: str) -> list[str]:
    """The whole name, and then without one leading folder after another."""
    parts = re.split(r"[/\\]+", SUFFIX.sub("", unicodedata.normalize("NFC", name)))
    return [PUNCTUATION.sub("_", "_".join(parts[start:])).strip("_") for start in range(len(parts))]


def person_in(name: str) -> str:
    """Who speaks, if the name is like `person/session/file`, or has an id as those of VoxCeleb and CN-Celeb do."""
    if found := PERSON_ID.search(name):
        return found[1]
    parts = name.replace("\\", "/").split("/")
    return parts[-3:][0] if parts[1:] else ""
