"""How often a model accepts pairs of real recordings."""

import numpy as np

from bagvox.api import BagvoxError
from bagvox.recogniser.voiceprint import enough


def accepted(model, people):
    """The percent of false pairs and of true pairs accepted, given two files of each person."""

    def voiceprint(path):
        try:
            return enough(model.voiceprint(path), path)
        except BagvoxError:
            return None

    first, second = ({n: found for n, own in enumerate(people) if (found := voiceprint(own[side]))} for side in (0, 1))
    first = model.templates(first) if first else {}
    accepts, rate = np.zeros((len(people), len(people)), bool), model.description.supported
    for n, test in second.items() if first else ():
        # One call for all, with the risk that gives each comparison the threshold of a lone one.
        for other, decision in model.decide(first, test, min(max(rate, 1) * len(first), 99.9)).items():
            accepts[other, n] = decision.accept is True
    return 100 * accepts[~np.eye(len(people), dtype=bool)].mean(), 100 * np.diag(accepts).mean()


def two_longest(root):
    folders = sorted(path for path in root.iterdir() if path.is_dir())[:60]
    return [sorted(folder.iterdir(), key=lambda path: (-path.stat().st_size, path))[:2] for folder in folders]
