"""What can happen to speech on its way into a file: a room, a noise, and a channel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from bagvox.arrays import Floats
from bagvox.errors import require
from bagvox.features import sounds

PEAK = 32000  # on the 16-bit scale

Sounds = Callable[[int, np.random.Generator], Floats]  # draws an impulse response or a noise, at a sample rate


@dataclass(frozen=True, kw_only=True)
class DistortionOptions:
    """The share of copies that get each distortion, and the range of the signal-to-noise ratio in dB."""

    room_share: float
    noise_share: float
    channel_share: float
    min_snr: float = 3
    max_snr: float = 30

    def __post_init__(self) -> None:
        for name in ("room", "noise", "channel"):
            require(0 <= getattr(self, f"{name}_share") <= 1, f"{name}-share must be between 0 and 1")
        require(self.min_snr <= self.max_snr, "min-snr must not be above max-snr")


def distort(
    speech: Floats,
    rate: int,
    options: DistortionOptions,
    rng: np.random.Generator,
    rooms: Sounds = sounds.room,
    noises: Sounds = sounds.noise,
) -> Floats:
    """The speech in a condition that is drawn from `rng`, with the same length and, short of clipping, level."""
    in_room, noisy, coloured = rng.random(3) < (options.room_share, options.noise_share, options.channel_share)
    if not (level := float(speech.std())):
        return speech
    changed = sounds.unit(speech - speech.mean())
    if in_room:
        response = rooms(rate, rng)
        changed = sounds.unit(_filter(changed, len(response), lambda size: np.fft.rfft(response, size, norm="forward")))
    if noisy:
        noise = noises(rate, rng)
        noise = sounds.unit(np.resize(np.roll(noise, rng.integers(len(noise))), len(speech)))
        changed = sounds.unit(changed + noise * 10 ** (-rng.uniform(options.min_snr, options.max_snr) / 20))
    if coloured:
        for effect in np.sort(rng.choice(len(EFFECTS), rng.integers(1, 3), replace=False)):
            changed = sounds.unit(EFFECTS[effect](changed, rate, rng))
    return changed * min(level, PEAK / max(float(np.abs(changed).max()), 1))


def _filter(samples: Floats, ringing: int, response: Callable[[int], ArrayLike]) -> Floats:
    size = sounds.quick_size(len(samples) + ringing)
    return sounds.filtered(samples, size, response(size))


def _microphone(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """A colour, and a loss of bass."""
    corner, spread = rng.uniform(20, 500), rng.uniform(2, 8)

    def gain(size: int) -> Floats:
        hertz = sounds.frequencies(size, rate)
        return np.asarray(sounds.frequency_response(hertz, rng, spread) * hertz**2 / np.sqrt(hertz**4 + corner**4))

    return _filter(samples, rate // 10, gain)


def _band_limit(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    edge, order = rng.uniform(0.41, 0.98) * max(rate, 12000) / 2, sounds.between(rng, 4, 100)
    return _filter(samples, rate // 10, lambda size: (1 + (np.fft.rfftfreq(size, 1 / rate) / edge) ** order) ** -1)


def _whine(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Interference: one pure tone, which may come and go."""
    time = np.arange(len(samples)) / rate
    on = time % rng.uniform(0.3, 2) < rng.choice([2, rng.uniform(0.1, 0.5)])
    return np.asarray(samples + on * np.sin(time * rng.uniform(0, np.pi * rate)) * sounds.between(rng, 0.01, 0.5))


def _overload(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    limit = rng.uniform(0.7, 4)
    return np.asarray(np.tanh(samples / limit) if rng.random() < 0.5 else np.clip(samples, -limit, limit))


def _few_bits(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Coarse rounding, on a scale from linear to nearly logarithmic."""
    power, step = rng.uniform(0.3, 1), sounds.between(rng, 0.03, 0.4)
    return np.asarray(np.sign(samples) * (np.rint(np.abs(samples) ** power / step) * step) ** (1 / power))


def _dynamics(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """A compressor, which lifts the quiet parts, or a noise gate, which lowers them."""
    size = int(rate * sounds.between(rng, 0.005, 0.05))
    starts = np.arange(0, len(samples), size)
    levels = np.sqrt(np.add.reduceat(samples**2, starts) / size) + 1e-3
    compressed, gated = levels ** -rng.uniform(0.3, 0.9), np.minimum(levels / rng.uniform(0.1, 0.7), 1) ** 3
    gains = compressed if rng.random() < 0.4 else gated
    return np.asarray(samples * np.interp(np.arange(len(samples)), starts + size / 2, gains))


def _codec(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """What codecs and noise reducers do to short spectra: drop the weak parts, or blur the phases of the treble."""
    hop = rate // 1000 * int(rng.choice([4, 8, 16]))
    window, padded = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)), np.pad(samples, (hop, 2 * hop))
    spectra = np.fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * window)
    sizes, hertz = np.abs(spectra), np.fft.rfftfreq(2 * hop, 1 / rate)
    if rng.random() < 0.3:
        spectra *= np.exp(1j * rng.normal(0, np.minimum(hertz / rng.uniform(500, 4000), 3), spectra.shape))
    else:
        floor = sizes.mean(axis=0) ** rng.uniform(0, 1) * (sizes.mean(axis=1, keepdims=True) + 1e-9) ** rng.random()
        spectra *= sizes > floor * np.quantile(sizes / (floor + 1e-12), rng.uniform(0.2, 0.8))
    pieces = np.fft.irfft(spectra) * window
    return np.asarray((pieces[1:, :hop] + pieces[:-1, hop:]).ravel()[: len(samples)])


# A channel is one or two of these, in this order.
EFFECTS = (_microphone, _whine, _overload, _dynamics, _codec, _few_bits, _band_limit)
