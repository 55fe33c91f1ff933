"""Who is behind each model and each test."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Ints
from bagvox.errors import Problems
from bagvox.io.names import person_in
from bagvox.io.trials import Trials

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
    links: list[Link] = [
        (("model", name), ("person", spk2person[name])) for name in trials.models if name in spk2person
    ]
    links += [(("test", name), ("person", utt2person[name])) for name in trials.tests if name in utt2person]
    inferred = len(links) < len(trials.models) + len(trials.tests)

    def contradictions(people: People) -> Ints:
        same = people.of_model[trials.model_index] == people.of_test[trials.test_index]
        return np.flatnonzero(same != trials.targets)

    if not inferred:
        people, problems = People(*_connect(trials, links), inferred), Problems()
        trials.complain(problems, contradictions(people), CONTRADICTION)
        problems.raise_if_any()
        return people
    named = [(side, person_in(side[1])) for side in _nodes(trials)]
    if not links and all(person for _, person in named):
        people = People(*_connect(trials, [(side, ("person", person)) for side, person in named]), inferred=False)
        if not len(contradictions(people)):
            return people
    hints = [*hints, *((("model", name), ("test", name)) for name in set(trials.models).intersection(trials.tests))]
    targets = zip(trials.model_index[trials.targets], trials.test_index[trials.targets], strict=True)
    links += [(("model", trials.models[model]), ("test", trials.tests[test])) for model, test in targets]
    hinted, plain = (People(*_connect(trials, each), inferred) for each in ([*links, *hints], links))
    return hinted if len(contradictions(hinted)) == len(contradictions(plain)) else plain


def _nodes(trials: Trials) -> list[tuple[str, str]]:
    return [*(("model", name) for name in trials.models), *(("test", name) for name in trials.tests)]


def _connect(trials: Trials, links: list[Link]) -> tuple[Ints, Ints]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    named = _nodes(trials)
    numbers = {node: number for number, node in enumerate(named)}
    ends = np.array([numbers.setdefault(node, len(numbers)) for link in links for node in link], np.int32)
    graph = coo_array((np.ones(len(links), bool), (ends[::2], ends[1::2])), (len(numbers), len(numbers)))
    people = connected_components(graph, directed=False)[1]  # numbered in the order of their first node
    return people[: len(trials.models)], people[len(trials.models) : len(named)]
