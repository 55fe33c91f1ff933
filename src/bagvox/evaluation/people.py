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

type Node = tuple[str, str]  # a kind of thing and its name, such as ("model", "ada") or ("recording", "a.wav")
type Link = tuple[Node, Node]  # two things that belong to one person


@dataclass(frozen=True)
class People:
    """The number of the person behind each model and each test of a trial list.

    People are numbered in the order of their first model or test by name, whatever the order of the trials.
    """

    of_model: Ints  # [models]
    of_test: Ints  # [tests]
    inferred: bool  # whether they had to be worked out from the target trials
    names: Sequence[str] = ()  # as given, or else that of each person's first model or test

    @property
    def count(self) -> int:
        return int(max(self.of_model.max(), self.of_test.max())) + 1

    def of_trials(self, trials: Trials) -> tuple[Ints, Ints]:
        """Return the person behind each trial's model, and the person behind each trial's test."""
        return self.of_model[trials.model_index], self.of_test[trials.test_index]


def find_people(
    trials: Trials, spk2person: Mapping[str, str], utt2person: Mapping[str, str], hints: Iterable[Link] = ()
) -> People:
    """Take people from the two lists, or from names like VoxCeleb's, or else infer them from the targets and the hints.

    Names count only if they agree with every label.
    """
    assert trials.targets is not None
    listed = [*map(spk2person.get, trials.models), *map(utt2person.get, trials.tests)]
    if all(listed):
        people = _numbered(trials, listed)
        problems = Problems()
        trials.complain(problems, _contradictions(trials, people), CONTRADICTION)
        problems.raise_if_any()
        return people

    if not any(listed):
        named = [*map(person_in, trials.models), *map(person_in, trials.tests)]
        if all(named):
            people = _numbered(trials, named)
            if not len(_contradictions(trials, people)):
                return people
    return _inferred(trials, listed, hints)


def _contradictions(trials: Trials, people: People) -> Ints:
    """Return the rows of the trials whose labels disagree with these people."""
    model_people, test_people = people.of_trials(trials)
    return np.flatnonzero((model_people == test_people) != trials.targets)


def _numbered(trials: Trials, names: Sequence[str | None]) -> People:
    """Number the people, given the name of the person behind each model, and then behind each test."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    people = np.fromiter(map(numbers.__getitem__, names), np.int32)
    models = len(trials.models)
    return People(people[:models], people[models:], inferred=False, names=list(map(str, numbers)))


def _inferred(trials: Trials, listed: Sequence[str | None], hints: Iterable[Link]) -> People:
    """Join the models and tests that a target trial, a line of the lists or a hint connects.

    This overcounts: it cannot join two models of one person that nothing connects. Hints, such as a shared
    recording, are dropped if they would put one person on both sides of a nontarget trial.
    """
    nodes = [("model", name) for name in trials.models] + [("test", name) for name in trials.tests]
    links: list[Link] = [(node, ("person", person)) for node, person in zip(nodes, listed, strict=True) if person]
    for model, test in zip(trials.model_index[trials.targets], trials.test_index[trials.targets], strict=True):
        links.append((("model", trials.models[model]), ("test", trials.tests[test])))

    hints = list(hints)
    for name in set(trials.models).intersection(trials.tests):
        hints.append((("model", name), ("test", name)))

    with_hints = _connected(trials, nodes, links + hints)
    without_hints = _connected(trials, nodes, links)
    if len(_contradictions(trials, with_hints)) == len(_contradictions(trials, without_hints)):
        return with_hints
    return without_hints


def _connected(trials: Trials, nodes: list[Node], links: list[Link]) -> People:
    """Make a person of each connected part of the graph. `nodes` are the models, and then the tests."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers = {node: number for number, node in enumerate(nodes)}
    starts = []
    ends = []
    for start, end in links:
        starts.append(numbers.setdefault(start, len(numbers)))
        ends.append(numbers.setdefault(end, len(numbers)))
    edges = (np.array(starts, np.int32), np.array(ends, np.int32))
    graph = coo_array((np.ones(len(links), bool), edges), (len(numbers), len(numbers)))

    _, components = connected_components(graph, directed=False)  # numbered in the order of their first node
    people = components[: len(nodes)]
    _, first_nodes = np.unique(people, return_index=True)
    names = [nodes[first][1] for first in first_nodes]
    models = len(trials.models)
    return People(people[:models], people[models:], inferred=True, names=names)
