"""The one shape that stage 0 gives every corpus: three data directories and a trial list."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from bagvox.audio.folders import Recording
from bagvox.audio.sources import Source
from bagvox.errors import BagvoxError
from bagvox.evaluation.cost import Cost
from bagvox.kaldi.datadir import SEXES, DataDir
from bagvox.kaldi.tables import Table
from bagvox.trials.trial_list import Trials, make_trials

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
    cost: Cost = field(default_factory=Cost)  # of its published results; the settings of `evaluation` override it

    def sets(self) -> dict[str, DataDir]:
        return {name: getattr(self, name) for name in SETS}


def as_id(name: str) -> str:
    """Kaldi's lists cannot hold spaces."""
    return "_".join(name.split())


def data_dir(recordings: Iterable[Recording], anonymous: bool = False) -> DataDir:
    """List recordings. Tests are `anonymous`: each is its own speaker, and only `utt2person` says who it is."""
    data, people, listed = DataDir(wav=Table(origin="audio")), dict[str, list[str]](), list(recordings)
    sources = [Source(str(each.path.absolute()), each.channel) for each in listed]
    cut = any(each.start or each.seconds < math.inf for each in listed)
    uses, shared = Counter(sources), dict[Source, str]()
    for each, source in zip(listed, sources, strict=True):
        name, who = as_id(each.name), each.person or each.speaker
        speaker, person, sex = name if anonymous else as_id(each.speaker), as_id(who), (each.sex or "").strip().lower()
        if not (name and speaker and person):
            raise BagvoxError(f"{each.path} has an empty name or speaker")
        if people.setdefault(person, who.split()) != who.split():
            raise BagvoxError(f"{each.path}: {who!r} would be one person with {' '.join(people[person])!r}; rename one")
        if re.search("[\n\r\ud800-\udfff]", str(each.path)):
            raise BagvoxError(f"{str(each.path)!r} has a line break in its name, or is not UTF-8; rename it")
        if name in data.utt2spk:
            raise BagvoxError(f"{each.path} and {data.source(name).path} are both named {name}")
        if sex and sex not in SEXES:
            raise BagvoxError(
                f"{each.path}: the sex {each.sex!r} is not male or female; leave it empty if it is unknown"
            )
        # The parts of one file share a recording, so that it is read once.
        recording = shared.setdefault(source, f"{name}-whole") if cut and uses[source] > 1 else name
        data.utt2spk[name], data.wav[recording] = speaker, source.entry()
        (data.utt2person if anonymous else data.spk2person)[speaker] = person
        if sex:
            data.spk2gender[speaker] = SEXES[sex]
        if cut:
            end = each.start + each.seconds if each.seconds < math.inf else -1
            data.segments[name] = f"{recording} {each.start:.10g} {end:.10g}"
    return data


def as_models(data: DataDir, models: Mapping[str, str]) -> DataDir:
    """These utterances as enrolments, each of the model that is given for it."""
    people = Table({model: data.person(name) for name, model in models.items()})
    sexes = Table({model: sex for name, model in models.items() if (sex := data.spk2gender.get(data.utt2spk[name]))})
    return replace(data.subset(models), utt2spk=Table(models), utt2person=Table(), spk2person=people, spk2gender=sexes)


def as_tests(data: DataDir, names: Collection[str]) -> DataDir:
    """These utterances, each as its own speaker."""
    tests = as_models(data, {name: name for name in names})
    return replace(tests, utt2person=tests.spk2person, spk2person=Table())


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
