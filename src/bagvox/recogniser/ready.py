"""The ready model: a pretrained network, with a calibration and a guard that come with the package."""

from dataclasses import replace
from pathlib import Path

from bagvox.array_files import read_arrays
from bagvox.arrays import Arrays
from bagvox.extractors.makers import USUAL_RATE, NetworkFile
from bagvox.extractors.network import NetworkExtractor
from bagvox.extractors.onnx_files import load_network
from bagvox.extractors.stored import frontend_from_dict
from bagvox.features.frontend import FrontEnd
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import NETWORK, model_id

READY = Path(__file__).with_name("ready_models") / "campplus"  # local/make_ready_model.sh makes it
CROWDING_FILE = READY.with_name("campplus_crowding.npz")  # and local/train_crowding.py this


def describe_ready_model(file: NetworkFile) -> ModelDescription:
    """Describe the ready model with this network. With another one than CAM++, all that was learnt is left out."""
    description = ModelDescription.read(READY)
    campplus = frontend_from_dict(description.frontends[0], gives_embeddings=True, network_file=file.path)
    assert isinstance(campplus, NetworkExtractor) and campplus.vad and description.probe
    if file.rate in (None, campplus.framing.rate) and campplus.matches(description.probe):
        return description

    extractor = file.extractor(campplus.framing, campplus.vad, campplus.network.max_seconds)
    space_id = id_by_file(file.path, extractor.framing.window_type)
    rate_by_file = replace(file, rate=None).stated_rate() or USUAL_RATE
    if extractor.framing.rate != rate_by_file:
        space_id += f"-{extractor.framing.rate}"
    frontends = [extractor.with_file(NETWORK).to_dict()]
    return replace(
        description.uncalibrated(),
        frontends=frontends,
        probe=extractor.probe().tolist(),
        space_id=space_id,
        contents=model_id(READY, frontends, description.scoring),
        fitted=False,
    )


def known_crowding(frontend: FrontEnd) -> Arrays:
    """Return the arrays that tell which kinds of voice a network confuses, if it is the ready model's network."""
    if isinstance(frontend, NetworkExtractor) and frontend.matches(ModelDescription.read(READY).probe or []):
        return read_arrays(CROWDING_FILE)
    return {}


def id_by_file(network: Path, window: str) -> str:
    """Return the id that stores know the ready model by, if its network is not recognised as CAM++."""
    return f"{load_network(str(network)).digest[:12]}-{window}"
