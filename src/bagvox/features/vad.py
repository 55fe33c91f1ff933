"""Voice activity from log energy, with the options and the decisions of Kaldi's `compute-vad`."""

from dataclasses import dataclass, field

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require

MIN_DYNAMICS = 1.5  # nats, or 6.5 dB
DIGITAL_SILENCE, QUIET_SPEECH = -15.942, 14  # log energies of a frame; the second is 55 dB below full scale


@dataclass(frozen=True)
class VadOptions:
    """The names and defaults are Kaldi's."""

    vad_energy_threshold: float = 5
    vad_energy_mean_scale: float = 0.5
    vad_frames_context: int = 0
    vad_proportion_threshold: float = 0.6
    # If positive, a frame must also be within this many nats of the loud ones, and clear of the quiet ones.
    vad_range: float = field(default=0, metadata={"kaldi": False})
    # If true, a frame must also be one in which the speech detector hears speech. That takes audio.
    vad_detector: bool = field(default=False, metadata={"kaldi": False})
    # If true, the detector is passed over in an utterance in which it hears no speech at all.
    vad_fallback: bool = field(default=False, metadata={"kaldi": False})

    def __post_init__(self) -> None:
        require(self.vad_energy_mean_scale >= 0, "vad-energy-mean-scale must not be negative")
        require(self.vad_range >= 0, "vad-range must not be negative")
        require(self.vad_frames_context >= 0, "vad-frames-context must not be negative")
        require(0 < self.vad_proportion_threshold < 1, "vad-proportion-threshold must be between 0 and 1")


EVERY_FRAME = VadOptions(vad_energy_threshold=-1e30, vad_energy_mean_scale=0)


def is_log_energy(frames: Floats) -> bool:
    """Whether column 0 could be the log energy of speech on the 16-bit scale, for which the thresholds are set.

    A filterbank's lowest band is not. It is told by the other columns, which are as large; cepstra lie around zero.
    """
    column, means = frames[:, 0], frames.mean(axis=0)
    if len(means) > 1 and means[1:].min() > 0.4 * abs(means[0]):
        return False
    heard = column[np.abs(column - DIGITAL_SILENCE) > 0.01]
    return not len(heard) or bool(np.quantile(heard, 0.1) >= 0 and np.quantile(heard, 0.9) >= QUIET_SPEECH)


def detect_voice(log_energy: Floats, options: VadOptions) -> Bools:
    """Which frames have enough loud frames around them."""
    if not len(log_energy):
        return np.zeros(0, bool)
    mean = log_energy.mean(dtype=np.float64)
    loud = log_energy > options.vad_energy_threshold + options.vad_energy_mean_scale * mean
    if options.vad_range:
        loud &= log_energy > _relative_threshold(log_energy, options.vad_range)
    if not options.vad_frames_context:
        return np.asarray(loud)
    loud_before = np.r_[0, np.cumsum(loud)]
    time = np.arange(len(loud))
    start = np.maximum(time - options.vad_frames_context, 0)
    end = np.minimum(time + options.vad_frames_context + 1, len(loud))
    needed = (end - start).astype(np.float32) * np.float32(options.vad_proportion_threshold)
    return np.asarray(loud_before[end] - loud_before[start] >= needed)


def _relative_threshold(log_energy: Floats, reach: float) -> float:
    """A threshold that moves with the recording's gain. Steady sound, such as hiss or a tone, never passes it."""
    quiet, loud, loudest = np.quantile(log_energy, [0.05, 0.95, 0.995])
    peak = max(loud, loudest - 3)  # the second serves a recording that is nearly all silence
    return float(max(peak - reach, quiet + (peak - quiet) / 4)) if peak - quiet > MIN_DYNAMICS else np.inf
