"""A finished run as evaluation sees it: its lists, its people and its systems' scores."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from bagvox.arrays import Floats
from bagvox.evaluation.people import Link, People, find_people
from bagvox.io.datadir import read_data_dir
from bagvox.io.files import digest
from bagvox.io.members import read_members
from bagvox.io.sources import parse_source
from bagvox.io.stored import read_description
from bagvox.io.trials import Trials, read_scores, read_trials
from bagvox.settings.systems import AnySystem, VqSystem, ensembles


class Run:
    def __init__(self, data: Path, exp: Path, systems: Sequence[AnySystem]) -> None:
        self.data, self.exp = data, exp
        self.systems = {system.name: system for system in systems}
        self.enroll, self.test = read_data_dir(data / "enroll"), read_data_dir(data / "test")
        self._scoring = {name: exp / "scoring" / ensemble.name for name, ensemble in ensembles(systems).items()}
        self._descriptions = [read_description(path, "scoring") for path in dict.fromkeys(self._scoring.values())]

    def state(self) -> object:
        """What changes when any figure could."""
        files = [self.data / "trials", *(self.exp / "scores" / name for name in self.systems)]
        return [digest(path) for path in files], vars(self.enroll), vars(self.test), self._descriptions

    @cached_property
    def trials(self) -> Trials:
        return read_trials(self.data / "trials")

    @cached_property
    def people(self) -> People:
        return find_people(self.trials, self.enroll.spk2person, self.test.utt2person, self._hints())

    def scores(self, system: str) -> Floats:
        return read_scores(self.exp / "scores" / system, self.trials)

    def members(self, system: str) -> Floats:
        """The scores [trials, members] of each codebook or replicate."""
        return read_members(self._scoring[system], self.trials, self.systems[system].members)[0]

    def voters(self, system: str) -> Floats | None:
        options = self.systems[system]
        votes = isinstance(options, VqSystem) and options.combine == "vote" and options.members > 1
        return self.members(system) if votes else None

    def gathered(self, field: str) -> list[str]:
        """The notes, or the names without speech, of all the ensembles."""
        return list(dict.fromkeys(item for description in self._descriptions for item in description[field]))

    def _hints(self) -> Iterator[Link]:
        for utterance, speaker in self.test.utt2spk.items():
            yield ("test", utterance), ("speaker", speaker)
        for kind, data in (("model", self.enroll), ("test", self.test)):
            for utterance, speaker in data.utt2spk.items():
                recording = data.segment(utterance).recording
                source = repr(parse_source(data.wav[recording])) if data.wav else recording
                yield (kind, speaker if kind == "model" else utterance), ("recording", source)
