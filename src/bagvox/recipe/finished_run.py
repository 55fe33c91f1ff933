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
from bagvox.recipe.sharing import ensembles
from bagvox.recipe.storage.members import read_members
from bagvox.systems import System
from bagvox.trials.reading import read_scores, read_trials
from bagvox.trials.trial_list import Trials


class Run:
    """The data directories and the score files of a run that has been scored. Scores are read when first needed."""

    def __init__(
        self, data: Path, exp: Path, systems: Sequence[System], outside: Mapping[str, Path] | None = None
    ) -> None:
        """`outside` has the score files of other people's systems."""
        self.data = data
        self.exp = exp
        self.systems = {system.name: system for system in systems}
        self.files = {name: exp / "scores" / name for name in self.systems}  # the score file of each system
        self.files.update(outside or {})
        self.enroll = read_data_dir(data / "enroll")
        self.test = read_data_dir(data / "test")
        self.spelling_notes: list[str] = []  # on the score files that have been read
        self._scores: dict[str, Floats] = {}

        # Systems that share an ensemble were scored together, in the directory of its owner.
        owners = ensembles(systems)
        self._scoring = {name: exp / "scoring" / owners[name].name for name in self.systems}
        directories = dict.fromkeys(self._scoring.values())
        self._descriptions = [read_description(directory, "scoring") for directory in directories]

    def state(self) -> object:
        """Return something to fingerprint, which changes whenever any figure could."""
        score_digests = {name: digest(path) for name, path in self.files.items()}
        return self.lists_state(), score_digests, self._descriptions

    def lists_state(self) -> object:
        """Return something to fingerprint, which changes with the trials and the data directories."""
        return digest(self.data / "trials"), vars(self.enroll), vars(self.test)

    @cached_property
    def trials(self) -> Trials:
        return read_trials(self.data / "trials")

    @cached_property
    def people(self) -> People:
        return find_people(self.trials, self.enroll.spk2person, self.test.utt2person, self._hints())

    def scores(self, system: str) -> Floats:
        """Return a system's scores [trials]."""
        if system not in self._scores:
            self._scores[system] = read_scores(self.files[system], self.trials, self.spelling_notes)
        return self._scores[system]

    def members(self, system: str) -> Floats:
        """Return the scores [trials, members] of each codebook or replicate of a system."""
        return read_members(self._scoring[system], self.trials, self.systems[system])

    def voters(self, system: str) -> Floats | None:
        """Return the members' scores if the system identifies by their vote, and otherwise None."""
        if system in self.systems and self.systems[system].votes:
            return self.members(system)
        return None

    def scoring_id(self, system: str) -> str:
        """Return the fingerprint of the work that scored a system."""
        return str(read_description(self._scoring[system], "scoring")["id"])

    def notes(self, system: str) -> list[str]:
        """Return the notes that were made while a system was scored."""
        return list(read_description(self._scoring[system], "scoring")["notes"])

    def gathered(self, field: str) -> list[str]:
        """Join a list that each scoring directory describes, such as "notes" or "silent_tests", without repeats."""
        items: list[str] = []
        for description in self._descriptions:
            items += description.get(field, ())
        return list(dict.fromkeys(items))

    def by_sex(self) -> dict[str, Bools]:
        """Select the trials between "men" and those between "women", where they include targets and nontargets.

        A test of unknown sex has that of its person's models, or else goes with every model that it meets.
        """
        trials = self.trials
        assert trials.targets is not None
        model_sexes = [self.enroll.spk2gender.get(model, "") for model in trials.models]
        person_sexes = {person: sex for person, sex in zip(self.people.of_model, model_sexes, strict=True) if sex}
        test_sexes = []
        for test, person in zip(trials.tests, self.people.of_test, strict=True):
            listed = self.test.spk2gender.get(self.test.utt2spk[test])
            test_sexes.append(listed or person_sexes.get(person, ""))

        subsets = {}
        for name, sex in (("men", "m"), ("women", "f")):
            models = np.isin(model_sexes, [sex])
            tests = np.isin(test_sexes, [sex, ""])
            subset = models[trials.model_index] & tests[trials.test_index]
            if len(np.unique(trials.targets[subset])) == 2:
                subsets[name] = subset
        return subsets

    def _hints(self) -> Iterator[Link]:
        """Link each test to its speaker, and each model and test to its recordings."""
        for utterance, speaker in self.test.utt2spk.items():
            yield ("test", utterance), ("speaker", speaker)
        for utterance, speaker in self.enroll.utt2spk.items():
            yield ("model", speaker), ("recording", repr(self.enroll.source(utterance)))
        for utterance in self.test.utt2spk:
            yield ("test", utterance), ("recording", repr(self.test.source(utterance)))
