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
    """Find the list of vectors in a folder, if it has one. A file is its own list."""
    if place.is_file():
        return place
    lists = [place / name for name in LISTS if (place / name).exists()]
    if len(lists) > 1:
        raise BagvoxError(f"{place} has both {' and '.join(LISTS)}; keep one of them there")
    return lists[0] if lists else None


def read_vector_list(place: Path) -> Table:
    """Read a list of vectors, or the one in a folder. It gives each utterance's entry, with an absolute path."""
    path = vector_list(place)
    if not path:
        raise BagvoxError(f"{place} is not a list of vectors, nor a folder with {' or '.join(LISTS)}")
    problems = Problems()
    table = read_table(path, problems, "utterance vector...")
    if not table and not problems:
        problems.add(path, None, "empty; it needs a line for each utterance")
    problems.raise_if_any()
    make_absolute(table, path.parent)
    return table


def read_counts(vectors: Table, problems: Problems) -> Table:
    """Read how many utterances each vector is the mean of. The table is empty unless these are speakers' means.

    Kaldi leaves `num_utts.ark` beside both lists, so its names tell which of them this is.
    """
    path = Path(vectors.origin).with_name(COUNTS)
    counts = read_table(path, problems, "speaker count")
    lacking = vectors.keys() - counts.keys()
    if lacking:
        if counts and Path(vectors.origin).name.startswith("spk_"):
            problems.add(path, None, f"no line for {min(lacking)}, who is in {vectors.origin}")
        return Table()
    for speaker, count in counts.items():
        if not count.isdecimal() or not int(count):
            counts.complain(problems, speaker, f"{count!r} must be a number of utterances")
    return counts.subset(vectors)


def read_vectors(entries: Sequence[str], size: int) -> Floats:
    """Read the vectors that these entries name, as [entries, size]."""
    vectors, is_read = read_plain_vectors(entries, size)
    for row in np.flatnonzero(~is_read).tolist():
        entry = entries[row]
        vector = read_vector(entry)
        if len(vector) != size:
            raise BagvoxError(f"{entry} has {len(vector)} values, and the other vectors have {size}; extract all alike")
        vectors[row] = vector
    return vectors


def read_plain_vectors(entries: Sequence[str], size: int) -> tuple[Floats, Bools]:
    """Read at once all vectors that lie in an archive as finite binary floats of this size.

    Return the vectors [entries, size], and which of the rows were read [entries].
    """
    vectors = np.zeros((len(entries), size), np.float32)
    is_read = np.zeros(len(entries), bool)
    record = BINARY_MARK + encode(np.zeros(size))
    header = np.frombuffer(record[: len(record) - 4 * size], np.uint8)
    for file, rows_and_offsets in _group_by_archive(entries).items():
        with suppress(OSError, ValueError):  # reading them one by one says what is wrong
            rows, offsets = np.reshape(rows_and_offsets, (-1, 2)).T
            records = sliding_window_view(np.memmap(file, mode="r"), len(record))  # one at every offset
            has_header = (records[offsets % len(records), : len(header)] == header).all(axis=1)
            is_plain = (offsets < len(records)) & has_header
            vectors[rows[is_plain]] = records[offsets[is_plain], len(header) :].view("<f4")
            is_read[rows[is_plain]] = True
    return vectors, is_read & np.isfinite(vectors).all(axis=1)


def _group_by_archive(entries: Sequence[str]) -> dict[str, list[int]]:
    """Group the entries of the form `file:offset` by file. For speed, each list is flat: row, offset, row, offset..."""
    archives: dict[str, list[int]] = defaultdict(list)
    for row, entry in enumerate(entries):
        file, _, offset = entry.rpartition(":")
        if offset.isdecimal() and len(offset) < 19:  # more digits might not fit in 64 bits
            archives[file] += (row, int(offset))
    return archives
