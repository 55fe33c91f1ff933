"""A speaker store: voiceprints in an SQLite database, which survives kills and several writers."""

import io
import sqlite3
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from bagvox.arrays import batches
from bagvox.errors import BagvoxError
from bagvox.extractors.pretrained import VARIABLE
from bagvox.features.profile import Profile
from bagvox.recogniser.model import TEMPLATES_AT_ONCE, Gallery, Model
from bagvox.recogniser.model_files import find_earlier
from bagvox.recogniser.packing import pack, unpack
from bagvox.recogniser.ready import READY
from bagvox.recogniser.voiceprint import Template, Voiceprint
from bagvox.systems.stored import flatten, unflatten

FORMAT_VERSION = 2  # a voiceprint of version 1 has no profile and no bandwidth, and stays so in a later store
DATABASE = "speakers.db"
TABLES = (
    "CREATE TABLE model (id TEXT NOT NULL, place TEXT NOT NULL)",
    "CREATE TABLE speakers (name TEXT PRIMARY KEY, seconds REAL, recordings TEXT, arrays BLOB)",
)
# Templates follow from the voiceprints, so a store is whole without them.
TEMPLATES = (
    "CREATE TABLE IF NOT EXISTS templates (name TEXT PRIMARY KEY, model TEXT, layout TEXT, arrays BLOB)",
    "CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON speakers BEGIN DELETE FROM templates WHERE name=new.name; END",
    "CREATE TRIGGER IF NOT EXISTS gone AFTER DELETE ON speakers BEGIN DELETE FROM templates WHERE name=old.name; END",
)
MAX_TEMPLATE_BYTES = 2**20


class SpeakerGoneError(KeyError):
    """Somebody has removed a speaker of a roll that is still being read."""


class Store:
    """The store within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def listing(self) -> dict[str, tuple[float, int]]:
        """Each speaker's seconds of speech and number of recordings."""
        rows = self._database.execute("SELECT name, seconds, recordings FROM speakers ORDER BY name")
        return {name: (seconds, len(recordings.split())) for name, seconds, recordings in rows}

    def read(self, name: str) -> Voiceprint:
        query = "SELECT seconds, recordings, arrays FROM speakers WHERE name = ?"
        if not (rows := self._database.execute(query, [name]).fetchall()):
            raise SpeakerGoneError(name)
        seconds, recordings, blob = rows[0]
        with np.load(io.BytesIO(blob)) as arrays:
            speech = unflatten(arrays) or [[(arrays[key],)] for key in arrays.files]  # the second in version 1
            profile = Profile.unpacked(arrays["profile"]) if "profile" in arrays else None
            return Voiceprint(speech, seconds, frozenset(recordings.split()), profile, int(arrays.get("bandwidth", 0)))

    def write(self, name: str, voiceprint: Voiceprint) -> None:
        blob = io.BytesIO()
        arrays = flatten(voiceprint.speech)
        if voiceprint.profile:
            arrays |= {"profile": voiceprint.profile.packed(), "bandwidth": voiceprint.bandwidth}
        np.savez(blob, **arrays)
        row = name, voiceprint.seconds, " ".join(sorted(voiceprint.recordings)), blob.getvalue()
        self._database.execute("INSERT OR REPLACE INTO speakers VALUES (?, ?, ?, ?)", row)
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def remove(self, name: str) -> None:
        self._database.execute("DELETE FROM speakers WHERE name = ?", [name])

    def release(self) -> None:
        """End the transaction. Each later reading is one of its own, so that writers need not wait for the reader."""
        self._database.commit()

    def gallery(self, model: Model, names: Iterable[str]) -> Gallery:
        """Each of these speakers is read when asked for: their template if there is one, or else their voiceprint."""
        if not self._database.execute("SELECT 1 FROM sqlite_master WHERE name = 'templates'").fetchone():
            return _Gallery(list(names), self.read)
        return _Gallery(list(names), lambda name: self._template(name, model) or self.read(name))

    def add_templates(self, model: Model) -> None:
        """For all who lack one, unless the system's are large. They spare `identify` nearly all of its work."""
        query = "SELECT name FROM speakers EXCEPT SELECT name FROM templates WHERE model = ? ORDER BY name"
        names = [name for (name,) in self._database.execute(query, [model.contents])]
        if names and self._add_templates(model, [names.pop()]):
            for rows in batches(len(names), TEMPLATES_AT_ONCE):
                self._add_templates(model, names[rows])

    def _add_templates(self, model: Model, names: list[str]) -> bool:
        templates = model.templates({name: self.read(name) for name in names})
        rows = [(name, model.contents, *pack(template)) for name, template in templates.items()]
        if small := all(len(row[-1]) <= MAX_TEMPLATE_BYTES for row in rows):
            self._database.executemany("INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?)", rows)
        return small

    def _template(self, name: str, model: Model) -> Template | None:
        tables = "templates t JOIN speakers USING (name)"
        query = f"SELECT layout, t.arrays, seconds, recordings FROM {tables} WHERE name = ? AND model = ?"
        for layout, blob, seconds, recordings in self._database.execute(query, [name, model.contents]).fetchall():
            return unpack(layout, blob, seconds, frozenset(recordings.split()))
        return None


class _Gallery(Mapping[str, Voiceprint | Template]):
    def __init__(self, names: list[str], read: Callable[[str], Voiceprint | Template]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Voiceprint | Template:
        return self._read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def open_store(directory: Path, model: Model | None, *, write: bool = False, create: bool = False) -> Iterator[Store]:
    """All changes are kept if the block ends normally, and none otherwise. Only the owner can read the store."""
    path = directory / DATABASE
    if create:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)
    absent = BagvoxError(f"{directory} is not a speaker store; make one with bagvox enroll")
    if not path.exists():
        raise absent
    try:
        with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # a removed voiceprint is overwritten
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if not version and not create:
                raise absent
            if not version and model:
                for statement in (*TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                    database.execute(statement)
                database.execute("INSERT INTO model VALUES (?, ?)", [model.id, str(model.directory.resolve())])
            elif version not in range(1, FORMAT_VERSION + 1):
                raise BagvoxError(f"{directory} has format version {version}, not {FORMAT_VERSION}; upgrade bagvox")
            if model:
                _require_model(directory, model, *database.execute("SELECT id, place FROM model").fetchone())
            if write:
                for statement in TEMPLATES:
                    database.execute(statement)
            yield Store(database)
            database.commit()
    except (sqlite3.Error, zipfile.BadZipFile) as error:
        raise BagvoxError(f"{path}: {error}") from None


def _require_model(directory: Path, model: Model, wanted: str, place: str) -> None:
    if not model.made(wanted):
        found = find_earlier(wanted, model.directory) or find_earlier(wanted, Path(place)) or place
        ready = f"leave --model out, with the same {VARIABLE} as then if there was one"
        remedy = ready if Path(place).parent.name == READY.parent.name else f"use --model {found}"
        raise BagvoxError(
            f"{directory} was made with another model ({wanted}, not {model.id}); {remedy}, "
            "or enrol the speakers again in a new store"
        )
