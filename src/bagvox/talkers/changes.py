"""Finding where the talker changes, far more finely than windows can.

Each step of speech gets evidence for each voice from the windows that cover it, and from a Gaussian of that voice's
cepstra in this recording. The Viterbi algorithm then finds the best sequence of voices, at a cost for each change.
"""

from collections.abc import Sequence

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.talkers.channels import Channel
from bagvox.talkers.windows import Windows

CEPSTRA = 24  # the first so many make a voice's Gaussian
PRIOR_STEPS = 100  # each voice's Gaussian is drawn towards everyone's, as if by so many steps
BLOCK_STEPS = 5  # the talker may change once in so many
PAUSE_STEPS = 10  # and does so more readily after a pause of this length
# The evidence of a step, and the costs, are in the same arbitrary unit.
COSINE_WEIGHT = 10.0
GAUSSIAN_WEIGHT = 1.0
CHANGE_COST = 100.0
COST_AFTER_PAUSE = 30.0


def voice_of_each_step(channels: Sequence[Channel], windows: Windows, centres: Floats) -> list[Ints]:
    """Return the voice of each of every channel's `speech_steps`, given the voices' centres [voices, size]."""
    if len(centres) == 1:
        return [np.zeros(len(channel.speech_steps), int) for channel in channels]
    cosines = [_cosines_by_step(windows, place, channel, centres) for place, channel in enumerate(channels)]
    cepstra = [channel.cepstra[channel.speech_steps, :CEPSTRA].astype(float) for channel in channels]
    gaussians = _Gaussians(np.concatenate(cepstra), np.concatenate(cosines).argmax(axis=1), len(centres))
    voices = []
    for channel, channel_cosines, channel_cepstra in zip(channels, cosines, cepstra, strict=True):
        evidence = COSINE_WEIGHT * channel_cosines + GAUSSIAN_WEIGHT * gaussians.log_likelihoods(channel_cepstra)
        voices.append(_best_sequence(evidence, channel.speech_steps))
    return voices


def _cosines_by_step(windows: Windows, place: int, channel: Channel, centres: Floats) -> Floats:
    """Return the mean cosine [steps, voices] with each centre of the windows that cover a step."""
    sums = np.zeros((len(channel.speech_steps), len(centres)))
    counts = np.zeros((len(channel.speech_steps), 1))
    for number in np.flatnonzero(windows.channels == place):
        sums[windows.spans[number]] += centres @ windows.vectors[number]
        counts[windows.spans[number]] += 1
    return sums / np.maximum(counts, 1)


class _Gaussians:
    """A Gaussian with a full covariance for each voice."""

    def __init__(self, cepstra: Floats, voices: Ints, count: int) -> None:
        common_mean = cepstra.mean(axis=0)
        common_covariance = np.cov(cepstra.T) + 1e-3 * np.eye(cepstra.shape[1])
        self._means = []
        self._whitenings = []
        for voice in range(count):
            rows = cepstra[voices == voice]
            mean = rows.mean(axis=0) if len(rows) else common_mean
            squares = (rows - mean).T @ (rows - mean)
            covariance = (squares + PRIOR_STEPS * common_covariance) / (len(rows) + PRIOR_STEPS)
            self._means.append(mean)
            self._whitenings.append(np.linalg.inv(np.linalg.cholesky(covariance)))

    def log_likelihoods(self, cepstra: Floats) -> Floats:
        """Return them [steps, voices], but for a constant."""
        columns = []
        for mean, whitening in zip(self._means, self._whitenings, strict=True):
            distances = np.square((cepstra - mean) @ whitening.T).sum(axis=1)
            columns.append(np.log(whitening.diagonal()).sum() - distances / 2)
        return np.column_stack(columns)


def _best_sequence(evidence: Floats, steps: Ints) -> Ints:
    """Return the voice of each step, from the evidence [steps, voices] and the steps' numbers in the recording."""
    if not len(steps):
        return np.zeros(0, int)
    follows_pause = np.diff(steps, prepend=steps[0]) > PAUSE_STEPS
    starts = np.flatnonzero(follows_pause | (np.arange(len(steps)) % BLOCK_STEPS == 0))
    costs = np.where(follows_pause[starts], COST_AFTER_PAUSE, CHANGE_COST)
    blocks = np.add.reduceat(evidence, starts)

    totals = np.zeros(evidence.shape[1])  # of the best sequence so far that ends in each voice
    leaders = np.empty(len(blocks), int)
    changed = np.empty(blocks.shape, bool)
    for number, block in enumerate(blocks):
        leaders[number] = totals.argmax()
        after_change = totals[leaders[number]] - costs[number]
        changed[number] = after_change > totals
        totals = np.maximum(totals, after_change) + block

    voices = np.empty(len(blocks), int)
    voice = totals.argmax()
    for number in reversed(range(len(blocks))):
        voices[number] = voice
        if changed[number, voice]:
            voice = leaders[number]
    return voices.repeat(np.diff(starts, append=len(steps)))
