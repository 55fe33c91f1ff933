"""The one shape that stage 0 gives every corpus: three data directories and a trial list."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bagvox.errors import BagvoxError, Problems
from bagvox.io.datadir import DataDir
from bagvox.io.sources import Source
from bagvox.io.tables import Table
from bagvox.io.trials import Trials, make_trials
from bagvox.settings.options import Options
from bagvox.steps.context import Context

SETS = ("background", "enroll", "test")


@dataclass(frozen=True)
class Request:
    """What the user asked for. A script's `prepare(request)` returns a `Corpus`."""

    name: str
    corpus_dir: Path | None
    data: Path  # where the lists will be written
    seed: int
    context: Context
    problems: Problems = field(default_factory=Problems)  # reported together with stage 0's own checks

    @property
    def directory(self) -> Path:
        """The `--corpus-dir`, for corpora that need one."""
        if self.corpus_dir is None:
            raise BagvoxError(f"--corpus {self.name} needs --corpus-dir DIR")
        if not self.corpus_dir.is_dir():
            raise BagvoxError(f"--corpus-dir {self.corpus_dir} is not a directory")
        return self.corpus_dir

    def options(self, cls: type[Options]) -> Options:
        """The section of the settings that has the corpus's name."""
        return self.context.settings.section(self.name, "corpus", cls)


@dataclass
class Corpus:
    description: str  # heads every result
    background: DataDir
    enroll: DataDir
    test: DataDir
    trials: Trials
    notes: list[str] = field(default_factory=list)  # what a reader of the results should know
    synthetic: bool = False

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


def data_dir(recordings: Iterable[Recording], anonymous: bool = False) -> DataDir:
    """List recordings. Tests are `anonymous`: each is its own speaker, and only `utt2person` says who it is."""
    data = DataDir(wav=Table(origin="audio"))
    for each in recordings:
        speaker, person = each.name if anonymous else each.speaker, each.person or each.speaker
        for name in (each.name, speaker, person):
            if name.split() != [name]:
                raise BagvoxError(f"{each.path}: the name {name!r} must be one word")
        if each.name in data.utt2spk:
            raise BagvoxError(f"{each.path} and {data.wav[each.name]} are both named {each.name}")
        data.utt2spk[each.name] = speaker
        data.wav[each.name] = Source(str(each.path.absolute()), each.channel).entry()
        (data.utt2person if anonymous else data.spk2person)[speaker] = person
        if each.sex:
            data.spk2gender[speaker] = each.sex
    return data


def all_pairs(enroll: DataDir, test: DataDir) -> Trials:
    """Every model against every test. A trial is a target when both are the same person."""
    models = {model: enroll.spk2person.get(model, model) for model in enroll.spk2utt()}
    tests = {name: test.utt2person.get(name, test.utt2spk[name]) for name in sorted(test.utt2spk)}
    return make_trials((model, name, person == who) for model, person in models.items() for name, who in tests.items())
