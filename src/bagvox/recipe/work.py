"""The record of one step in one directory: is it current, what is half done, and which files are ours."""

import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from bagvox.errors import BagvoxError
from bagvox.files import UNFINISHED, digest, read_json, stamp, write_json
from bagvox.fingerprints import fingerprint, installation
from bagvox.program import say, shown
from bagvox.recipe.jobs.locks import Lock

STATE = ".bagvox"
MEMORY = f"{STATE}/options.json"  # in <exp>: the options of run.sh that made it
BACKUP = ".backup"
RESUMABLE = "resumable"  # an empty file, which marks an attempt that can be taken up again


class PublishedFile(NamedTuple):
    """How an output looked when its step published it."""

    stamp: list[int]
    digest: str

    def matches(self, path: Path) -> bool:
        """Say whether the file is still the same. It is read only if its stamp has changed."""
        if stamp(path) == self.stamp:
            return True
        return path.is_file() and digest(path) == self.digest


@dataclass(frozen=True)
class Record:
    """What a step last published in a directory, and from which inputs."""

    fingerprint: str | None  # None before the step has finished, and while its outputs are being replaced
    files: dict[str, PublishedFile]  # by their paths within the directory

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a record. A step that has never published has an empty one."""
        if not path.exists():
            return cls(None, {})
        stored = read_json(path)
        files = {name: PublishedFile(entry["stamp"], entry["digest"]) for name, entry in stored["files"].items()}
        return cls(stored["fingerprint"], files)

    def write(self, path: Path) -> None:
        files = {name: file._asdict() for name, file in self.files.items()}
        write_json(path, {"fingerprint": self.fingerprint, "files": files})

    def first_changed(self, directory: Path) -> str | None:
        """Return the name of the first output that has been changed or removed, if there is one."""
        for name, file in self.files.items():
            if not file.matches(directory / name):
                return name
        return None


class Work:
    """A step builds its outputs in `staging`, and `publish` moves them into `directory` when all are there.

    `staging` and `scratch` outlive a kill, and are kept for as long as the step's inputs stay the same.
    """

    def __init__(self, directory: Path, step: str, inputs: object, outputs: Sequence[str]) -> None:
        """`inputs` is all that the result depends on. `outputs` are refused if someone else made them."""
        self.directory = directory.absolute()
        self.step = step
        self.fingerprint = fingerprint(step, inputs, installation())
        self._outputs = outputs
        self._state = self.directory / STATE / step
        self._record_path = self._state / "record.json"
        self.memo = self._state / "memo.json"  # for what the step may use again, whatever its inputs then are
        self._pending = self._state / "pending"
        # Named after the inputs, so that a job left over from other inputs cannot write into them.
        self._attempt = self._pending / self.fingerprint[:16]
        self.scratch = self._attempt / "scratch"
        self.staging = self._attempt / "staging"

    def outdated(self) -> str:
        """Return the reason why the step must run, or an empty string if it is current."""
        record = Record.read(self._record_path)
        if not record.fingerprint:
            return "it has not been finished"
        if record.fingerprint != self.fingerprint:
            return "its settings, its inputs or the installed code have changed"
        changed = record.first_changed(self.directory)
        if changed:
            return f"{changed} was changed or removed"
        return ""

    def earlier(self, name: str) -> Any:
        """Read a JSON file among the outputs of the last finished run.

        Return None if there is no such output, or if any of the outputs is not as that run left it.
        """
        record = Record.read(self._record_path)
        if not record.fingerprint or name not in record.files or record.first_changed(self.directory):
            return None
        return read_json(self.directory / name)

    def begin(self, afresh: bool) -> None:
        """Take the step's lock, and make `scratch` and `staging`. Unless `afresh`, an interrupted attempt goes on."""
        if not self._state.exists():
            self._refuse_foreign_outputs()
        self._state.mkdir(parents=True, exist_ok=True)
        self._lock = Lock(self._state / "lock", self.directory)
        marker = self._attempt / RESUMABLE
        if self._pending.exists() and (afresh or not marker.exists()):
            marker.unlink(missing_ok=True)
            shutil.rmtree(self._pending)
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.staging.mkdir(exist_ok=True)
        marker.touch()

    def publish(self, kept: Iterable[str] = ()) -> None:
        """Replace the earlier outputs, but for those `kept`. One that the user has edited is moved to `.backup`."""
        digests = self._staged_digests()
        old_files = Record.read(self._record_path).files

        # If the step is killed from here on, it is neither finished nor resumable.
        Record(None, old_files).write(self._record_path)
        (self._attempt / RESUMABLE).unlink()

        files = {name: old_files[name] for name in kept}
        obsolete = old_files.keys() - digests.keys() - files.keys()
        for name in obsolete:
            if old_files[name].matches(self.directory / name):
                (self.directory / name).unlink()
        for name, new_digest in digests.items():
            self._move_into_place(name, new_digest, old_files.get(name))
        for name, new_digest in digests.items():
            files[name] = PublishedFile(stamp(self.directory / name), new_digest)

        Record(self.fingerprint, files).write(self._record_path)
        shutil.rmtree(self._pending)
        self._lock.release()

    def _refuse_foreign_outputs(self) -> None:
        """Refuse to overwrite files in a directory where this step has never run."""
        for name in self._outputs:
            if (self.directory / name).exists():
                raise BagvoxError(
                    f"{shown(self.directory / name)} was not written by bagvox's step {self.step}; "
                    "move it, or choose another place"
                )

    def _staged_digests(self) -> dict[str, str]:
        """Return the digest of each finished file in `staging`, by its path there."""
        paths = [path for path in sorted(self.staging.rglob("*")) if path.is_file() and path.suffix != UNFINISHED]
        with ThreadPoolExecutor(2) as pool:
            digests = pool.map(digest, paths)
            names = [str(path.relative_to(self.staging)) for path in paths]
            return dict(zip(names, digests, strict=True))

    def _move_into_place(self, name: str, new_digest: str, published: PublishedFile | None) -> None:
        """Move one staged file into the directory. `published` is what the step last left under that name."""
        target = self.directory / name
        if target.is_file():
            # A file whose contents stay the same is left alone. It keeps its time, so later steps stay current.
            if published is not None and published.matches(target):
                if new_digest == published.digest:
                    return
            elif new_digest == digest(target):
                return
            else:
                self._back_up(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).replace(target)

    def _back_up(self, name: str) -> None:
        source = self.directory / name
        backup = self.directory / BACKUP / f"{name}.{digest(source)[:8]}"
        backup.parent.mkdir(parents=True, exist_ok=True)
        source.replace(backup)
        say(f"  {shown(source)} had been changed by hand; that version is now {shown(backup)}")
