"""A speaker store: voiceprints in an SQLite database, which survives kills and several writers."""

import hashlib
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

from bagvox.array_files import DamagedArraysError, make_blob, read_blob
from bagvox.arrays import Arrays
from bagvox.audio.reading import NAMELESS
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import VARIABLE
from bagvox.features.frames import Summary
from bagvox.features.profile import Profile
from bagvox.files import readable
from bagvox.program import shown
from bagvox.recogniser import template_cache
from bagvox.recogniser.model import Model
from bagvox.recogniser.model_files import find_earlier
from bagvox.recogniser.ready import READY
from bagvox.recogniser.template_cache import TemplateCache
from bagvox.recogniser.voiceprint import Gallery, Template, Voiceprint
from bagvox.systems.stored import SPEECH_PREFIX, speech_from_arrays, speech_to_arrays

# Versions 1 and 2 keep just the sum of a speaker's recordings, in the column `arrays` of the table `speakers`.
# A voiceprint of version 1 has no profile and no bandwidth, and stays so in a later store.
FORMAT_VERSION = 3
DATABASE = "speakers.db"
SPEAKERS_SCHEMA = (
    "CREATE TABLE model (id TEXT NOT NULL, place TEXT NOT NULL)",
    # These are the totals of the speaker's recordings. Writing the row anew drops their template.
    "CREATE TABLE speakers (name TEXT PRIMARY KEY, seconds REAL, recordings TEXT)",
)
RECORDINGS_SCHEMA = (
    # The oldest has the lowest place. A sum from an earlier version is one row, with all its digests and no file.
    """CREATE TABLE recordings
        (place INTEGER PRIMARY KEY, name TEXT, file TEXT, seconds REAL, digests TEXT, arrays BLOB)""",
    "CREATE INDEX recordings_by_name ON recordings (name)",
)
# The same table, for reading a store of an earlier version as it is.
SUMS_AS_RECORDINGS = "(SELECT 0 AS place, name, NULL AS file, seconds, recordings AS digests, arrays FROM speakers)"
ID_LENGTH = 8  # hexadecimal digits
TEMPLATES_PER_QUERY = 16  # a query costs as much as unpacking a template, and a template may take 1 MB
WAIT_SECONDS = 120  # for a store that another program has locked


class SpeakerGoneError(KeyError):
    """Somebody has removed a speaker from a gallery that is still being read."""


class EnrolledSpeech(NamedTuple):
    """How much speech a store has of one speaker."""

    seconds: float
    recordings: int


class EnrolledRecording(NamedTuple):
    """One of a speaker's recordings, or the block of all those that a store of bagvox 0.1 or 0.2 had summed."""

    id: str
    file: str | None  # as it was given. None for a block, and for audio that had no name
    seconds: float  # of speech
    recordings: int  # more than 1 only for a block


