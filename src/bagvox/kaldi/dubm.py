"""Kaldi's diagonal GMM file, `final.dubm`."""

import struct
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.files import replacing
from bagvox.kaldi.archive import BINARY_MARK, decode, encode
from bagvox.maths.mixture import Gmm


def write_dubm(path: Path, gmm: Gmm) -> None:
    fields = {
        b"<GCONSTS> ": gmm.terms[:, -1],
        b"<WEIGHTS> ": gmm.weights,
        b"<MEANS_INVVARS> ": gmm.means / gmm.variances,
        b"<INV_VARS> ": 1 / gmm.variances,
    }
    body = b"".join(token + encode(array) for token, array in fields.items())
    with replacing(path) as file:
        file.write(BINARY_MARK + b"<DiagGMM> " + body + b"</DiagGMM> ")


def read_dubm(path: Path) -> Gmm:
    """Read a binary or a text model."""
    try:
        fields = dict(decode(path.read_bytes()))
        weights = fields[b"WEIGHTS"]
        scaled = fields[b"MEANS_INVVARS"].reshape(len(weights), -1)
        precisions = fields[b"INV_VARS"].reshape(len(weights), -1)
        finite = all(np.isfinite(array).all() for array in (weights, scaled, precisions))
        if finite and scaled.shape == precisions.shape and precisions.min() > 0 and weights.min() > 0:
            return Gmm(weights, scaled / precisions, 1 / precisions)
    except KeyError, ValueError, struct.error:
        pass
    raise BagvoxError(f"{path}: not a whole Kaldi diagonal GMM with positive weights and variances")
