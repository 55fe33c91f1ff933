"""Which channels and sound tracks of a file are heard apart, and which are mixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bagvox.arrays import Bools, Floats, Ints
from bagvox.audio.sources import MIX
from bagvox.extractors.light import light_cepstra
from bagvox.features.sound import Sound
from bagvox.features.speech import DETECTORS, STEP

SMOOTHING_STEPS = 11  # over which a channel's level is taken
FINE_STEPS = 3  # and over which its rises and falls are
DIFFERENT_DB = 10  # two channels carry the same, unless their levels are this far apart at times
LEAST_STEPS = 25  # for which they must be, and of speech that a channel must have
# Where two channels have speech at once and their levels rise and fall together, one holds the other's echo.
ECHO_CORRELATION = 0.3
ECHO_SIGNIFICANCE = 4  # and so many times what chance gives
LONGEST_DELAY_STEPS = 25  # half a second


@dataclass(frozen=True)
class Channel:
    """One channel of a recording, or the mix of all."""

    sound: Sound
    number: int = MIX  # from 1
    is_echo: Bools | None = None  # for each of the detector's steps

    @cached_property
    def cepstra(self) -> Floats:
        """A row for each of the detector's steps."""
        cepstra = light_cepstra(self.sound)
        return cepstra.take(np.arange(len(_speech(self.sound))), axis=0, mode="clip")

    @cached_property
    def powers(self) -> Floats:
        """The mean square of the samples in each step."""
        return _powers(self.sound)

    @cached_property
    def speech_steps(self) -> Ints:
        """The numbers of the steps that hold this channel's own speech."""
        steps = np.flatnonzero(_speech(self.sound))
        if self.is_echo is None:
            return steps
        return steps[~self.is_echo.take(steps, mode="clip")]


def channels_apart(sounds: Sequence[Sound]) -> list[Channel]:
    """Return the channels that have speech of their own. If all carry much the same, there are none: mix them."""
    powers = _side_by_side([_powers(sound) for sound in sounds])
    fine_levels = _smoothed_levels(powers, FINE_STEPS)
    changes = fine_levels - np.roll(fine_levels, FINE_STEPS, axis=1)
    levels = _smoothed_levels(powers, SMOOTHING_STEPS)
    distinct: list[int] = []
    for place in range(len(sounds)):
        if all(_differ(levels[place], levels[other]) for other in distinct):
            distinct.append(place)
    if len(distinct) == 1:
        return []

    speech = np.zeros(powers.shape, bool)
    for place in distinct:
        heard = _speech(sounds[place])[: powers.shape[1]]
        speech[place, : len(heard)] = heard
    channels = []
    for place in distinct:
        is_echo = np.zeros(powers.shape[1], bool)
        for other in distinct:
            delay = _echo_delay(changes, speech, place, other) if other != place else None
            if delay is not None:
                is_echo |= _delayed(speech[other], delay) & (_delayed(levels[other], delay) > levels[place])
        channels.append(Channel(sounds[place], place + 1, is_echo))
    return [channel for channel in channels if len(channel.speech_steps) >= LEAST_STEPS]


def _speech(sound: Sound) -> Bools:
    """Return what any version of the detector hears, since no model must be given speech that was not looked at."""
    return np.asarray(np.any([sound.speech(version) for version in DETECTORS], axis=0))


def _differ(first: Floats, second: Floats) -> bool:
    return bool(np.count_nonzero(np.abs(first - second) > DIFFERENT_DB) >= LEAST_STEPS)


def _echo_delay(changes: Floats, speech: Bools, place: int, other: int) -> int | None:
    """Return by how many steps one channel's level follows another's, if it does. Arrays are [channels, steps]."""
    best_delay = None
    best_correlation = ECHO_CORRELATION
    for delay in range(LONGEST_DELAY_STEPS + 1):
        both = speech[place] & _delayed(speech[other], delay)
        if not both.any():
            continue
        first = changes[place, both]
        second = _delayed(changes[other], delay)[both]
        correlation = first @ second / max(float(np.linalg.norm(first) * np.linalg.norm(second)), 1e-9)
        if correlation > max(best_correlation, ECHO_SIGNIFICANCE / np.sqrt(len(first))):
            best_delay = delay
            best_correlation = correlation
    return best_delay


def _delayed(steps: NDArray[Any], delay: int) -> NDArray[Any]:
    return np.pad(steps, (delay, 0), mode="edge")[: len(steps)]


def _powers(sound: Sound) -> Floats:
    """Return the mean square of the samples in each step."""
    samples = sound.at(sound.rate)
    starts = np.arange(0, len(samples), STEP * sound.rate).astype(int)
    return np.asarray(np.add.reduceat(np.square(samples), starts[starts < len(samples)]) / (STEP * sound.rate))


def _side_by_side(powers: Sequence[Floats]) -> Floats:
    """Return [channels, steps]. A channel that ends early is silent from there on."""
    steps = max(SMOOTHING_STEPS, *map(len, powers))
    return np.array([np.pad(power, (0, steps - len(power))) for power in powers])


def _smoothed_levels(powers: Floats, steps: int) -> Floats:
    """Return levels in dB, each over so many steps. Nothing counts that is 50 dB below the loudest of any channel."""
    sums = np.array([np.convolve(power, np.ones(steps), "same") for power in powers])
    return np.asarray(10 * np.log10(sums + 1e-5 * sums.max() + 1e-9))
