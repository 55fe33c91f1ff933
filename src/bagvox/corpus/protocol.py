"""The one shape that stage 0 gives every corpus: three data directories and a trial list."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from bagvox.audio.folders import Recording
from bagvox.audio.sources import Source
from bagvox.errors import BagvoxError
from bagvox.evaluation.cost import Cost
from bagvox.kaldi.datadir import SEXES, DataDir
from bagvox.kaldi.tables import Table
from bagvox.trials.trial_list import Trials, make_trials

SETS = ("background", "enroll", "test")
UNLISTABLE = re.compile("[\n\r\ud800-\udfff]")  # line breaks, and what Python makes of bytes that are not UTF-8


@dataclass
class Corpus:
    """Speech to train on, speakers to enrol, utterances to test, and the trials that pair those two."""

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
        """The three data directories, by name."""
        return {name: getattr(self, name) for name in SETS}

    def utterance_count(self) -> int:
        return sum(len(data.utt2spk) for data in self.sets().values())

    def evaluated_people(self) -> set[str]:
        """Everyone who is enrolled or tested."""
        return {*map(self.enroll.person, self.enroll.utt2spk), *map(self.test.person, self.test.utt2spk)}


def as_id(name: str) -> str:
    """Replace the spaces in a name, since Kaldi's lists cannot hold them."""
    return "_".join(name.split())


def data_dir(recordings: Iterable[Recording], anonymous: bool = False) -> DataDir:
    """List recordings. Tests are `anonymous`: each is its own speaker, and only `utt2person` says who it is."""
    recordings = list(recordings)
    sources = [Source(str(recording.path.absolute()), recording.channel) for recording in recordings]
    source_uses = Counter(sources)
    has_segments = any(recording.start or recording.seconds < math.inf for recording in recordings)
    shared_ids: dict[Source, str] = {}
    person_names: dict[str, str] = {}
    data = DataDir(wav=Table(origin="audio"))
    for recording, source in zip(recordings, sources, strict=True):
        utterance = as_id(recording.name)
        speaker = utterance if anonymous else as_id(recording.speaker)
        person = as_id(recording.person or recording.speaker)
        if not (utterance and speaker and person):
            raise BagvoxError(f"{recording.path} has an empty name or speaker")
        _claim_person_id(recording, person, person_names)
        if UNLISTABLE.search(str(recording.path)):
            raise BagvoxError(f"{str(recording.path)!r} has a line break in its name, or is not UTF-8; rename it")
        if utterance in data.utt2spk:
            raise BagvoxError(f"{recording.path} and {data.source(utterance).path} are both named {utterance}")

        data.utt2spk[utterance] = speaker
        if anonymous:
            data.utt2person[utterance] = person
        else:
            data.spk2person[speaker] = person
        sex = _sex(recording)
        if sex:
            data.spk2gender[speaker] = sex

        recording_id = utterance
        if has_segments:
            if source_uses[source] > 1:  # the parts of one file share a recording, so that it is read once
                recording_id = shared_ids.setdefault(source, f"{utterance}-whole")
            end = recording.start + recording.seconds if recording.seconds < math.inf else -1
            data.segments[utterance] = f"{recording_id} {recording.start:.10g} {end:.10g}"
        data.wav[recording_id] = source.entry()
    return data


def _claim_person_id(recording: Recording, person_id: str, names: dict[str, str]) -> None:
    """Note in `names` whose id this is. Two names that would share an id, such as "a b" and "a_b", are refused."""
    name = recording.person or recording.speaker
    evenly_spaced = " ".join(name.split())
    earlier_name = names.setdefault(person_id, evenly_spaced)
    if earlier_name != evenly_spaced:
        raise BagvoxError(f"{recording.path}: {name!r} would be one person with {earlier_name!r}; rename one")


def _sex(recording: Recording) -> str | None:
    """Return "m" or "f", or None if the sex is not given."""
    word = (recording.sex or "").strip().lower()
    if word and word not in SEXES:
        raise BagvoxError(
            f"{recording.path}: the sex {recording.sex!r} is not male or female; leave it empty if it is unknown"
        )
    return SEXES.get(word)


def as_models(data: DataDir, model_of: Mapping[str, str]) -> DataDir:
    """Make an enrolment set of some utterances. `model_of` names them, each with the model that it enrols."""
    people = Table()
    sexes = Table()
    for utterance, model in model_of.items():
        people[model] = data.person(utterance)
        sex = data.spk2gender.get(data.utt2spk[utterance])
        if sex:
            sexes[model] = sex
    subset = data.subset(model_of)
    return replace(subset, utt2spk=Table(model_of), utt2person=Table(), spk2person=people, spk2gender=sexes)


def as_tests(data: DataDir, utterances: Collection[str]) -> DataDir:
    """Make a test set of some utterances, in which each is its own speaker."""
    tests = as_models(data, {utterance: utterance for utterance in utterances})
    return replace(tests, utt2person=tests.spk2person, spk2person=Table())


def all_pairs(enroll: DataDir, test: DataDir) -> Trials:
    """Pair every model with every test that shares no recording with it. Targets are the same person."""
    tests = [(utterance, test.person(utterance), test.source(utterance)) for utterance in sorted(test.utt2spk)]

    def rows() -> Iterator[tuple[str, str, bool]]:
        for model, utterances in enroll.spk2utt().items():
            model_person = enroll.person(utterances[0])
            model_sources = set(map(enroll.source, utterances))
            for utterance, person, source in tests:
                if source not in model_sources:
                    yield model, utterance, person == model_person

    return make_trials(rows())
