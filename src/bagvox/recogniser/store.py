"""A speaker store: voiceprints in an SQLite database, which survives kills and several writers."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bagvox.array_files import DamagedArraysError, make_blob, read_blob
from bagvox.arrays import Arrays
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import VARIABLE
from bagvox.features.frames import Summary
from bagvox.features.profile import Profile
from bagvox.recogniser import template_cache
from bagvox.recogniser.model import Model
from bagvox.recogniser.model_files import find_earlier
from bagvox.recogniser.ready import READY
from bagvox.recogniser.template_cache import TemplateCache
from bagvox.recogniser.voiceprint import Gallery, Template, Voiceprint
from bagvox.systems.stored import SPEECH_PREFIX, speech_from_arrays, speech_to_arrays

FORMAT_VERSION = 2  # a voiceprint of version 1 has no profile and no bandwidth, and stays so in a later store
DATABASE = "speakers.db"
SCHEMA = (
    "CREATE TABLE model (id TEXT NOT NULL, place TEXT NOT NULL)",
    "CREATE TABLE speakers (name TEXT PRIMARY KEY, seconds REAL, recordings TEXT, arrays BLOB)",
)
TEMPLATES_PER_QUERY = 16  # a query costs as much as unpacking a template, and a template may take 1 MB
WAIT_SECONDS = 120  # for a store that another program has locked


class SpeakerGoneError(KeyError):
    """Somebody has removed a speaker from a gallery that is still being read."""


class EnrolledSpeech(NamedTuple):
    """How much speech a store has of one speaker."""

    seconds: float
    recordings: int


class Store:
    """An open speaker store. All that is done with it is one transaction, until `release` is called.

    Without its model, speakers can be listed and removed, but their voiceprints and templates cannot be read.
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

    def read(self, name: str) -> Voiceprint:
        """Return a speaker's voiceprint, or raise `SpeakerGoneError`."""
        query = "SELECT seconds, recordings, arrays FROM speakers WHERE name = ?"
        rows = self._database.execute(query, [name]).fetchall()
        if not rows:
            raise SpeakerGoneError(name)
        seconds, recordings, blob = rows[0]
        arrays = _upgraded(read_blob(blob))
        assert self._model
        speech = speech_from_arrays(arrays, self._model.frontends)
        profile = Profile.unpacked(arrays["profile"]) if "profile" in arrays else None
        bandwidth = int(arrays.get("bandwidth", 0))
        return Voiceprint(speech, seconds, frozenset(recordings.split()), profile, bandwidth)

    def write(self, name: str, voiceprint: Voiceprint) -> None:
        """Add a speaker, or replace their voiceprint."""
        arrays = speech_to_arrays(voiceprint.speech)
        if voiceprint.profile:
            arrays |= {"profile": voiceprint.profile.packed(), "bandwidth": voiceprint.bandwidth}
        row = (name, voiceprint.seconds, voiceprint.recordings_text, make_blob(arrays))
        self._database.execute("INSERT OR REPLACE INTO speakers VALUES (?, ?, ?, ?)", row)
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def remove(self, name: str) -> None:
        """Remove a speaker's voiceprint and template."""
        self._database.execute("DELETE FROM speakers WHERE name = ?", [name])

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

    def _template_cache(self) -> TemplateCache:
        assert self._model
        return TemplateCache(self._database, self._model, self.read)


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

    If a model is given, a store that another model made is refused.
    """
    path = directory / DATABASE
    if create:
        _create_private_file(path)
    if not path.exists():
        raise _not_a_store(directory)
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # a removed voiceprint is overwritten
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            (version,) = database.execute("PRAGMA user_version").fetchone()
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
            yield Store(database, model)
            database.commit()
    except (sqlite3.Error, DamagedArraysError) as error:
        raise BagvoxError(f"{path}: {error}") from None


def _not_a_store(directory: Path) -> BagvoxError:
    return BagvoxError(f"{directory} is not a speaker store; make one with bagvox enroll")


def _create_private_file(path: Path) -> None:
    """Make the file and its folder where they are missing, so that only their owner can read them."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)


def _create_tables(database: sqlite3.Connection, model: Model) -> None:
    for statement in SCHEMA:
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
