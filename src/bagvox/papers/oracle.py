"""The GMM paper's "cheating" choice of one replicate for each model. It reads the test labels."""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, group_rows
from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.seeds import stream


@dataclass(frozen=True)
class Choice:
    replicate: Ints  # for each model
    tied: int  # models whose lowest EER is shared by several replicates
    blind: int  # models without both kinds of trial to choose by


def choose(members: Floats, models: Ints, targets: Bools, usable: Bools) -> Choice:
    """For each model, the replicate with the lowest EER on that model's usable trials.

    Among equals it is the one whose mean target score is furthest above its mean nontarget score. A model
    with nothing to choose by keeps its first replicate.
    """
    replicate, tied, blind = np.zeros(models.max() + 1, int), 0, 0
    for model, all_rows in group_rows(models).items():
        rows = all_rows[usable[all_rows]]
        scores, labels = members[rows].astype(np.float64), targets[rows]
        if labels.all() or not labels.any():
            blind += 1
            continue
        eers = np.round([Ranking(column, labels).figures(Cost())[0] for column in scores.T], 12)
        scores[np.isinf(scores)] = 0  # a trial without speech is the same for every replicate
        margins = scores[labels].mean(axis=0) - scores[~labels].mean(axis=0)
        replicate[model] = np.where(eers == eers.min(), margins, -np.inf).argmax()
        tied += int((eers == eers.min()).sum() > 1)
    return Choice(replicate, tied, blind)


def halve(people: Ints, seed: int) -> Bools:
    """A seeded half of the tests, which holds half of each person's."""
    order = np.lexsort([stream(seed, "halves").random(len(people)), people])
    return np.asarray(np.argsort(order) % 2 == 0)


def chosen_scores(members: Floats, models: Ints, choice: Choice) -> Floats:
    return members[np.arange(len(models)), choice.replicate[models]].astype(np.float64)


def held_out_scores(members: Floats, models: Ints, targets: Bools, half: Bools) -> Floats:
    """Each half of the trials, scored by the replicates chosen on the other half."""
    first, second = (chosen_scores(members, models, choose(members, models, targets, on)) for on in (~half, half))
    return np.where(half, first, second)
