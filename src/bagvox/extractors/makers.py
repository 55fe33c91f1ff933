"""How the networks of each toolkit were trained to hear, and what a network's file says of that."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bagvox.errors import BagvoxError, require
from bagvox.extractors.network import Network, NetworkExtractor, shape_of
from bagvox.extractors.onnx_files import load_network
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions

USUAL_RATE = 16000  # of a network that states none


@dataclass(frozen=True)
class Maker:
    window_type: str
    gain: float  # on samples of the 16-bit scale


MAKERS = {"3d-speaker": Maker("povey", 1 / 32768), "wespeaker": Maker("hamming", 1)}


@dataclass(frozen=True)
class NetworkOptions:
    """The settings `network.<option>` of a front end."""

    source: str  # as for --pretrained
    max_seconds: float

    def __post_init__(self) -> None:
        require(self.max_seconds >= 2, "max-seconds must be at least 2")


@dataclass(frozen=True)
class NetworkFile:
    """A network's file, with what the user has said of it."""

    path: Path
    maker: str = ""  # may be empty if the file's metadata names it
    rate: int | None = None  # in place of the metadata's

    def stated_rate(self) -> int | None:
        """The sample rate that the network was trained on, if the user or the file says so."""
        stated = self.rate or self._metadata().get("sample_rate")
        return None if stated is None else round(float(stated))

    def rate_notes(self) -> list[str]:
        """A note if the sample rate has to be assumed."""
        if self.stated_rate():
            return []
        return [
            f"{self.path.name} does not state its sample rate, so it is given audio at {USUAL_RATE} Hz. To confirm or "
            f"change that, name it with its rate, as in {self.maker or 'MAKER'}:8000:{self.path.name}."
        ]

    def extractor(
        self, bank: MfccOptions, vad: VadOptions, max_seconds: float, fixed: Collection[str] = ()
    ) -> NetworkExtractor:
        """With the rate, the window and the bands of this network, but for the options of `bank` that are `fixed`."""
        maker = self._maker()
        file = str(self.path)
        bands, size = shape_of(file)
        trained_with = {
            "window_type": maker.window_type,
            "num_mel_bins": bands,
            "num_ceps": bands,
            "sample_frequency": float(self.stated_rate() or USUAL_RATE),
        }
        changes = {name: value for name, value in trained_with.items() if name not in fixed}
        bank = replace(bank, **changes)  # type: ignore[arg-type]
        if bank.num_mel_bins != bands:
            raise BagvoxError(f"{file} takes {bands} mel bands, not {bank.num_mel_bins}")
        network = Network(file, load_network(file).digest, size, maker.gain, max_seconds)
        return NetworkExtractor(bank, vad, size, network)

    def _maker(self) -> Maker:
        name = self.maker or self._metadata().get("framework", "").lower()
        if name not in MAKERS:
            fault = f"is from {name}" if name else "does not say how it was trained"
            choices = " or ".join(f"{maker}:{self.path}" for maker in MAKERS)
            raise BagvoxError(
                f"{self.path} {fault}. If it is a network of 3D-Speaker or WeSpeaker, name it as {choices}"
            )
        return MAKERS[name]

    def _metadata(self) -> dict[str, str]:
        return dict(load_network(str(self.path)).session.get_modelmeta().custom_metadata_map)
