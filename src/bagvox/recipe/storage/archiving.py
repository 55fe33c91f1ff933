"""Writing a task's share of features into archives: extracted, or copied from archives that hold them already."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bagvox.arrays import Bools, Floats
from bagvox.features.frontend import Extraction
from bagvox.files import replacing, write_json
from bagvox.kaldi import archive
from bagvox.recipe.storage.utterances import Segmented, Supplied


class Filed(NamedTuple):
    """Where one utterance is, in a directory's archives."""

    number: int  # of the archives
    feats: Sequence[int]  # its first byte, and the one after its last
    vad: Sequence[int]
    frames: int
    speech: int


@dataclass(frozen=True)
class Portion:
    """One front end's part of a task. Its index of `Filed` is written last."""

    index: Path
    staging: Path
    extraction: Extraction
    compressed: bool
    made: Mapping[str, tuple[Path, Filed]]  # the utterances that need only be copied, each from its directory


def archives(directory: Path, number: int) -> tuple[Path, Path]:
    return directory / f"data/raw_mfcc.{number}.ark", directory / f"data/vad.{number}.ark"


def fill_archives(_: Path, number: int, shares: Sequence[Portion], items: Sequence[Segmented | Supplied]) -> None:
    """Each item is read once for all the front ends, and not at all if none of them lacks it."""
    indexes: list[dict[str, Filed]] = [{} for _ in shares]
    with ExitStack() as stack:
        files = [[stack.enter_context(replacing(path)) for path in archives(each.staging, number)] for each in shares]
        for item in items:
            lacking = [n for n, share in enumerate(shares) if not all(name in share.made for name in item.names)]
            if lacking:
                for name, features in item.features([shares[n].extraction for n in lacking]):
                    for n, (cepstra, voiced) in zip(lacking, features, strict=True):
                        indexes[n][name] = _append(files[n], number, name, cepstra, voiced, shares[n].compressed)
            for n in set(range(len(shares))).difference(lacking):
                indexes[n] |= {name: _copy(files[n], number, name, *shares[n].made[name]) for name in item.names}
    for share, index in zip(shares, indexes, strict=True):
        write_json(share.index, index, indent=None)


def _append(files: list[BinaryIO], number: int, name: str, cepstra: Floats, voiced: Bools, compressed: bool) -> Filed:
    feats = (archive.append_compressed if compressed else archive.append)(files[0], name, cepstra), files[0].tell()
    vad = archive.append(files[1], name, voiced.astype("f")), files[1].tell()
    return Filed(number, feats, vad, len(voiced), int(np.count_nonzero(voiced)))


def _copy(files: list[BinaryIO], number: int, name: str, directory: Path, old: Filed) -> Filed:
    spans = []
    for file, path, (start, end) in zip(files, archives(directory, old.number), (old.feats, old.vad), strict=True):
        with path.open("rb", buffering=0) as source:
            source.seek(start)
            spans.append((archive.append_record(file, name, source.read(end - start)), file.tell()))
    return old._replace(number=number, feats=spans[0], vad=spans[1])
