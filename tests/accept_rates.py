"""How often a model accepts pairs of real recordings."""

import numpy as np

from bagvox.api import BagvoxError
from bagvox.recogniser.rule import Verdicts
from bagvox.recogniser.support import default_aim
from bagvox.recogniser.voiceprint import enough


def accepted(model, people):
    """The percent of false pairs and of true pairs accepted, given two files of each person."""

    def voiceprint(path):
        try:
            return enough(model.voiceprint(path), path)
        except BagvoxError:
            return None

    heard = {(n, side): found for side in (0, 1) for n, own in enumerate(people) if (found := voiceprint(own[side]))}
    person, side = np.array(list(heard)).reshape(-1, 2).T
    first, second = np.nonzero((side[:, None] == 0) & (side == 1))
    accepts = np.zeros((len(people), len(people)), bool)
    if len(first):  # all the pairs at once, each judged as a lone comparison
        voiceprints, judge = list(heard.values()), model._judge
        speech = judge._side(voiceprints, [model._matcher.distance_from_background(each) for each in voiceprints])
        scores = model.scores_among(voiceprints)[first, second].astype(float)
        rate = default_aim(model.description.supported, model.false_accept)
        verdicts = Verdicts.of(judge._table, scores, speech[first], speech[second], rate)
        accepts[person[first], person[second]] = verdicts.accepted
    return 100 * accepts[~np.eye(len(people), dtype=bool)].mean(), 100 * np.diag(accepts).mean()


def two_longest(root):
    folders = sorted(path for path in root.iterdir() if path.is_dir())[:60]
    return [sorted(folder.iterdir(), key=lambda path: (-path.stat().st_size, path))[:2] for folder in folders]
