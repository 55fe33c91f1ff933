"""The one shape that stage 0 gives every corpus: three data directories and a trial list."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.io.datadir import DataDir
from bagvox.io.sources import Source
from bagvox.io.trials import Trials, make_trials
from bagvox.kaldi.tables import Table

SETS = ("background", "enroll", "test")


@dataclass
class Corpus:
    description: str  # heads every result
    background: DataDir
    enroll: DataDir
    test: DataDir
    trials: Trials
    notes: list[str] = field(default_factory=list)  # what a reader of the results should know
    synthetic: bool = False
    own_voices: bool = False  # the people and recordings that the exported model is meant for

    def sets(self) -> dict[str, DataDir]:
        return {name: getattr(self, name) for name in SETS}


@dataclass(frozen=True)
class Recording:
    """An audio file that holds one utterance."""

    name: str  # unique, without spaces; Kaldi's scripts want it to start with the speaker and a dash
    speaker: str
    path: Path
    sex: str | None = None  # "m" or "f"
    person: str | None = None  # if one person can be several speakers
    channel: int | None = None  # from 1; 0 mixes them all
    session: str = ""
    seconds: float = math.inf  # use only this much, from its start


def data_dir(recordings: Iterable[Recording], anonymous: bool = False) -> DataDir:
    """List recordings. Tests are `anonymous`: each is its own speaker, and only `utt2person` says who it is."""
    data = DataDir(wav=Table(origin="audio"))
    for each in recordings:
        speaker, person = each.name if anonymous else each.speaker, each.person or each.speaker
        for name in (each.name, speaker, person):
            if name.split() != [name]:
                raise BagvoxError(f"{each.path}: the name {name!r} must be one word")
        if re.search("[\n\r\ud800-\udfff]", str(each.path)):
            raise BagvoxError(f"{str(each.path)!r} has a line break in its name, or is not UTF-8; rename it")
        if each.name in data.utt2spk:
            raise BagvoxError(f"{each.path} and {data.wav[each.name]} are both named {each.name}")
        data.utt2spk[each.name] = speaker
        data.wav[each.name] = Source(str(each.path.absolute()), each.channel).entry()
        (data.utt2person if anonymous else data.spk2person)[speaker] = person
        if each.sex:
            data.spk2gender[speaker] = each.sex
        data.segments[each.name] = f"{each.name} 0 {each.seconds if each.seconds < math.inf else -1:g}"
    if all(value.endswith(" -1") for value in data.segments.values()):
        data.segments.clear()
    return data


def all_pairs(enroll: DataDir, test: DataDir) -> Trials:
    """Every model against every test that shares no recording with it. Targets are the same person."""
    models = {
        model: (enroll.person(names[0]), set(map(enroll.source, names))) for model, names in enroll.spk2utt().items()
    }
    tests = {name: (test.person(name), test.source(name)) for name in sorted(test.utt2spk)}
    return make_trials(
        (model, name, person == who)
        for model, (person, sources) in models.items()
        for name, (who, source) in tests.items()
        if source not in sources
    )
