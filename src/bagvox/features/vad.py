"""Voice activity from log energy, with the options and the decisions of Kaldi's `compute-vad`."""

from dataclasses import dataclass, field

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.errors import require

MIN_DYNAMICS = 1.5  # nats, or 6.5 dB
DIGITAL_SILENCE = -15.942  # the log energy of a frame of zeros
QUIET_SPEECH = 14  # the log energy of a frame that is 55 dB below full scale


@dataclass(frozen=True)
class VadOptions:
    """How voiced frames are told from silence. The names and defaults are Kaldi's, but for those marked otherwise."""

    vad_energy_threshold: float = 5
    vad_energy_mean_scale: float = 0.5
    vad_frames_context: int = 0
    vad_proportion_threshold: float = 0.6
    # If positive, a frame must also be within this many nats of the loud ones, and clear of the quiet ones.
    vad_range: float = field(default=0, metadata={"kaldi": False})
    # If true, a frame must also be one in which the speech detector hears speech. That takes audio.
    vad_detector: bool = field(default=False, metadata={"kaldi": False})
    vad_detector_version: int = field(default=1, metadata={"kaldi": False})
    # If true, the detector is passed over in an utterance in which it hears no speech at all.
    vad_fallback: bool = field(default=False, metadata={"kaldi": False})

    def __post_init__(self) -> None:
        require(self.vad_energy_mean_scale >= 0, "vad-energy-mean-scale must not be negative")
        require(self.vad_detector_version in (1, 2), "vad-detector-version must be 1 or 2")
        require(self.vad_range >= 0, "vad-range must not be negative")
        require(self.vad_frames_context >= 0, "vad-frames-context must not be negative")
        require(0 < self.vad_proportion_threshold < 1, "vad-proportion-threshold must be between 0 and 1")


EVERY_FRAME = VadOptions(vad_energy_threshold=-1e30, vad_energy_mean_scale=0)


def is_log_energy(frames: Floats) -> bool:
    """Say whether column 0 could be the log energy of speech on the 16-bit scale, for which the thresholds are set.

    A filterbank's lowest band is not. It is told by the other columns, which are as large; cepstra lie around zero.
    """
    means = frames.mean(axis=0)
    is_filterbank = len(means) > 1 and means[1:].min() > 0.4 * abs(means[0])
    if is_filterbank:
        return False
    column = frames[:, 0]
    audible = column[np.abs(column - DIGITAL_SILENCE) > 0.01]
    if not len(audible):
        return True
    return bool(np.quantile(audible, 0.1) >= 0 and np.quantile(audible, 0.9) >= QUIET_SPEECH)


def detect_voice(log_energy: Floats, options: VadOptions) -> Bools:
    """Say which frames are voiced: those that have enough loud frames around them."""
    if not len(log_energy):
        return np.zeros(0, bool)
    mean = log_energy.mean(dtype=np.float64)
    is_loud = log_energy > options.vad_energy_threshold + options.vad_energy_mean_scale * mean
    if options.vad_range:
        is_loud &= log_energy > _relative_threshold(log_energy, options.vad_range)
    if not options.vad_frames_context:
        return np.asarray(is_loud)
    return _vote(is_loud, options.vad_frames_context, options.vad_proportion_threshold)


def _vote(is_loud: Bools, context: int, proportion: float) -> Bools:
    """Say for each frame whether this proportion of the frames within `context` of it are loud."""
    loud_before = np.r_[0, np.cumsum(is_loud)]
    frames = np.arange(len(is_loud))
    starts = np.maximum(frames - context, 0)
    ends = np.minimum(frames + context + 1, len(is_loud))
    needed = (ends - starts).astype(np.float32) * np.float32(proportion)
    return np.asarray(loud_before[ends] - loud_before[starts] >= needed)


def _relative_threshold(log_energy: Floats, range_nats: float) -> float:
    """Return a threshold that moves with the recording's gain. Steady sound, such as hiss or a tone, never passes."""
    quiet, loud, loudest = np.quantile(log_energy, [0.05, 0.95, 0.995])
    peak = max(loud, loudest - 3)  # the second serves a recording that is nearly all silence
    dynamics = peak - quiet
    if dynamics > MIN_DYNAMICS:
        return float(max(peak - range_nats, quiet + dynamics / 4))
    return np.inf
