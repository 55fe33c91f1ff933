"""Speaker embeddings from a pretrained network in an ONNX file, as 3D-Speaker and WeSpeaker export them."""

import itertools
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.extractors.embeddings import Embeddings, Extractor
from bagvox.extractors.onnx_files import load_network
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrontEnd, find_voiced
from bagvox.features.mfcc import EPSILON, log_mel_bank
from bagvox.features.sound import Sound

MARGIN_SECONDS = 0.5  # the network hears this much around speech, and no more of a longer pause
LEAST_FRAMES = 25  # fewer are repeated, since a network pools over several
PROBE_SECONDS = 2
PROBE_TOLERANCE = 0.005  # of the vector's length. Processors differ by far less, and networks by far more


@dataclass(frozen=True)
class Network:
    """A network's file, and how it is run."""

    file: str
    digest: str
    size: int  # of an embedding
    gain: float  # on samples of the 16-bit scale
    max_seconds: float  # longer speech is cut into equal segments, which bounds the network's memory

    def run(self, bands: Floats) -> Floats:
        """The embedding of a log mel bank [frames, bands]."""
        # This is the bank of the samples times the gain, with Kaldi's floor at that scale.
        bands = np.maximum(bands + 2 * math.log(self.gain), math.log(EPSILON))
        bands = np.resize(bands, (max(len(bands), LEAST_FRAMES), bands.shape[1]))
        return _forward(self.file, bands - bands.mean(axis=0))


@dataclass(frozen=True)
class NetworkExtractor(Extractor):
    """Its frames are the log mel bank that its `mfcc` options describe. Any stretch of them can be embedded."""

    gives_unit_length = True

    network: Network

    def bands(self, sound: Sound) -> Floats:
        """The log mel bank [frames, bands] that the network takes."""
        return log_mel_bank([sound.at(self.framing.rate)], self.framing)

    def analyse(self, sound: Sound) -> Frames:
        assert self.vad
        bands = self.bands(sound)
        level = bands.sum(axis=1) / math.sqrt(bands.shape[1])  # on the scale of the first cepstrum
        return Frames(bands, find_voiced(sound, level, self.framing, self.vad))

    def embed(self, frames: Frames) -> Embeddings:
        """The embedding of each segment of the speech, as the network gives it. Without speech there are none."""
        if not frames.voiced.any():
            return Embeddings.of_segments(np.zeros((0, self.columns), np.float32), np.zeros(0))
        margin = round(MARGIN_SECONDS / self.frame_seconds)
        heard = np.flatnonzero(np.convolve(frames.voiced, np.ones(2 * margin + 1))[margin:-margin])
        segments = np.array_split(heard, math.ceil(len(heard) * self.frame_seconds / self.network.max_seconds))
        vectors = [self.network.run(frames.values[segment]) for segment in segments]
        seconds = [len(segment) * self.frame_seconds for segment in segments]
        return Embeddings.of_segments(np.array(vectors), np.array(seconds))

    def piece(self, frames: Frames) -> Embeddings:
        return self.embed(frames).at_unit_length()

    def with_file(self, file: Path | str) -> NetworkExtractor:
        """The same extractor, with its network in another place."""
        return replace(self, network=replace(self.network, file=str(file)))

    def differences(self, other: FrontEnd) -> list[str]:
        if not isinstance(other, NetworkExtractor) or other.with_file("").network != self.with_file("").network:
            return ["they are not from one network with the same settings"]
        return super().differences(other)

    def probe(self) -> Floats:
        """The embedding of a fixed signal. It tells networks apart, and not mere files."""
        from bagvox.kernels.caching import kept_code

        def embed_signal() -> bytes:
            bands = log_mel_bank([_probe_signal(self.framing.rate)], self.framing)
            return self.embed(Frames(bands, np.ones(len(bands), bool))).vectors.astype(np.float32).tobytes()

        # It is kept beside the optimised network, since it would be a twentieth of a comparison's time.
        inputs = (load_network(self.network.file).key, self.framing, self.network.gain, self.network.max_seconds)
        return np.frombuffer(kept_code("probe", inputs, embed_signal), np.float32)

    def matches(self, probe: list[float]) -> bool:
        """Whether the network in the file is the one that gave this probe."""
        if shape_of(self.network.file) != (self.framing.num_mel_bins, len(probe)):
            return False
        return bool(np.linalg.norm(self.probe() - probe) <= PROBE_TOLERANCE * np.linalg.norm(probe))

    def has_its_own_file(self) -> bool:
        """Whether the file is the very one that this extractor was made with."""
        return load_network(self.network.file).digest == self.network.digest


def shape_of(file: str) -> tuple[int, int]:
    """The number of mel bands that go into a network, and of values that come out."""
    session = load_network(file).session
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 3 or not isinstance(inputs[0].shape[2], int):
        raise BagvoxError(f"{file} is not a speaker network whose one input is [batch, frames, mel bands]")
    bands = inputs[0].shape[2]
    output_shape = session.get_outputs()[-1].shape
    if output_shape and isinstance(output_shape[-1], int):
        return bands, output_shape[-1]
    any_input = np.eye(200, bands)  # the file does not state the size, so the network is tried
    return bands, len(_forward(file, any_input))


def _probe_signal(rate: int) -> Floats:
    """A gliding buzz over a sweep. Stored models hold its embedding, so it must never change."""
    time = np.arange(PROBE_SECONDS * rate) / rate
    fundamental = np.exp(1j * (2 * np.pi * 140 * time + 25 * np.sin(7 * time)))
    swell = np.exp(11j * time)
    buzz = np.zeros(len(time))
    for number, harmonic in enumerate(itertools.accumulate([fundamental] * 24, np.multiply), 1):
        buzz += harmonic.imag * (1.1 + (np.exp(0.9j * number) * swell).imag) / number
    return np.asarray(3000 * buzz * (1.2 + np.sin(23 * time)) + 200 * np.sin(4e6 * time**2))


def _forward(file: str, bands: Floats) -> Floats:
    """Run a network. Of several outputs, the last is the embedding, as in WeSpeaker's."""
    session = load_network(file).session
    try:
        vector = session.run(None, {session.get_inputs()[0].name: bands[None].astype(np.float32)})[-1].ravel()
    except Exception as error:  # its errors have no narrower base
        raise BagvoxError(f"{file} cannot take {len(bands)} frames: {error}") from None
    if not np.isfinite(vector).all():
        raise BagvoxError(f"{file} gives values that are not finite numbers")
    return np.asarray(vector)
