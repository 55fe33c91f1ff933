"""The files in an exported model's folder: writing, checking and copying them, and keeping a model that is replaced."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError
from bagvox.extractors.network import NetworkExtractor
from bagvox.extractors.onnx_files import network_files, read_network
from bagvox.extractors.stored import frontend_from_dict
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest, read_json, replacing
from bagvox.recogniser.model_description import ModelDescription
from bagvox.systems import System, find_kind
from bagvox.systems.interface import PRESENTATION
from bagvox.systems.stored import StoredScorer

EARLIER_MODELS = "earlier_models"  # beside a run's model
NETWORK = "network.onnx"  # a model's own copy


class ExportedFrontEnds(NamedTuple):
    """The "frontends" and the "probe" of model.json."""

    frontends: list[dict[str, Any]]
    probe: list[float] | None


def member_file(directory: Path, part: int) -> Path:
    """Return the place of the state of one part of the system. Parts count from 0."""
    return directory / f"member.{part + 1}.npz"


def describe_scoring(system: System, seed: int) -> dict[str, Any]:
    """Return the "scoring" of model.json."""
    scoring: dict[str, Any] = {}
    for name, value in vars(system).items():
        if name in PRESENTATION or name.startswith("_"):
            continue
        if isinstance(value, Path):  # files serve only in fitting, and their places mean nothing where the model goes
            scoring[name] = None
        elif isinstance(value, tuple):
            scoring[name] = list(value)
        else:
            scoring[name] = value
    scoring["seed"] = seed
    return scoring


def stored_scorers(directory: Path, description: ModelDescription, network_file: Path) -> list[StoredScorer]:
    """Return the scorer of each part of a model. Their states are not read yet."""
    options: dict[str, Any] = {}
    for name, value in (description.scoring | description.implied_scoring).items():
        options[name] = tuple(value) if isinstance(value, list) else value
    kind = find_kind(options["kind"])
    if not kind:
        raise BagvoxError(f"{directory} is a model of the kind {options['kind']!r}, which is not installed here")
    seed = options.pop("seed")
    system = kind(name=description.system, **options)
    scorers = []
    for part, stored in enumerate(description.frontends):
        frontend = frontend_from_dict(stored, system.traits.takes_embeddings, network_file)
        state = member_file(directory, part) if description.fitted else None
        scorers.append(StoredScorer(system, frontend, state, seed))
    return scorers


def model_id(directory: Path, frontends: list[dict[str, Any]], scoring: dict[str, Any]) -> str:
    """Return a digest of all that decides a voiceprint and a score. model.json has it as "space_id".

    The ready model has it as "contents", and keeps its "space_id" when its guard is learnt anew.
    """
    members = [digest(member_file(directory, part)) for part in range(len(frontends))]
    return hashlib.sha256(repr((frontends, scoring, members)).encode()).hexdigest()[:16]


def has_its_members(directory: Path, description: ModelDescription) -> bool:
    """Tell whether the member files are those that the description was written with."""
    try:
        return description.digest == model_id(directory, description.frontends, description.scoring)
    except FileNotFoundError:
        return False


# A model whose front end is a network has a copy of its file. These three functions write, check and copy that.


def export_frontends(frontends: Sequence[FrontEnd], directory: Path) -> ExportedFrontEnds:
    """Describe front ends for model.json, and copy their network, if they have one, into the model's folder."""
    probe = None
    described = []
    for frontend in frontends:
        if not isinstance(frontend, NetworkExtractor):
            described.append(frontend.to_dict())
            continue
        described.append(frontend.with_file(NETWORK).to_dict())
        if probe is None:
            _copy_network(Path(frontend.network.file), directory / NETWORK)
            probe = frontend.probe().tolist()
    # The id is checked against what is read back, in which a tuple has become a list.
    return ExportedFrontEnds(json.loads(json.dumps(described)), probe)


def has_its_network(frontend: FrontEnd, description: ModelDescription) -> bool:
    """Tell whether a model's network is there, and is the one that it was exported with. It is true without one."""
    if not isinstance(frontend, NetworkExtractor):
        return True
    if not Path(frontend.network.file).exists():
        return False
    return frontend.has_its_own_file() or frontend.matches(description.probe or [])


def copy_members(source: Path, target: Path, description: ModelDescription, network_file: Path) -> None:
    """Copy all of a model but its model.json."""
    if description.probe:
        _copy_network(network_file, target / NETWORK)
    for part in range(len(description.frontends)):
        copy_file(member_file(source, part), member_file(target, part))


def keep_earlier(model: Path, new_id: str) -> Path | None:
    """Copy a model that one with another id is about to replace, since stores need it. Return the copy's place.

    Nothing is moved or deleted: both folders may hold users' own files.
    """
    if not (model / DESCRIPTION).exists():
        return None
    description = _read_any_version(model)
    if description.space_id == new_id or not has_its_members(model, description):
        return None
    if description.probe and not (model / NETWORK).exists():
        return None
    kept = model.parent / EARLIER_MODELS / description.space_id
    mark = _calibration_mark(description)
    if (kept / DESCRIPTION).exists() and _calibration_mark(_read_any_version(kept)) != mark:
        kept = kept.with_name(f"{kept.name}.{mark}")
    copy_members(model, kept, description, model / NETWORK)
    copy_file(model / DESCRIPTION, kept / DESCRIPTION)
    return kept


def find_earlier(space_id: str, model: Path) -> Path | None:
    """Return the latest kept model with this id, beside the given one."""
    descriptions = list((model.parent / EARLIER_MODELS).glob(f"{space_id}*/{DESCRIPTION}"))
    if not descriptions:
        return None
    return max(descriptions, key=lambda path: path.stat().st_mtime_ns).parent


def copy_file(source: Path, target: Path) -> None:
    """Copy a file. The copy of a private file is private."""
    with source.open("rb") as original, replacing(target, _permissions_of(source)) as copy:
        shutil.copyfileobj(original, copy)


def _read_any_version(directory: Path) -> ModelDescription:
    """Even a model from a later bagvox is worth keeping."""
    return ModelDescription.from_dict(read_json(directory / DESCRIPTION))


def _calibration_mark(description: ModelDescription) -> str:
    """Return a digest that tells apart models with the same members."""
    calibration = [description.table, description.guard, description.false_accept]
    return hashlib.sha256(repr(calibration).encode()).hexdigest()[:8]


def _copy_network(source: Path, target: Path) -> None:
    """The copy is one file, which takes in any weights that the source keeps beside it."""
    with replacing(target, _permissions_of(*network_files(source))) as copy:
        copy.write(read_network(source))


def _permissions_of(*sources: Path) -> int:
    """Return the mode for a copy that nobody may read who could not read all of these."""
    mode = 0o666
    for source in sources:
        mode &= source.stat().st_mode
    return mode | 0o200
