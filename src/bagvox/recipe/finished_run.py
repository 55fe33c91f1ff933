"""A finished run as evaluation sees it: its lists, its people and its systems' scores."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.descriptions import read_description
from bagvox.evaluation.people import Link, People, find_people
from bagvox.files import digest
from bagvox.kaldi.datadir import read_data_dir
from bagvox.recipe.storage.members import read_members
from bagvox.settings.sharing import ensembles
from bagvox.systems import System
from bagvox.trials.reading import read_scores, read_trials
from bagvox.trials.trial_list import Trials


class Run:
    def __init__(
        self, data: Path, exp: Path, systems: Sequence[System], outside: Mapping[str, Path] | None = None
    ) -> None:
        """`outside` has the score files of other people's systems."""
        self.data, self.exp = data, exp
        self.files = {each.name: exp / "scores" / each.name for each in systems} | dict(outside or {})
        self.systems = {system.name: system for system in systems}
        self.enroll, self.test = read_data_dir(data / "enroll"), read_data_dir(data / "test")
        self._scores: dict[str, Floats] = {}
        self.spelling_notes: list[str] = []  # on the score files that have been read
        owners = ensembles(systems)
        self._scoring = {each.name: exp / "scoring" / owners[each.name].name for each in systems}
        self._descriptions = [read_description(path, "scoring") for path in dict.fromkeys(self._scoring.values())]

    def state(self) -> object:
        """What changes when any figure could."""
        return self.lists_state(), {name: digest(path) for name, path in self.files.items()}, self._descriptions

    def lists_state(self) -> object:
        return digest(self.data / "trials"), vars(self.enroll), vars(self.test)

    @cached_property
    def trials(self) -> Trials:
        return read_trials(self.data / "trials")

    @cached_property
    def people(self) -> People:
        return find_people(self.trials, self.enroll.spk2person, self.test.utt2person, self._hints())

    def scores(self, system: str) -> Floats:
        if system not in self._scores:
            self._scores[system] = read_scores(self.files[system], self.trials, self.spelling_notes)
        return self._scores[system]

    def members(self, system: str) -> Floats:
        """The scores [trials, members] of each codebook or replicate."""
        return read_members(self._scoring[system], self.trials, self.systems[system])

    def scoring_id(self, system: str) -> str:
        return str(read_description(self._scoring[system], "scoring")["id"])

    def notes(self, system: str) -> list[str]:
        return list(read_description(self._scoring[system], "scoring")["notes"])

    def voters(self, system: str) -> Floats | None:
        return self.members(system) if system in self.systems and self.systems[system].votes else None

    def by_sex(self) -> dict[str, Bools]:
        """The trials between men and those between women, where each has both kinds.

        A test of unknown sex has that of its person's models, or else goes with every model that it meets.
        """
        trials, people = self.trials, self.people
        assert trials.targets is not None
        models = [self.enroll.spk2gender.get(model, "") for model in trials.models]
        of_person = {person: sex for person, sex in zip(people.of_model, models, strict=True) if sex}
        tests = [
            self.test.spk2gender.get(self.test.utt2spk[test]) or of_person.get(person, "")
            for test, person in zip(trials.tests, people.of_test, strict=True)
        ]
        subsets = {
            name: np.isin(models, [sex])[trials.model_index] & np.isin(tests, [sex, ""])[trials.test_index]
            for name, sex in (("men", "m"), ("women", "f"))
        }
        return {name: subset for name, subset in subsets.items() if len(np.unique(trials.targets[subset])) == 2}

    def gathered(self, field: str) -> list[str]:
        """The notes, or the names without speech, of all the ensembles."""
        return list(dict.fromkeys(item for description in self._descriptions for item in description.get(field, ())))

    def _hints(self) -> Iterator[Link]:
        for utterance, speaker in self.test.utt2spk.items():
            yield ("test", utterance), ("speaker", speaker)
        for kind, data in (("model", self.enroll), ("test", self.test)):
            for utterance, speaker in data.utt2spk.items():
                yield (kind, speaker if kind == "model" else utterance), ("recording", repr(data.source(utterance)))