class Store:
    """An open speaker store. All that is done with it is one transaction, until `release` is called.

    Without its model, speakers and recordings can be listed, renamed and removed, but voiceprints cannot be read.
    """

    def __init__(self, database: sqlite3.Connection, model: Model | None) -> None:
        self._database = database
        self._model = model

    def names(self) -> list[str]:
        """Return the speakers' names, in order."""
        return [name for (name,) in self._database.execute("SELECT name FROM speakers ORDER BY name")]

    def listing(self) -> dict[str, EnrolledSpeech]:
        """Return each speaker's seconds of speech and number of recordings."""
        rows = self._database.execute("SELECT name, seconds, recordings FROM speakers ORDER BY name")
        return {name: EnrolledSpeech(seconds, len(recordings.split())) for name, seconds, recordings in rows}

    def digests(self) -> dict[str, str]:
        """Return each speaker's `Voiceprint.recordings_text`, in the order of their names."""
        return dict(self._database.execute("SELECT name, recordings FROM speakers ORDER BY name"))

    def recordings(self, name: str) -> list[EnrolledRecording]:
        """List a speaker's recordings, the oldest first."""
        rows = self._recording_rows(name, "digests, file, seconds")
        return [
            EnrolledRecording(_id_of(digests), file, seconds, len(digests.split())) for digests, file, seconds in rows
        ]

    def recording_voiceprints(self, name: str) -> list[Voiceprint]:
        """Return the voiceprint of each of a speaker's `recordings`, or raise `SpeakerGoneError`."""
        assert self._model
        voiceprints = []
        for seconds, digests, blob in self._recording_rows(name, "seconds, digests, arrays"):
            arrays = _upgraded(read_blob(blob))
            speech = speech_from_arrays(arrays, self._model.frontends)
            profile = Profile.unpacked(arrays["profile"]) if "profile" in arrays else None
            bandwidth = int(arrays.get("bandwidth", 0))
            voiceprints.append(Voiceprint(speech, seconds, frozenset(digests.split()), profile, bandwidth))
        return voiceprints

    def read(self, name: str) -> Voiceprint:
        """Return the voiceprint of all a speaker's recordings, or raise `SpeakerGoneError`."""
        assert self._model
        first, *others = self.recording_voiceprints(name)
        return self._model.condensed(sum(others, first)) if others else first

    def add(self, name: str, voiceprints: Sequence[Voiceprint]) -> None:
        """Add recordings to a speaker, who may be new."""
        for voiceprint in voiceprints:
            arrays = speech_to_arrays(voiceprint.speech)
            if voiceprint.profile:
                arrays |= {"profile": voiceprint.profile.packed(), "bandwidth": voiceprint.bandwidth}
            file = voiceprint.origin.file if voiceprint.origin else NAMELESS
            stored_file = None if file == NAMELESS else readable(file)
            row = (name, stored_file, voiceprint.seconds, voiceprint.recordings_text, make_blob(arrays))
            self._database.execute("INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?)", row)
        if voiceprints:
            self._write_totals(name)

    def rename(self, old: str, new: str) -> None:
        """Give a speaker a name that nobody has. Their template goes, since a bagged system's depends on the name."""
        self._database.execute("UPDATE recordings SET name = ? WHERE name = ?", [new, old])
        self.remove(old)
        self._write_totals(new)

    def remove(self, name: str) -> None:
        """Remove a speaker's recordings and template."""
        self._database.execute("DELETE FROM recordings WHERE name = ?", [name])
        self._database.execute("DELETE FROM speakers WHERE name = ?", [name])

    def remove_recording(self, name: str, recording_id: str) -> None:
        """Remove one of a speaker's several recordings, and the template that was made with it."""
        for place, digests in self._recording_rows(name, "place, digests"):
            if _id_of(digests) == recording_id:
                self._database.execute("DELETE FROM recordings WHERE place = ?", [place])
        self._write_totals(name)

    def release(self) -> None:
        """End the transaction. Each later reading is one of its own, so that writers need not wait for the reader."""
        self._database.commit()

    def gallery(self, names: Iterable[str]) -> Gallery:
        """Return these speakers, who are read when asked for: as their template, or else as their voiceprint."""
        return _LazyGallery(list(names), self._template_cache(), self.read)

    def add_templates(self) -> None:
        """Make a template for everyone who lacks one. The store must be open for writing."""
        self._template_cache().add_missing()

    def renew_templates(self, names: Collection[str]) -> None:
        """Replace these speakers' templates from bagvox 0.2, as far as is possible. The store must be released."""
        with suppress(SpeakerGoneError):  # the next reader renews the rest
            self._template_cache().renew_old(names)

    def _recording_rows(self, name: str, columns: str) -> list[Any]:
        """Return these columns for each of a speaker's recordings, or raise `SpeakerGoneError`."""
        self._database.execute("SAVEPOINT reading")  # a released store must not be migrated between the two queries
        try:
            table = "recordings" if _version(self._database) >= 3 else SUMS_AS_RECORDINGS
            rows = self._database.execute(f"SELECT {columns} FROM {table} WHERE name = ? ORDER BY place", [name])
            found = rows.fetchall()
        finally:
            if self._database.in_transaction:  # an error may have ended it
                self._database.execute("RELEASE reading")
        if not found:
            raise SpeakerGoneError(name)
        return found

    def _write_totals(self, name: str) -> None:
        rows = self._recording_rows(name, "seconds, digests")
        # They are added one by one, as voiceprints are. Python's `sum` rounds in another way.
        seconds = reduce(add, [seconds for seconds, _ in rows])
        digests = sorted({digest for _, digests in rows for digest in digests.split()})
        self._database.execute("INSERT OR REPLACE INTO speakers VALUES (?, ?, ?)", [name, seconds, " ".join(digests)])

    def _template_cache(self) -> TemplateCache:
        assert self._model
        return TemplateCache(self._database, self._model, self.read)


def _id_of(digests: str) -> str:
    """Return a short name for a recording or a block. It is the same in every store."""
    return hashlib.sha256(digests.encode()).hexdigest()[:ID_LENGTH]


