#!/usr/bin/env python3
"""Learn which kinds of voice CAM++ tells apart badly: train_crowding.py OUT.npz MANIFEST...

The result is one matrix. Its quadratic form in an embedding, with a 1 appended, estimates how much higher than usual
strangers of that kind score against each other, in standard deviations. many_voices.py describes the manifests.
docs/vectors.md gives the command that made src/bagvox/recogniser/ready_models/campplus_crowding.npz.
"""

import argparse
from pathlib import Path

import numpy as np
from altered_voices import ALTERATIONS, RATE
from many_voices import Voice, embed, read_samples, read_voices, ready_network

from bagvox.array_files import write_arrays
from bagvox.arrays import Floats
from bagvox.seeds import spread, stream
from bagvox.systems.vectors import CROWDING
from bagvox.threads import side_by_side

SEXES = ("female", "male")
ALTERED_PEOPLE = 70  # of each sex
LONGEST = 6 * RATE  # samples of an altered clip
RIDGE = 1.0
LINEAR_WEIGHT = 0.3  # in the kernel (x . y + this) ** 2
VARIANCE_FLOOR = 0.3  # of the mean variance, for the distance from ordinary voices

# The estimate is a sum of two, less a constant, all as cosines. A regression knows the alterations, but shrinks its
# answers. The distance from ordinary voices also grows with what no alteration imitates.
REGRESSION_WEIGHT = 1.875
DISTANCE_WEIGHT = 0.625
ORDINARY = 0.05


def altered(voices: list[Voice], alteration: str) -> Floats:
    """Return the embeddings [voices, size] of these people's altered clips, where those still hold speech."""
    network = ready_network()

    def hear(voice: Voice) -> tuple[Floats, float] | None:
        rng = stream(0, f"{alteration} {voice.path.parent.name} {voice.path.name}")
        return embed(network, ALTERATIONS[alteration](read_samples(voice.path), rng)[:LONGEST])

    return np.array([found[0] for found in side_by_side(hear, voices) if found])


def strangers_scores(group: Floats) -> Floats:
    """Return each voice's scores against the others of its group: [voices, voices - 1]."""
    scores = group @ group.T
    return scores[~np.eye(len(group), dtype=bool)].reshape(len(group), -1)


def high_scores(group: Floats) -> Floats:
    """Return the score that about one in a hundred of the group would pass, against each of its voices."""
    scores = strangers_scores(group)
    return np.asarray(scores.mean(axis=1) + 2.3 * scores.std(axis=1))


def regression(vectors: Floats, targets: Floats) -> Floats:
    """Fit a quadratic form to the targets, by ridge regression with a quadratic kernel."""
    kernel = (vectors @ vectors.T + LINEAR_WEIGHT) ** 2
    weights = np.linalg.solve(kernel + RIDGE * np.eye(len(vectors)), targets)
    extended = np.column_stack([vectors, np.full(len(vectors), LINEAR_WEIGHT)])
    return np.asarray(extended.T * weights @ extended)


def relative_distance(vectors: Floats) -> Floats:
    """Return the quadratic form of the squared Mahalanobis distance from these vectors, over its usual value.

    The usual value is found on one fifth of the people, from the other four.
    """

    def distance(known: Floats) -> Floats:
        covariance = np.cov(known.T)
        covariance += VARIANCE_FLOOR * covariance.diagonal().mean() * np.eye(len(covariance))
        centring = np.column_stack([np.eye(len(covariance)), -known.mean(axis=0)])
        return np.asarray(centring.T @ np.linalg.solve(covariance, centring))

    is_held_out = np.arange(len(vectors)) % 5 == 0
    held_out = np.column_stack([vectors[is_held_out], np.ones(is_held_out.sum())])
    usual = np.vecdot(held_out @ distance(vectors[~is_held_out]), held_out).mean()
    return np.asarray(distance(vectors) / usual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    arguments = parser.parse_args()

    voices = read_voices(arguments.manifests)
    by_sex = [[voice for voice in voices if voice.sex == sex] for sex in SEXES]
    ordinary = [np.array([voice.vector for voice in group]) for group in by_sex]
    unusual = [altered(spread(group, ALTERED_PEOPLE), alteration) for alteration in ALTERATIONS for group in by_sex]

    usual_high_score = np.concatenate([high_scores(group) for group in ordinary]).mean()
    targets = np.concatenate([high_scores(group) for group in ordinary + unusual]) - usual_high_score
    form = REGRESSION_WEIGHT * regression(np.concatenate(ordinary + unusual), targets)
    form += DISTANCE_WEIGHT * relative_distance(np.array([voice.vector for voice in voices]))
    form[-1, -1] -= DISTANCE_WEIGHT + ORDINARY

    deviation = np.concatenate([strangers_scores(group).ravel() for group in ordinary]).std()
    write_arrays(arguments.out, {CROWDING: (form / deviation).astype(np.float32)})
    print(f"{arguments.out}: from {len(voices)} people, and {sum(map(len, unusual))} altered clips")


if __name__ == "__main__":
    main()
