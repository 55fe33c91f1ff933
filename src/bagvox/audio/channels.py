"""Reading every channel of a recording. Those of a second sound track are numbered on from the first's."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from bagvox.audio.blocks import NoSuchChannelError
from bagvox.audio.opening import open_source
from bagvox.audio.reading import AnyAudio, Audio, decode_whole, open_audio
from bagvox.audio.sources import MIX, Source

MOST_CHANNELS = 32


@dataclass(frozen=True)
class Channels:
    mix: Audio  # of the first sound track, or else the one channel that was asked for
    apart: list[Audio]  # each channel in order. It is empty if there is no other to tell from the mix
    number: int = MIX  # of the channel that was asked for

    @property
    def seconds(self) -> float:
        return len(self.mix.samples) / self.mix.rate

    def between(self, start: float, end: float) -> Channels:
        """Return the part between two times, in seconds."""

        def cut(audio: Audio) -> Audio:
            return replace(audio, samples=audio.samples[int(start * audio.rate) : int(end * audio.rate)])

        apart = [cut(audio) for audio in self.apart]
        is_whole = all(len(audio.samples) for audio in apart)
        return Channels(cut(self.mix), apart if is_whole else [], self.number)


def take_channels(audio: AnyAudio | Source, channel: int = MIX) -> Channels:
    """Read all the channels, or just one, counting from 1. A mono file has its one channel under any number."""
    with _opened(audio) as file:
        if channel != MIX:
            return _one_channel(file, channel)
        mix = decode_whole(file, MIX)
        if mix.channels == mix.tracks == 1:
            return Channels(mix, [])
        apart = [decode_whole(file, 1)]
        if mix.tracks == 1 and np.array_equal(apart[0].samples, mix.samples):  # the channels are copies
            return Channels(mix, [])
        with suppress(NoSuchChannelError):
            for number in range(2, MOST_CHANNELS + 1):
                apart.append(decode_whole(file, number))
        return Channels(mix, apart)


def _opened(audio: AnyAudio | Source) -> AbstractContextManager[BinaryIO]:
    return open_source(audio) if isinstance(audio, Source) else open_audio(audio)


def _one_channel(file: BinaryIO, channel: int) -> Channels:
    try:
        return Channels(decode_whole(file, channel), [], channel)
    except NoSuchChannelError as error:
        if error.channels > 1 or channel < 0:
            raise
    return Channels(decode_whole(file, MIX), [])
