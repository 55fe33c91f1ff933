"""The ready model: a pretrained network, with a calibration and a guard that come with the package."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION
from bagvox.extractors.network import USUAL_RATE, NetworkFile, inspect_network
from bagvox.extractors.onnx_files import load_network
from bagvox.features.frontend import FrontEnd
from bagvox.files import read_json
from bagvox.recogniser.calibration.calibrating import UNCALIBRATED
from bagvox.recogniser.model_files import NETWORK, model_id, with_network

READY = Path(__file__).with_name("ready_models") / "campplus"  # local/make_ready_model.sh makes it


def describe_ready_model(file: NetworkFile) -> dict[str, Any]:
    """Its model.json. With another network than CAM++, all that was learnt is left out."""
    description: dict[str, Any] = read_json(READY / DESCRIPTION)
    frontend = with_network(FrontEnd.from_dict(description["frontends"][0]), file.path)
    assert frontend.network and frontend.mfcc
    if file.rate in (None, frontend.mfcc.rate) and frontend.network.matches(description["probe"], frontend.mfcc):
        return description
    network, bank = inspect_network(file, frontend.network.max_seconds)
    options = replace(frontend.mfcc, **bank)
    frontend = with_network(replace(frontend, mfcc=options, columns=network.size, network=network), NETWORK)
    description |= {"frontends": [asdict(frontend)], "probe": network.probe(options).tolist(), "fitted": False}
    description |= UNCALIBRATED
    space_id = id_by_file(file.path, options.window_type)
    if options.rate != (replace(file, rate=None).stated_rate() or USUAL_RATE):
        space_id += f"-{options.rate}"
    return description | {"space_id": space_id, "contents": model_id(READY, description)}


def id_by_file(network: Path, window: str) -> str:
    """The id that stores know the ready model by, if its network is not recognised as CAM++."""
    return f"{load_network(str(network)).digest[:12]}-{window}"
