"""The ready model: a pretrained network, with a calibration and a guard that come with the package."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bagvox.deciding.shelf import NETWORK, model_id, with_network
from bagvox.features.frontend import FrontEnd
from bagvox.features.network import inspect_network
from bagvox.features.pretrained import CAMPPLUS, find_network

READY = Path(__file__).with_name("ready_model")  # local/make_ready_model.sh makes it


def bind_network(description: dict[str, Any]) -> tuple[dict[str, Any], Path]:
    """Find the ready model's network. With any other than CAM++, the description loses all that was learnt."""
    maker, file = find_network(CAMPPLUS)
    frontend = with_network(FrontEnd.from_dict(description["frontends"][0]), file)
    assert frontend.network and frontend.mfcc
    if frontend.network.matches(description["probe"], frontend.mfcc):
        return description, file
    network, bank = inspect_network(file, maker, frontend.network.max_seconds)
    options = replace(frontend.mfcc, **bank)
    frontend = with_network(replace(frontend, mfcc=options, columns=network.size, network=network), NETWORK)
    other = description | {"frontends": [asdict(frontend)], "probe": network.probe(options).tolist(), "fitted": False}
    space_id = f"{network.digest[:12]}-{options.window_type}"
    other |= {"table": None, "guard": None, "held_out": {}, "supported": None}
    return other | {"space_id": space_id, "contents": model_id(READY, other)}, file
