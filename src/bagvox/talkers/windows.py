"""Short windows of a recording's speech, and their embeddings. Pauses are left out, so a window may span one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, unit_rows
from bagvox.extractors.light import light_embeddings
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.speech import STEP
from bagvox.talkers.channels import Channel

WINDOW_STEPS = 75  # 1.5 s
LEAST_STEPS = 15  # a channel with less speech than this has no window
# Windows are first laid end to end. Then one more is put between each two, except where that would add little: with
# more speech than this, so that voices have windows enough,
MOST_OVERLAPPED_SECONDS = 120
# or where a network finds at least this cosine between all of them, so that there is plainly one voice.
ONE_VOICE_COSINE = 0.37


@dataclass(frozen=True)
class Windows:
    """The windows of all a recording's channels, one channel after another."""

    channels: Ints  # [windows]: the place of each one's channel
    spans: list[slice]  # of that channel's `speech_steps`
    vectors: Floats  # [windows, size], at unit length

    @property
    def overlaps_next(self) -> Bools:
        starts = np.array([span.start for span in self.spans])
        stops = np.array([span.stop for span in self.spans])
        shares_much = stops[:-1] - starts[1:] > WINDOW_STEPS // 4
        return np.append(shares_much & (self.channels[:-1] == self.channels[1:]), False)


class _Embedder:
    """Embeds windows of one channel: with a network, or else as light embeddings."""

    def __init__(self, channel: Channel, extractor: NetworkExtractor | None) -> None:
        self._channel = channel
        self._extractor = extractor
        self._bands = extractor.bands(channel.sound) if extractor else None

    def __call__(self, spans: Sequence[slice]) -> Floats:
        windows = [self._channel.speech_steps[span] for span in spans]
        if self._extractor is None or self._bands is None:
            return unit_rows(light_embeddings(self._channel.cepstra, windows))
        frames_per_step = round(STEP / self._extractor.frame_seconds)
        vectors = []
        for steps in windows:
            frames = (frames_per_step * steps[:, None] + np.arange(frames_per_step)).ravel()
            vectors.append(self._extractor.network.run(self._bands.take(frames, axis=0, mode="clip")))
        return unit_rows(np.array(vectors))


def embed_windows(channels: Sequence[Channel], extractor: NetworkExtractor | None) -> Windows | None:
    """Embed with a network, or else with light embeddings. Without speech there are no windows."""
    is_short = sum(len(channel.speech_steps) for channel in channels) * STEP <= MOST_OVERLAPPED_SECONDS
    places = []
    all_spans = []
    all_vectors = []
    for place, channel in enumerate(channels):
        spans = _end_to_end(len(channel.speech_steps))
        if not spans:
            continue
        embed = _Embedder(channel, extractor)
        vectors = embed(spans)
        is_plain = extractor and len(channels) == 1 and is_short and (vectors @ vectors.T).min() >= ONE_VOICE_COSINE
        if is_short and not is_plain:
            spans, vectors = _with_windows_between(spans, vectors, embed)
        places += [place] * len(spans)
        all_spans += spans
        all_vectors.append(vectors)
    return Windows(np.array(places), all_spans, np.concatenate(all_vectors)) if all_spans else None


def _end_to_end(count: int) -> list[slice]:
    """Cover so many steps evenly with windows, from the first to the last. They may overlap or part a little."""
    if count < LEAST_STEPS:
        return []
    last_start = count - WINDOW_STEPS
    if last_start < WINDOW_STEPS / 3:
        return [slice(0, count)]
    starts = np.linspace(0, last_start, round(last_start / WINDOW_STEPS + 0.2) + 1).round().astype(int)
    return [slice(start, start + WINDOW_STEPS) for start in starts.tolist()]


def _with_windows_between(spans: list[slice], vectors: Floats, embed: _Embedder) -> tuple[list[slice], Floats]:
    """Add a window halfway between each two that do not overlap much as it is."""
    starts = [(a.start + b.start) // 2 for a, b in pairwise(spans) if b.start - a.start > 2 * WINDOW_STEPS / 3]
    if not starts:
        return spans, vectors
    between = [slice(start, start + WINDOW_STEPS) for start in starts]
    all_spans = spans + between
    order = np.argsort([span.start for span in all_spans])
    return [all_spans[number] for number in order], np.concatenate([vectors, embed(between)])[order]
