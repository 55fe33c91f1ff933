"""Kaldi's diagonal GMM file, `final.dubm`."""

import re
import struct
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.files import replacing
from bagvox.io.archive import BINARY_MARK, encode
from bagvox.models.mixture import Gmm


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
    data = path.read_bytes()
    try:
        fields = _binary_fields(data) if data.startswith(BINARY_MARK) else _text_fields(data)
        weights = fields[b"WEIGHTS"]
        scaled, precisions = (fields[name].reshape(len(weights), -1) for name in (b"MEANS_INVVARS", b"INV_VARS"))
        finite = all(np.isfinite(array).all() for array in (weights, scaled, precisions))
        if finite and scaled.shape == precisions.shape and precisions.min() > 0 and weights.min() > 0:
            return Gmm(weights, scaled / precisions, 1 / precisions)
    except (KeyError, ValueError, struct.error):
        pass
    raise BagvoxError(f"{path}: not a whole Kaldi diagonal GMM with positive weights and variances")


def _binary_fields(data: bytes) -> dict[bytes, Floats]:
    header = re.compile(rb"<(\w+)> ([FD])([MV]) ")
    fields: dict[bytes, Floats] = {}
    position = data.index(b" ") + 1
    while match := header.match(data, position):
        layout = struct.Struct("<xixi" if match[3] == b"M" else "<xi")
        count = int(np.prod(layout.unpack_from(data, match.end())))
        values = np.frombuffer(data, "<f4" if match[2] == b"F" else "<f8", count, match.end() + layout.size)
        fields[match[1]] = values.astype(np.float64)
        position = match.end() + layout.size + values.nbytes
    return fields


def _text_fields(data: bytes) -> dict[bytes, Floats]:
    return {name: np.array(body.split(), float) for name, body in re.findall(rb"<(\w+)>\s*\[([^]]*)]", data)}
