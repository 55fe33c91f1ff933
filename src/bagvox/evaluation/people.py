"""Who is behind each model and each test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Ints
from bagvox.errors import Problems
from bagvox.trials.names import person_in
from bagvox.trials.trial_list import Trials

CONTRADICTION = (
    "the label of {model} {test} contradicts who speaks in them, as the speakers or the person lists have it"
)

Link = tuple[tuple[str, str], tuple[str, str]]  # two things of one person, such as ("model", name)


@dataclass(frozen=True)
class People:
    """People are numbered in the order of their first model or test by name, whatever the trials' order."""

    of_model: Ints  # for each of the trials' models
    of_test: Ints
    inferred: bool
    names: Sequence[str] = ()  # as given, or else that of each one's first model or test

    @property
    def count(self) -> int:
        return int(max(self.of_model.max(), self.of_test.max())) + 1


def find_people(
    trials: Trials, spk2person: Mapping[str, str], utt2person: Mapping[str, str], hints: Iterable[Link] = ()
) -> People:
    """Take people from the two lists, or from names like VoxCeleb's, or else infer them from the targets and the hints.

    Names count only if they agree with every label.
    Inference overcounts: it cannot join two models of one person that no target trial connects. Hints, such
    as a shared recording, are dropped if they would put one person on both sides of a nontarget trial.
    """
    assert trials.targets is not None
    listed = [*map(spk2person.get, trials.models), *map(utt2person.get, trials.tests)]

    def contradictions(people: People) -> Ints:
        same = people.of_model[trials.model_index] == people.of_test[trials.test_index]
        return np.flatnonzero(same != trials.targets)

    if all(listed):
        trials.complain(problems := Problems(), contradictions(people := _numbered(trials, listed)), CONTRADICTION)
        problems.raise_if_any()
        return people
    named = [] if any(listed) else [*map(person_in, trials.models), *map(person_in, trials.tests)]
    if named and all(named) and not len(contradictions(people := _numbered(trials, named))):
        return people
    links: list[Link] = [(node, ("person", who)) for node, who in zip(_nodes(trials), listed, strict=True) if who]
    hints = [*hints, *((("model", name), ("test", name)) for name in set(trials.models).intersection(trials.tests))]
    targets = zip(trials.model_index[trials.targets], trials.test_index[trials.targets], strict=True)
    links += [(("model", trials.models[model]), ("test", trials.tests[test])) for model, test in targets]
    hinted, plain = (_connect(trials, each) for each in ([*links, *hints], links))
    return hinted if len(contradictions(hinted)) == len(contradictions(plain)) else plain


def _numbered(trials: Trials, people: Sequence[str | None]) -> People:
    """From the person of each model, and then of each test."""
    numbers = {person: number for number, person in enumerate(dict.fromkeys(people))}
    found = np.fromiter(map(numbers.__getitem__, people), np.int32)
    return People(found[: len(trials.models)], found[len(trials.models) :], False, list(map(str, numbers)))


def _nodes(trials: Trials) -> list[tuple[str, str]]:
    return [*(("model", name) for name in trials.models), *(("test", name) for name in trials.tests)]


def _connect(trials: Trials, links: list[Link]) -> People:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = _nodes(trials)
    numbers = {node: number for number, node in enumerate(named)}
    ends = np.array([numbers.setdefault(node, len(numbers)) for link in links for node in link], np.int32)
    graph = coo_array((np.ones(len(links), bool), (ends[::2], ends[1::2])), (len(numbers), len(numbers)))
    people = connected_components(graph, directed=False)[1]  # numbered in the order of their first node
    names = [named[first][1] for first in np.unique(people[: len(named)], return_index=True)[1]]
    return People(people[: len(trials.models)], people[len(trials.models) : len(named)], True, names)
