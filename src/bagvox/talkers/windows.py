"""Short windows of a recording's speech, and their embeddings. Pauses are left out, so a window may span one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats, Ints, unit_rows
from bagvox.extractors.light import light_embeddings
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.speech import STEP
from bagvox.talkers.channels import Channel

WINDOW_STEPS = 75  # 1.5 s
LEAST_STEPS = 15  # a channel with less speech than this has no window
LEVEL_WEIGHT = 0.07  # of each dB beside a light embedding, since a voice in the background is also a quieter one
# Windows overlap by half, unless there is more speech than this. Voices then have windows enough, at half the work.
MOST_OVERLAPPED_SECONDS = 120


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


def embed_windows(channels: Sequence[Channel], extractor: NetworkExtractor | None) -> Windows | None:
    """Embed with a network, or else with light embeddings. Without speech there are no windows."""
    seconds = sum(len(channel.speech_steps) for channel in channels) * STEP
    hop = WINDOW_STEPS / 2 if seconds <= MOST_OVERLAPPED_SECONDS else WINDOW_STEPS
    places = []
    spans = []
    vectors = []
    for place, channel in enumerate(channels):
        channel_spans = _spread_windows(len(channel.speech_steps), hop)
        if channel_spans:
            places += [place] * len(channel_spans)
            spans += channel_spans
            vectors.append(embed_spans(channel, channel_spans, extractor))
    return Windows(np.array(places), spans, np.concatenate(vectors)) if spans else None


def embed_spans(channel: Channel, spans: Sequence[slice], extractor: NetworkExtractor | None) -> Floats:
    """Return a vector of unit length for each of these spans of the channel's `speech_steps`."""
    windows = [channel.speech_steps[span] for span in spans]
    if not extractor:
        levels = 10 * np.log10([channel.powers.take(steps, mode="clip").mean() + 1e-9 for steps in windows])
        vectors = unit_rows(light_embeddings(channel.cepstra, windows))
        return unit_rows(np.column_stack([vectors, LEVEL_WEIGHT * (levels - levels.mean())]))
    bands = extractor.bands(channel.sound)
    frames_per_step = round(STEP / extractor.frame_seconds)
    embeddings = []
    for steps in windows:
        frames = (frames_per_step * steps[:, None] + np.arange(frames_per_step)).ravel()
        embeddings.append(extractor.network.run(bands.take(frames, axis=0, mode="clip")))
    return unit_rows(np.array(embeddings))


def _spread_windows(count: int, hop: float) -> list[slice]:
    """Cover so many steps evenly, from the first to the last."""
    if count < LEAST_STEPS:
        return []
    last_start = count - WINDOW_STEPS
    if last_start < hop / 2:
        return [slice(0, count)]
    starts = np.linspace(0, last_start, round(last_start / hop) + 1).round().astype(int)
    return [slice(start, start + WINDOW_STEPS) for start in starts.tolist()]
