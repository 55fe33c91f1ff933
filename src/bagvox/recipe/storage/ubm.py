"""A directory with a UBM: one of ours, or one that Kaldi's `sid/train_diag_ubm.sh` made."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION, read_description
from bagvox.errors import BagvoxError
from bagvox.features.frontend import Processing
from bagvox.files import read_lines
from bagvox.kaldi.dubm import read_dubm
from bagvox.program import shown
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.settings.options import Setting, build

MODEL = "final.dubm"


def describe_ubm(directory: Path, features: FeatureDir, apply_cmn: bool) -> dict[str, Any]:
    """The contents of model.json. Kaldi's directory has none, so its pipeline is laid over the given features."""
    if (directory / DESCRIPTION).exists() or not (directory / MODEL).exists():
        return read_description(directory, "ubm")
    # Kaldi's script saves the options of add-deltas, whose own default is order 2 over a window of 2.
    path = directory / "delta_opts"
    options = {"delta_order": Setting("2", path, 1)}
    if path.exists():
        for number, line in read_lines(path):
            for name, _, value in (word.lstrip("-").partition("=") for word in line.split()):
                options[name.replace("-", "_")] = Setting(value, path, number)
    mean_norm = "sliding" if apply_cmn else "none"
    processing = build(Processing, options, "add-deltas", keep_c0=True, mean_norm=mean_norm, cmn_window=300)
    frontend, dimension = features.frontend(processing), read_dubm(directory / MODEL).dimension
    if frontend.dimension != dimension:
        raise BagvoxError(
            f"{shown(directory / MODEL)} has {dimension} dimensions, but the {frontend.columns} columns in "
            f"{shown(features.path)} with deltas of order {processing.delta_order} give {frontend.dimension}; "
            "extract the features with the mfcc.conf that the UBM was trained on"
        )
    cmn = "sliding mean subtraction (if it had none, set apply-cmn to false)" if apply_cmn else "no mean subtraction"
    note = (
        f"The UBM is Kaldi's, from '{directory.name}', with Kaldi's deltas and {cmn}. It does not "
        "record its MFCC settings or its speakers, so neither could be checked against this corpus."
    )
    return {"frontend": asdict(frontend), "notes": [note]}
