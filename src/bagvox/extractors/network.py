"""Speaker embeddings from a pretrained network in an ONNX file, as 3D-Speaker and WeSpeaker export them."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Bools, Floats, unit_rows
from bagvox.errors import BagvoxError, require
from bagvox.extractors.onnx_files import load_network
from bagvox.features.mfcc import EPSILON, MfccOptions, cosines, mfcc

MARGIN_SECONDS = 0.5  # the network hears this much around speech, and no more of a longer pause
LEAST_FRAMES = 25  # fewer are repeated, since a network pools over several
USUAL_RATE = 16000  # of a network that states none
PROBE_SECONDS = 2
PROBE_TOLERANCE = 0.005  # of the vector's length. Processors differ by far less, and networks by far more


@dataclass(frozen=True)
class Maker:
    """How a toolkit's networks were trained to hear."""

    window_type: str
    gain: float  # on samples of the 16-bit scale


MAKERS = {"3d-speaker": Maker("povey", 1 / 32768), "wespeaker": Maker("hamming", 1)}


@dataclass(frozen=True)
class NetworkOptions:
    source: str  # as for --pretrained
    max_seconds: float

    def __post_init__(self) -> None:
        require(self.max_seconds >= 2, "max-seconds must be at least 2")


@dataclass(frozen=True)
class Network:
    """Its methods take cepstra that keep all of the mel bank, and the options that made them."""

    file: str
    digest: str
    size: int  # of an embedding
    gain: float
    max_seconds: float  # longer speech is cut into equal segments, which bounds the network's memory

    def embed(self, cepstra: Floats, voiced: Bools, options: MfccOptions) -> tuple[Floats, Floats]:
        """The embedding [segments, size] of each segment, and its seconds. Without speech there are none."""
        if not voiced.any():
            return np.zeros((0, self.size), np.float32), np.zeros(0)
        step = options.frame_shift / 1000
        reach = round(MARGIN_SECONDS / step)
        heard = np.flatnonzero(np.convolve(voiced, np.ones(2 * reach + 1))[reach:-reach])
        segments = np.array_split(heard, math.ceil(len(heard) * step / self.max_seconds))
        vectors = [self._run(cepstra[rows] @ cosines(options).T) for rows in segments]
        return np.array(vectors), np.array([len(rows) * step for rows in segments])

    def segments(self, cepstra: Floats, voiced: Bools, options: MfccOptions) -> Floats:
        """What systems take: for each segment, its embedding at unit length, its seconds as its weight, and a 1."""
        vectors, seconds = self.embed(cepstra, voiced, options)
        return np.column_stack([unit_rows(vectors), seconds, np.ones(len(seconds))]).astype(np.float32)

    def probe(self, options: MfccOptions) -> Floats:
        """The embedding of a fixed signal: a gliding buzz over a sweep. It tells networks apart, not mere files."""
        time = np.arange(PROBE_SECONDS * options.rate) / options.rate
        turn, swell = np.exp(1j * (2 * np.pi * 140 * time + 25 * np.sin(7 * time))), np.exp(11j * time)
        harmonics = enumerate(itertools.accumulate([turn] * 24, np.multiply), 1)
        buzz = sum(each.imag * (1.1 + (np.exp(0.9j * n) * swell).imag) / n for n, each in harmonics)
        cepstra = mfcc(3000 * buzz * (1.2 + np.sin(23 * time)) + 200 * np.sin(4e6 * time**2), options)
        return np.asarray(self.embed(cepstra, np.ones(len(cepstra), bool), options)[0][0])

    def is_in_its_file(self) -> bool:
        return load_network(self.file).digest == self.digest

    def matches(self, probe: list[float], options: MfccOptions) -> bool:
        if shape_of(self.file) != (options.num_mel_bins, len(probe)):
            return False
        return bool(np.linalg.norm(self.probe(options) - probe) <= PROBE_TOLERANCE * np.linalg.norm(probe))

    def _run(self, bands: Floats) -> Floats:
        bands = np.maximum(bands + 2 * math.log(self.gain), math.log(EPSILON))
        bands = np.resize(bands, (max(len(bands), LEAST_FRAMES), bands.shape[1]))
        return _forward(self.file, bands - bands.mean(axis=0))


@dataclass(frozen=True)
class NetworkFile:
    """A network's file, with what the user has said of it."""

    path: Path
    maker: str = ""  # may be empty if the file's metadata names it
    rate: int | None = None  # in place of the metadata's

    def stated_rate(self) -> int | None:
        """The sample rate that the network was trained on, if the user or the file says so."""
        stated = self.rate or _metadata(self.path).get("sample_rate")
        return None if stated is None else round(float(stated))

    def rate_notes(self) -> list[str]:
        if self.stated_rate():
            return []
        return [
            f"{self.path.name} does not state its sample rate, so it is given audio at {USUAL_RATE} Hz. To confirm or "
            f"change that, name it with its rate, as in {self.maker or 'MAKER'}:8000:{self.path.name}."
        ]


def inspect_network(file: NetworkFile, max_seconds: float) -> tuple[Network, dict[str, Any]]:
    """The network, and the options of its mel bank."""
    path = str(file.path)
    name = file.maker or _metadata(file.path).get("framework", "").lower()
    if name not in MAKERS:
        found = f"is from {name}" if name else "does not say how it was trained"
        choices = " or ".join(f"{maker}:{path}" for maker in MAKERS)
        raise BagvoxError(f"{path} {found}. If it is a network of 3D-Speaker or WeSpeaker, name it as {choices}")
    bands, size = shape_of(path)
    options = {"window_type": MAKERS[name].window_type, "num_mel_bins": bands, "num_ceps": bands}
    options["sample_frequency"] = float(file.stated_rate() or USUAL_RATE)
    return Network(path, load_network(path).digest, size, MAKERS[name].gain, max_seconds), options


def _metadata(file: Path) -> dict[str, str]:
    return dict(load_network(str(file)).session.get_modelmeta().custom_metadata_map)


def shape_of(file: str) -> tuple[int, int]:
    """The mel bands that go in, and the values that come out."""
    session = load_network(file).session
    inputs = session.get_inputs()
    output = session.get_outputs()[-1]
    if len(inputs) != 1 or len(shape := inputs[0].shape) != 3 or not isinstance(shape[2], int):
        raise BagvoxError(f"{file} is not a speaker network whose one input is [batch, frames, mel bands]")
    size = output.shape[-1] if output.shape else None
    return shape[2], size if isinstance(size, int) else len(_forward(file, np.eye(200, shape[2])))


def _forward(file: str, bands: Floats) -> Floats:
    session = load_network(file).session
    try:
        vector = session.run(None, {session.get_inputs()[0].name: bands[None].astype(np.float32)})[-1].ravel()
    except Exception as error:  # its errors have no narrower base
        raise BagvoxError(f"{file} cannot take {len(bands)} frames: {error}") from None
    if not np.isfinite(vector).all():
        raise BagvoxError(f"{file} gives values that are not finite numbers")
    return np.asarray(vector)
