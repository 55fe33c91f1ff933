"""What can happen to speech on its way into a file: a room, a noise, and a channel.

The order of the random draws decides which condition a seed gives.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Bools, Floats
from bagvox.errors import require
from bagvox.features import sounds

PEAK = 32000  # on the 16-bit scale
GSM_PEAK = 0.5  # of full scale

type Sounds = Callable[[int, np.random.Generator], Floats]  # draws an impulse response or a noise, at a sample rate


@dataclass(frozen=True, kw_only=True)
class DistortionOptions:
    """The share of copies that get each distortion, and the range of the signal-to-noise ratio in dB."""

    room_share: float
    noise_share: float
    channel_share: float
    gsm_share: float = 0
    min_snr: float = 3
    max_snr: float = 30

    def __post_init__(self) -> None:
        require(0 <= self.room_share <= 1, "room-share must be between 0 and 1")
        require(0 <= self.noise_share <= 1, "noise-share must be between 0 and 1")
        require(0 <= self.channel_share <= 1, "channel-share must be between 0 and 1")
        require(0 <= self.gsm_share <= 1, "gsm-share must be between 0 and 1")
        require(self.min_snr <= self.max_snr, "min-snr must not be above max-snr")


def distort(
    speech: Floats,
    rate: int,
    options: DistortionOptions,
    rng: np.random.Generator,
    rooms: Sounds = sounds.room,
    noises: Sounds = sounds.noise,
) -> Floats:
    """Put speech in a condition that is drawn from `rng`. It keeps its length and, short of clipping, its level."""
    shares = (options.room_share, options.noise_share, options.channel_share)
    has_room, has_noise, has_channel = rng.random(3) < shares
    level = float(speech.std())
    if not level:
        return speech
    samples = sounds.unit(speech - speech.mean())
    if has_room:
        samples = _reverberate(samples, rooms(rate, rng))
    if has_noise:
        samples = _add_noise(samples, noises(rate, rng), options, rng)
    if has_channel:
        samples = _pass_through_channel(samples, rate, rng)
    if options.gsm_share and rng.random() < options.gsm_share:
        samples = sounds.unit(through_gsm(samples))
    highest_level = PEAK / max(float(np.abs(samples).max()), 1)
    return samples * min(level, highest_level)


def through_gsm(samples: Floats) -> Floats:
    """Code and decode with GSM 06.10, as mobile telephones and voice mail do. It works at any rate, and any level."""
    peak = max(float(np.abs(samples).max()), 1e-9)
    file = io.BytesIO()
    soundfile.write(file, samples * (GSM_PEAK / peak), 8000, format="WAV", subtype="GSM610")
    file.seek(0)
    decoded = soundfile.read(file, len(samples), dtype="float32")[0]
    return np.asarray(decoded * (peak / GSM_PEAK))


def _reverberate(samples: Floats, impulse_response: Floats) -> Floats:
    fft_size = sounds.quick_size(len(samples) + len(impulse_response))
    gain = np.fft.rfft(impulse_response, fft_size, norm="forward")
    return sounds.unit(sounds.filtered(samples, fft_size, gain))


def _add_noise(samples: Floats, loop: Floats, options: DistortionOptions, rng: np.random.Generator) -> Floats:
    """Add a loop of noise, from a random place in it and at a random signal-to-noise ratio."""
    rolled = np.roll(loop, rng.integers(len(loop)))
    noise = sounds.unit(np.resize(rolled, len(samples)))
    snr = rng.uniform(options.min_snr, options.max_snr)
    return sounds.unit(samples + noise * 10 ** (-snr / 20))


def _pass_through_channel(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    count = rng.integers(1, 3)
    for effect in np.sort(rng.choice(len(EFFECTS), count, replace=False)):
        samples = sounds.unit(EFFECTS[effect](samples, rate, rng))
    return samples


def _filter_size(samples: Floats, rate: int) -> int:
    """Return the size of an FFT that leaves a filter a tenth of a second to ring."""
    return sounds.quick_size(len(samples) + rate // 10)


def _microphone(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Colour the sound, and take away some bass."""
    corner_hertz = rng.uniform(20, 500)
    spread_db = rng.uniform(2, 8)
    fft_size = _filter_size(samples, rate)
    hertz = sounds.frequencies(fft_size, rate)
    colour = sounds.frequency_response(hertz, rng, spread_db)
    return sounds.filtered(samples, fft_size, colour * hertz**2 / np.sqrt(hertz**4 + corner_hertz**4))


