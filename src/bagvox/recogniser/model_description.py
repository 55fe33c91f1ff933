"""What an exported model's model.json says."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION, FORMAT_VERSION, read_description
from bagvox.files import write_json
from bagvox.recogniser.durations import DurationTable
from bagvox.recogniser.guard import Guard

KIND = "recogniser"
OPTIONAL = ("probe", "contents", "fitted", "adapted")  # fields that the file has only if they differ from the default
NOT_STORED = ("implied_scoring", "predates_guard")


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """The fields of model.json. Rates are of false accepts, in percent."""

    system: str  # its name
    # A model's id is a digest of the next two, so they are kept exactly as they were stored.
    frontends: list[dict[str, Any]]  # `FrontEnd.to_dict` for each part
    scoring: dict[str, Any]  # the system's settings, and the seed
    probe: list[float] | None = None  # the network's embedding of a fixed signal, if the model has a network
    space_id: str  # models with the same one make the same voiceprints, and so can share a store
    scored: str = ""  # the id of the run's scoring that the model was exported from
    corpus: str = ""  # in words
    synthetic: bool  # whether that corpus is of synthetic voices
    false_accept: float  # the default risk

    # What a calibration has learnt. Without a guard, the model gives scores and no decisions.
    table: dict[str, Any] | None = None  # `DurationTable.to_dict`
    guard: dict[str, Any] | None = None  # `Guard.to_dict`
    supported: float | None = None  # the lowest rate that it can vouch for
    held_out: dict[str, dict[str, Any]] = field(default_factory=dict)  # false accepts and misses, by duration

    contents: str = ""  # the digest of the model, where `space_id` is a fixed name instead, as for the ready model
    fitted: bool = True  # false if the member files were learnt with another network, and are not to be used
    adapted: dict[str, int] | None = None  # how many "people" `bagvox adapt` calibrated it on

    # These two come from `_upgraded`.
    implied_scoring: dict[str, Any] = field(default_factory=dict)  # the settings that `scoring` leaves out
    predates_guard: bool = False

    @property
    def digest(self) -> str:
        """What `model_id` gave when the model was written."""
        return self.contents or self.space_id

    def calibrated(self, table: DurationTable, guard: Guard, held_out: dict[str, dict[str, Any]]) -> ModelDescription:
        """Return the same model with this calibration."""
        return replace(
            self,
            table=table.to_dict(),
            guard=guard.to_dict(),
            supported=table.always_supported,
            held_out=held_out,
            predates_guard=False,
        )

    def uncalibrated(self) -> ModelDescription:
        """Return the same model without its calibration."""
        return replace(self, table=None, guard=None, supported=None, held_out={})

    @classmethod
    def read(cls, directory: Path) -> ModelDescription:
        """Read the model.json in a model's folder."""
        return cls.from_dict(read_description(directory, KIND))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> ModelDescription:
        """Build it from a model.json of any format version. If a needed field is missing, that is a TypeError."""
        names = [entry.name for entry in fields(cls) if entry.name in stored]
        description = cls(**{name: stored[name] for name in names})
        return _upgraded(description, stored["format_version"])

    def write(self, directory: Path) -> None:
        write_json(directory / DESCRIPTION, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Return the whole of model.json, in the present format version."""
        stored: dict[str, Any] = {"kind": KIND, "format_version": FORMAT_VERSION}
        for entry in fields(self):
            value = getattr(self, entry.name)
            is_left_out = entry.name in NOT_STORED or (entry.name in OPTIONAL and value == entry.default)
            if not is_left_out:
                stored[entry.name] = value
        return stored


def _upgraded(description: ModelDescription, format_version: int) -> ModelDescription:
    """Make up for what format version 1, of bagvox 0.1, lacks."""
    if format_version == 1:  # it has no guard, so its table, which is in another form, is never read
        description = replace(description, predates_guard=True)
    # It was always of one kind, and kept just what scoring needs. `bagvox adapt` carries that over into version 2.
    if "kind" not in description.scoring:
        implied = {"kind": "supervector", "ubms": ["ubm"] * len(description.frontends), "rank": 0, "seed": 0}
        description = replace(description, implied_scoring=implied)
    return description
