"""The templates that a speaker store keeps beside its voiceprints. They spare `identify` nearly all of its work.

Templates follow from the voiceprints, so a store is whole without them.

bagvox 0.2 keeps templates in the same table, in a form of its own: bare bytes, described by the column `layout`, under
the model's `contents` as the key. Ours are .npz blobs under another key, so each version passes over the other's.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from bagvox.array_files import make_blob, view_blob
from bagvox.arrays import batches
from bagvox.features.profile import Profile
from bagvox.recogniser.matching import TEMPLATES_AT_ONCE
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import Template, Voiceprint

# The triggers drop a template when its voiceprint changes or goes.
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS templates (name TEXT PRIMARY KEY, model TEXT, layout TEXT, arrays BLOB)",
    "CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON speakers BEGIN DELETE FROM templates WHERE name=new.name; END",
    "CREATE TRIGGER IF NOT EXISTS gone AFTER DELETE ON speakers BEGIN DELETE FROM templates WHERE name=old.name; END",
)
MAX_TEMPLATE_BYTES = 2**20
RENEWAL_WAIT_MILLISECONDS = 200  # for a busy store. An answer is not held up for the sake of the cache


class TemplateCache:
    """One model's templates in a store's database."""

    def __init__(
        self, database: sqlite3.Connection, model: Model, read_voiceprint: Callable[[str], Voiceprint]
    ) -> None:
        self._database = database
        self._model = model
        self._read_voiceprint = read_voiceprint
        self._key = f"{model.contents}.npz"
        self._old_key = model.contents
        self._has_table = bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'templates'").fetchall())

    def read(self, names: Sequence[str]) -> dict[str, Template]:
        """Return the templates of those of these speakers who have one that this model can use."""
        if not self._has_table:
            return {}
        placeholders = ", ".join("?" * len(names))
        query = f"""SELECT name, templates.arrays, seconds, recordings FROM templates JOIN speakers USING (name)
            WHERE model = ? AND name IN ({placeholders})"""
        templates = {}
        for name, blob, seconds, recordings in self._database.execute(query, [self._key, *names]).fetchall():
            templates[name] = _from_blob(blob, len(self._model.scorers), seconds, frozenset(recordings.split()))
        return templates

    def add_missing(self) -> None:
        """Make a template for everyone who lacks one, unless the system's are too large. The caller is a writer."""
        query = "SELECT name FROM speakers EXCEPT SELECT name FROM templates WHERE model = ? ORDER BY name"
        names = [name for (name,) in self._database.execute(query, [self._key])]
        if names and self._add([names.pop()]):  # one template shows whether the others are worth making
            for batch in batches(len(names), TEMPLATES_AT_ONCE):
                self._add(names[batch])

    def renew_old(self, wanted: Collection[str]) -> None:
        """Replace these speakers' templates that are in the form of bagvox 0.2, if the store can be written to.

        The caller is a reader, outside any transaction. If the store is read-only, busy or full, the old templates
        stay, and the answers come from the voiceprints.
        """
        if not self._has_table:
            return
        rows = self._database.execute("SELECT name FROM templates WHERE model = ?", [self._old_key]).fetchall()
        names = sorted({name for (name,) in rows}.intersection(wanted))
        if not names:
            return
        with suppress(sqlite3.OperationalError):
            self._renew([names.pop()])  # one template shows whether the store can be written to
            for batch in batches(len(names), TEMPLATES_AT_ONCE):
                self._renew(names[batch])

    def _add(self, names: list[str]) -> bool:
        """Make and keep these speakers' templates. If any is too large, keep none and return False."""
        blobs = {name: _to_blob(template) for name, template in self._make(names).items()}
        if any(len(blob) > MAX_TEMPLATE_BYTES for blob in blobs.values()):
            return False
        rows = [(name, self._key, blob) for name, blob in blobs.items()]
        self._database.executemany("INSERT OR REPLACE INTO templates (name, model, arrays) VALUES (?, ?, ?)", rows)
        return True

    def _renew(self, names: list[str]) -> None:
        """Make these speakers' templates while the store is unlocked, and keep those whose voiceprints still stand."""
        statement = """UPDATE templates SET model = ?, layout = NULL, arrays = ?
            WHERE name = ? AND model = ? AND EXISTS
                (SELECT 1 FROM speakers WHERE name = templates.name AND seconds = ? AND recordings = ?)"""
        rows = []
        for name, template in self._make(names).items():
            recordings = template.voiceprint.recordings_text
            rows.append((self._key, _to_blob(template), name, self._old_key, template.voiceprint.seconds, recordings))
        with _impatient_transaction(self._database):
            self._database.executemany(statement, rows)

    def _make(self, names: list[str]) -> dict[str, Template]:
        return self._model.templates({name: self._read_voiceprint(name) for name in names})


@contextmanager
def _impatient_transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Open a transaction for writing that soon fails if others are using the database."""
    (usual_wait,) = database.execute("PRAGMA busy_timeout").fetchone()
    database.execute(f"PRAGMA busy_timeout = {RENEWAL_WAIT_MILLISECONDS}")
    try:
        database.execute("BEGIN IMMEDIATE")
        yield
        database.commit()
    finally:
        database.rollback()  # which does nothing after a commit
        database.execute(f"PRAGMA busy_timeout = {usual_wait}")


def _to_blob(template: Template) -> bytes:
    """Pack a template. The arrays of each part's model are named `<part>/<name>`."""
    voiceprint = template.voiceprint
    arrays: dict[str, Any] = {"distance": template.distance, "bandwidth": voiceprint.bandwidth, "norms": template.norms}
    if voiceprint.profile:
        arrays["profile"] = voiceprint.profile.packed()
    for part, model in enumerate(template.models):
        for name, array in model.items():
            arrays[f"{part}/{name}"] = np.asarray(array, order="C")
    return make_blob(arrays)


def _from_blob(blob: bytes, parts: int, seconds: float, recordings: frozenset[str]) -> Template:
    """Unpack a template of a system with so many parts. The table of speakers has its seconds and recordings."""
    arrays = view_blob(blob)
    distance = float(arrays.pop("distance"))
    bandwidth = int(arrays.pop("bandwidth"))
    norms = list(arrays.pop("norms"))
    profile = Profile.unpacked(arrays.pop("profile")) if "profile" in arrays else None
    models: list[dict[str, Any]] = [{} for _ in range(parts)]
    for full_name, array in arrays.items():
        part, _, name = full_name.partition("/")
        models[int(part)][name] = array
    return Template(Voiceprint([], seconds, recordings, profile, bandwidth), distance, models, norms)