def _band_limit(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Take away the treble, with a low-pass filter of random edge and steepness."""
    edge_hertz = rng.uniform(0.41, 0.98) * max(rate, 12000) / 2
    order = sounds.between(rng, 4, 100)
    fft_size = _filter_size(samples, rate)
    hertz = np.fft.rfftfreq(fft_size, 1 / rate)
    return sounds.filtered(samples, fft_size, (1 + (hertz / edge_hertz) ** order) ** -1)


def _whine(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Add interference: one pure tone, which may come and go."""
    time = np.arange(len(samples)) / rate
    period_seconds = rng.uniform(0.3, 2)
    burst_seconds = rng.uniform(0.1, 0.5)
    on_seconds = rng.choice([2, burst_seconds])  # the first outlasts any period
    is_on = time % period_seconds < on_seconds
    tone = np.sin(time * rng.uniform(0, np.pi * rate))
    amplitude = sounds.between(rng, 0.01, 0.5)
    return np.asarray(samples + is_on * tone * amplitude)


def _overload(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Clip the peaks, softly or hard."""
    limit = rng.uniform(0.7, 4)
    if rng.random() < 0.5:
        return np.asarray(np.tanh(samples / limit))
    return np.asarray(np.clip(samples, -limit, limit))


def _few_bits(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Round coarsely, on a scale from linear to nearly logarithmic."""
    power = rng.uniform(0.3, 1)
    step = sounds.between(rng, 0.03, 0.4)
    rounded = np.rint(np.abs(samples) ** power / step) * step
    return np.asarray(np.sign(samples) * rounded ** (1 / power))


def _dynamics(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Apply a compressor, which lifts the quiet parts, or a noise gate, which lowers them."""
    frame_size = int(rate * sounds.between(rng, 0.005, 0.05))
    starts = np.arange(0, len(samples), frame_size)
    levels = np.sqrt(np.add.reduceat(samples**2, starts) / frame_size) + 1e-3
    compression = rng.uniform(0.3, 0.9)
    gate_level = rng.uniform(0.1, 0.7)
    is_compressor = rng.random() < 0.4
    gains = levels**-compression if is_compressor else np.minimum(levels / gate_level, 1) ** 3
    return np.asarray(samples * np.interp(np.arange(len(samples)), starts + frame_size / 2, gains))


def _codec(samples: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Do to short spectra what codecs and noise reducers do: blur the phases of the treble, or drop the weak parts."""
    hop = rate // 1000 * int(rng.choice([4, 8, 16]))
    frame_size = 2 * hop
    window = np.sin(np.pi * (np.arange(frame_size) + 0.5) / frame_size)
    padded = np.pad(samples, (hop, frame_size))
    spectra = np.fft.rfft(sliding_window_view(padded, frame_size)[::hop] * window)
    if rng.random() < 0.3:
        hertz = np.fft.rfftfreq(frame_size, 1 / rate)
        phase_spread = np.minimum(hertz / rng.uniform(500, 4000), 3)
        spectra *= np.exp(1j * rng.normal(0, phase_spread, spectra.shape))
    else:
        spectra *= _strong_bins(np.abs(spectra), rng)
    frames = np.fft.irfft(spectra) * window
    overlapped = frames[1:, :hop] + frames[:-1, hop:]
    return np.asarray(overlapped.ravel()[: len(samples)])


def _strong_bins(magnitudes: Floats, rng: np.random.Generator) -> Bools:
    """Choose which of [frames, bins] to keep: those above a floor that partly follows each bin's and frame's level."""
    bin_floor = magnitudes.mean(axis=0) ** rng.uniform(0, 1)
    frame_floor = (magnitudes.mean(axis=1, keepdims=True) + 1e-9) ** rng.random()
    floor = bin_floor * frame_floor
    dropped_share = rng.uniform(0.2, 0.8)
    return np.asarray(magnitudes > floor * np.quantile(magnitudes / (floor + 1e-12), dropped_share))


# A channel is one or two of these, in this order.
EFFECTS = (_microphone, _whine, _overload, _dynamics, _codec, _few_bits, _band_limit)
