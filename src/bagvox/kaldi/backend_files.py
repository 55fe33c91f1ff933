"""Kaldi's back end for vectors: `mean.vec`, `transform.mat` and `plda`."""

import struct
from dataclasses import astuple
from pathlib import Path

import numpy as np

from bagvox.array_files import array_names
from bagvox.errors import BagvoxError
from bagvox.files import replacing
from bagvox.kaldi.archive import BINARY_MARK, decode, encode, read_matrix, read_vector
from bagvox.maths.backend import BackEnd
from bagvox.maths.plda import Plda

MEAN = "mean.vec"
TRANSFORM = "transform.mat"
PLDA = "plda"
FILES = (MEAN, TRANSFORM, PLDA)


def read_back_end(folder: Path, size: int, plda: bool) -> BackEnd:
    """For vectors of this size.

    Kaldi's i-vector recipes up to SRE 2010 leave no `transform.mat`: they have no LDA, and normalise the length first.
    """
    needed = [MEAN, PLDA] if plda else [MEAN]
    missing = [name for name in needed if not (folder / name).is_file()]
    if missing:
        raise BagvoxError(f"{folder} has no {' or '.join(missing)}; name the folder in which Kaldi trained them")
    centre = read_vector(str(folder / MEAN))
    lda = read_matrix(str(folder / TRANSFORM)) if (folder / TRANSFORM).exists() else np.eye(size)
    if len(centre) != size or lda.shape[1] not in (size, size + 1):
        raise BagvoxError(f"{folder}: its {MEAN} or {TRANSFORM} is not for vectors of {size} values, as these are")
    model = _read_plda(folder / PLDA, len(lda)) if plda else None
    normalises_first = not (folder / TRANSFORM).exists()
    our_state = folder / "member.1.npz"
    if our_state.exists():  # bagvox wrote this folder, and says which chain it is for
        normalises_first = "normalises_first" in array_names(our_state)
    return BackEnd(centre, np.pad(lda, ((0, 0), (0, size + 1 - lda.shape[1]))), model, normalises_first)


def write_back_end(folder: Path, back_end: BackEnd) -> None:
    files = {MEAN: encode(back_end.centre)}
    if not back_end.normalises_first:  # even without an LDA, since the file tells the two chains apart
        files[TRANSFORM] = encode(np.eye(len(back_end.centre)) if back_end.lda is None else back_end.lda)
    if back_end.plda:
        body = b"".join(encode(array, double=True) for array in astuple(back_end.plda))
        files[PLDA] = b"<Plda> " + body + b"</Plda> "
    for name, contents in files.items():
        with replacing(folder / name) as file:
            file.write(BINARY_MARK + contents)


def _read_plda(path: Path, size: int) -> Plda:
    try:
        (token, mean), (_, transform), (_, psi) = decode(path.read_bytes())
        whole = token == b"Plda" and transform.size == len(mean) ** 2 and len(psi) == len(mean) and psi.min() >= 0
    except ValueError, struct.error:
        whole = False
    if not whole:
        raise BagvoxError(f"{path}: not a whole Kaldi PLDA")
    if len(mean) != size:
        raise BagvoxError(
            f"{path} is for vectors of {len(mean)} values, and gets {size}; is its {TRANSFORM} beside it?"
        )
    return Plda(mean, transform.reshape(size, size), psi)
