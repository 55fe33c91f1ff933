"""A directory with a UBM: one of ours, or one that Kaldi's `sid/train_diag_ubm.sh` made."""

from pathlib import Path
from typing import NamedTuple

from bagvox.descriptions import DESCRIPTION, read_description
from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrameFrontEnd
from bagvox.features.processing import Processing
from bagvox.files import read_lines
from bagvox.kaldi.dubm import read_dubm
from bagvox.program import shown
from bagvox.recipe.storage.speech_dir import SpeechDir
from bagvox.settings.options import Setting, build

MODEL = "final.dubm"


class UbmDescription(NamedTuple):
    frontend: FrameFrontEnd
    notes: list[str]


def describe_ubm(directory: Path, features: SpeechDir, apply_cmn: bool) -> UbmDescription:
    """What its model.json says. Kaldi's directory has none, so its pipeline is laid over the given features."""
    if (directory / DESCRIPTION).exists() or not (directory / MODEL).exists():
        stored = read_description(directory, "ubm")
        return UbmDescription(FrameFrontEnd.from_dict(stored["frontend"]), stored["notes"])
    processing = _kaldis_processing(directory / "delta_opts", apply_cmn)
    frontend = features.frontend(processing)
    if not isinstance(frontend, FrameFrontEnd):
        raise BagvoxError(f"{shown(features.path)} holds embeddings, and a UBM takes frames")
    dimension = read_dubm(directory / MODEL).dimension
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
    return UbmDescription(frontend, [note])


def _kaldis_processing(delta_opts: Path, apply_cmn: bool) -> Processing:
    """Kaldi's script saves the options of add-deltas, whose own default is order 2 over a window of 2."""
    options = {"delta_order": Setting("2", delta_opts, 1)}
    if delta_opts.exists():
        for number, line in read_lines(delta_opts):
            for word in line.split():
                name, _, value = word.lstrip("-").partition("=")
                options[name.replace("-", "_")] = Setting(value, delta_opts, number)
    mean_norm = "sliding" if apply_cmn else "none"
    return build(Processing, options, "add-deltas", keep_c0=True, mean_norm=mean_norm, cmn_window=300)
