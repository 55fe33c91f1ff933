"""Any front end, from what a model.json holds of it."""

from pathlib import Path
from typing import Any

from bagvox.extractors.network import Network, NetworkExtractor
from bagvox.extractors.supplied import SuppliedVectors
from bagvox.features.frontend import FrameFrontEnd, FrontEnd
from bagvox.features.mfcc import MfccOptions
from bagvox.features.vad import VadOptions


def frontend_from_dict(stored: dict[str, Any], gives_embeddings: bool, network_file: Path | None = None) -> FrontEnd:
    """The inverse of `FrontEnd.to_dict`. Give `network_file` if a network is no longer where it was."""
    if not gives_embeddings:
        return FrameFrontEnd.from_dict(stored)
    if not stored["network"]:
        return SuppliedVectors.of_size(stored["columns"])
    network = Network(**stored["network"])
    extractor = NetworkExtractor(MfccOptions(**stored["mfcc"]), VadOptions(**stored["vad"]), network.size, network)
    return extractor.with_file(network_file) if network_file else extractor
