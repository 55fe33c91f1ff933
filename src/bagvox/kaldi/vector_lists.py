"""Lists of speaker vectors: `xvector.scp` and `ivector.scp`."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bagvox.arrays import Bools, Floats
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.archive import BINARY_MARK, encode, make_absolute, read_vector
from bagvox.kaldi.tables import Table, read_table

LISTS = ("xvector.scp", "ivector.scp")
COUNTS = "num_utts.ark"


def vector_list(place: Path) -> Path | None:
    """The list in a folder, if it has one. A file is its own list."""
    found = [place] if place.is_file() else [place / name for name in LISTS if (place / name).exists()]
    if len(found) > 1:
        raise BagvoxError(f"{place} has both {' and '.join(LISTS)}; keep one of them there")
    return found[0] if found else None


def read_vector_list(place: Path) -> Table:
    """Each utterance's entry, with an absolute path."""
    if not (path := vector_list(place)):
        raise BagvoxError(f"{place} is not a list of vectors, nor a folder with {' or '.join(LISTS)}")
    table = read_table(path, problems := Problems(), "utterance vector...")
    if not table and not problems:
        problems.add(path, None, "empty; it needs a line for each utterance")
    problems.raise_if_any()
    make_absolute(table, path.parent)
    return table


def read_counts(vectors: Table, problems: Problems) -> Table:
    """For a list of speakers' means, how many utterances each is the mean of. It is empty for a list of utterances.

    Kaldi leaves `num_utts.ark` beside both lists, so its names tell which of them this is.
    """
    path = Path(vectors.origin).with_name(COUNTS)
    counts = read_table(path, problems, "speaker count")
    lacking = vectors.keys() - counts.keys()
    if lacking and counts and Path(vectors.origin).name.startswith("spk_"):
        problems.add(path, None, f"no line for {min(lacking)}, who is in {vectors.origin}")
    if lacking:
        return Table()
    for speaker, count in counts.items():
        if not count.isdecimal() or not int(count):
            counts.complain(problems, speaker, f"{count!r} must be a number of utterances")
    return counts.subset(vectors)


def read_vectors(entries: Sequence[str], size: int) -> Floats:
    """[entries, size]"""
    vectors, found = read_plain_vectors(entries, size)
    for row in np.flatnonzero(~found).tolist():
        if len(vector := read_vector(entry := entries[row])) != size:
            raise BagvoxError(f"{entry} has {len(vector)} values, and the other vectors have {size}; extract all alike")
        vectors[row] = vector
    return vectors


def read_plain_vectors(entries: Sequence[str], size: int) -> tuple[Floats, Bools]:
    """Those that are sound binary floats of this size in an archive, all at once, and which they are."""
    vectors, found = np.zeros((len(entries), size), np.float32), np.zeros(len(entries), bool)
    header = np.frombuffer(BINARY_MARK + encode(np.zeros(size))[: -4 * size or None], np.uint8)
    files = defaultdict[str, list[int]](list)
    for row, entry in enumerate(entries):
        file, _, offset = entry.rpartition(":")
        if offset.isdecimal() and len(offset) < 19:
            files[file] += row, int(offset)
    for file, places in files.items():
        with suppress(OSError, ValueError):  # reading them one by one says what is wrong
            records = sliding_window_view(np.memmap(file, mode="r"), len(header) + 4 * size)
            rows, offsets = np.reshape(places, (-1, 2)).T
            plain = (offsets < len(records)) & (records[offsets % len(records), : len(header)] == header).all(axis=1)
            vectors[rows[plain]], found[rows[plain]] = records[offsets[plain], len(header) :].view("<f4"), True
    return vectors, found & np.isfinite(vectors).all(axis=1)
