"""The GMM paper's "cheating" choice of one replicate for each model. It reads the test labels.

Throughout, `members` [trials, replicates] holds the scores, `models` [trials] the number of each trial's model, and
`targets` [trials] the labels.
"""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, group_rows
from bagvox.evaluation.cost import Cost
from bagvox.evaluation.detection import Ranking
from bagvox.seeds import stream


@dataclass(frozen=True)
class Choice:
    """The replicate that the oracle keeps for each model, and how often the EER did not decide."""

    replicate: Ints  # [models]
    tied: int  # models whose lowest EER is shared by several replicates
    blind: int  # models without both kinds of trial to choose by


def choose(members: Floats, models: Ints, targets: Bools, usable: Bools) -> Choice:
    """Choose for each model the replicate with the lowest EER on that model's `usable` trials.

    Among equals it is the one whose mean target score is furthest above its mean nontarget score. A model
    with nothing to choose by keeps its first replicate.
    """
    replicate = np.zeros(models.max() + 1, int)
    tied = 0
    blind = 0
    for model, all_rows in group_rows(models).items():
        rows = all_rows[usable[all_rows]]
        labels = targets[rows]
        if labels.all() or not labels.any():
            blind += 1
            continue
        scores = members[rows].astype(np.float64)
        eers = np.round([Ranking(column, labels).figures(Cost())[0] for column in scores.T], 12)
        lowest = eers == eers.min()
        if lowest.sum() > 1:
            tied += 1
        scores[np.isinf(scores)] = 0  # a trial without speech is the same for every replicate
        margins = scores[labels].mean(axis=0) - scores[~labels].mean(axis=0)
        replicate[model] = np.where(lowest, margins, -np.inf).argmax()
    return Choice(replicate, tied, blind)


def halve(people: Ints, seed: int) -> Bools:
    """Mark a random half of each person's tests. `people` [tests] holds the person of each test."""
    shuffle = stream(seed, "halves").random(len(people))
    order = np.lexsort([shuffle, people])
    return np.asarray(np.argsort(order) % 2 == 0)


def chosen_scores(members: Floats, models: Ints, choice: Choice) -> Floats:
    """Score each trial with the replicate chosen for its model."""
    return members[np.arange(len(models)), choice.replicate[models]].astype(np.float64)


def held_out_scores(members: Floats, models: Ints, targets: Bools, half: Bools) -> Floats:
    """Score each half of the trials with the replicates chosen on the other half."""
    chosen_on_rest = choose(members, models, targets, usable=~half)
    chosen_on_half = choose(members, models, targets, usable=half)
    return np.where(
        half, chosen_scores(members, models, chosen_on_rest), chosen_scores(members, models, chosen_on_half)
    )