def _upgraded(arrays: Arrays) -> Arrays:
    """Name a voiceprint's arrays as the present version does. Version 1 has just a summary for each part."""
    if any(name.startswith(SPEECH_PREFIX) for name in arrays):
        return arrays
    return speech_to_arrays([[Summary(array)] for array in arrays.values()])


class _LazyGallery(Mapping[str, Voiceprint | Template]):
    """Speakers are mostly asked for in order, so each one's template is read together with the next few."""

    def __init__(self, names: list[str], cache: TemplateCache, read_voiceprint: Callable[[str], Voiceprint]) -> None:
        self._names = names
        self._places = {name: place for place, name in enumerate(names)}
        self._cache = cache
        self._read_voiceprint = read_voiceprint
        self._places_read = range(0)
        self._templates_read: dict[str, Template] = {}

    def __getitem__(self, name: str) -> Voiceprint | Template:
        place = self._places[name]
        if place not in self._places_read:
            end = place + TEMPLATES_PER_QUERY
            self._templates_read = self._cache.read(self._names[place:end])
            self._places_read = range(place, end)
        return self._templates_read.get(name) or self._read_voiceprint(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def open_store(directory: Path, model: Model | None, *, write: bool = False, create: bool = False) -> Iterator[Store]:
    """Open the store in a directory. All changes are kept if the block ends normally, and none otherwise.

    If a model is given, a store that another model made is refused. Writing to an older store migrates it.
    """
    directory = Path(shown(directory))
    path = directory / DATABASE
    if create:
        _create_private_file(path)
    if not path.exists():
        raise _not_a_store(directory)
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # a removed voiceprint is overwritten
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            version = _version(database)
            is_empty = version == 0
            if is_empty and not create:
                raise _not_a_store(directory)
            if is_empty and model:
                _create_tables(database, model)
            elif not 1 <= version <= FORMAT_VERSION:
                raise BagvoxError(f"{directory} has format version {version}, not {FORMAT_VERSION}; upgrade bagvox")
            if model:
                _require_model(database, directory, model)
            if write:
                for statement in template_cache.SCHEMA:
                    database.execute(statement)
                if _version(database) < FORMAT_VERSION:
                    _migrate(database)
            yield Store(database, model)
            database.commit()
    except (sqlite3.Error, DamagedArraysError) as error:
        raise BagvoxError(f"{path}: {error}") from None


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection) -> None:
    """Bring a store of version 1 or 2 to the present one. Each speaker's sum becomes their first recording."""
    for statement in RECORDINGS_SCHEMA:
        database.execute(statement)
    move = "INSERT INTO recordings SELECT NULL, name, NULL, seconds, recordings, arrays FROM speakers WHERE name = ?"
    # One by one, so that each takes the room that the one before has left.
    for (name,) in database.execute("SELECT name FROM speakers").fetchall():
        database.execute(move, [name])
        database.execute("UPDATE speakers SET arrays = NULL WHERE name = ?", [name])
    database.execute("ALTER TABLE speakers DROP COLUMN arrays")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _not_a_store(directory: Path) -> BagvoxError:
    return BagvoxError(f"{directory} is not a speaker store; make one with bagvox enroll")


def _create_private_file(path: Path) -> None:
    """Make the file and its folder where they are missing, so that only their owner can read them."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)


def _create_tables(database: sqlite3.Connection, model: Model) -> None:
    for statement in (*SPEAKERS_SCHEMA, *RECORDINGS_SCHEMA):
        database.execute(statement)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("INSERT INTO model VALUES (?, ?)", [model.id, str(model.directory.resolve())])


def _require_model(database: sqlite3.Connection, directory: Path, model: Model) -> None:
    """Refuse a store that another model made, and say where that model may be found."""
    maker_id, maker_place = database.execute("SELECT id, place FROM model").fetchone()
    if model.made(maker_id):
        return
    if Path(maker_place).parent.name == READY.parent.name:
        remedy = f"leave --model out, with the same {VARIABLE} as then if there was one"
    else:
        kept_copy = find_earlier(maker_id, model.directory) or find_earlier(maker_id, Path(maker_place))
        remedy = f"use --model {kept_copy or maker_place}"
    raise BagvoxError(
        f"{directory} was made with another model ({maker_id}, not {model.id}); {remedy}, "
        "or enrol the speakers again in a new store"
    )
