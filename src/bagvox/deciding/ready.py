"""The ready model: a pretrained network, with a calibration and a guard that come with the package."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bagvox.deciding.calibrating import UNCALIBRATED
from bagvox.deciding.shelf import NETWORK, model_id, with_network
from bagvox.features.frontend import FrontEnd
from bagvox.features.network import inspect_network
from bagvox.features.pretrained import CAMPPLUS, find_network
from bagvox.files import read_json
from bagvox.io.stored import DESCRIPTION

# A folder for each known form of CAM++, the hub's first. local/make_ready_model.sh makes them.
READY = Path(__file__).with_name("ready_models")


def ready_model() -> tuple[Path, dict[str, Any], Path]:
    """Its folder, its description and its network's file. With an unknown network, all that was learnt is left out."""
    maker, file = find_network(CAMPPLUS)
    known = [(folder, read_json(folder / DESCRIPTION)) for folder in sorted(READY.glob("*/"))]
    folder, description = known[0]
    frontend = with_network(FrontEnd.from_dict(description["frontends"][0]), file)
    assert frontend.network and frontend.mfcc
    for each in known:
        if frontend.network.matches(each[1]["probe"], frontend.mfcc):
            return *each, file
    network, bank = inspect_network(file, maker, frontend.network.max_seconds)
    options = replace(frontend.mfcc, **bank)
    frontend = with_network(replace(frontend, mfcc=options, columns=network.size, network=network), NETWORK)
    other = description | {"frontends": [asdict(frontend)], "probe": network.probe(options).tolist(), "fitted": False}
    space_id = f"{network.digest[:12]}-{options.window_type}"
    other |= UNCALIBRATED
    return folder, other | {"space_id": space_id, "contents": model_id(folder, other)}, file
