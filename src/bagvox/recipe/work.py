"""The record of one step in one directory: is it current, what is half done, and which files are ours."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bagvox.errors import BagvoxError
from bagvox.files import UNFINISHED, digest, read_json, stamp, write_json
from bagvox.fingerprints import fingerprint, installation
from bagvox.program import say, shown
from bagvox.recipe.jobs.locks import Lock

STATE = ".bagvox"
MEMORY = f"{STATE}/options.json"  # in <exp>: the options of run.sh that made it
BACKUP = ".backup"
RESUMABLE = "resumable"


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
        self._pending = self._state / "pending"
        # Named after the inputs, so that a job left over from other inputs cannot write into them.
        self._attempt = self._pending / self.fingerprint[:16]
        self.scratch, self.staging = self._attempt / "scratch", self._attempt / "staging"
        self._record_path = self._state / "record.json"
        self.memo = self._state / "memo.json"  # for what the step may use again, whatever its inputs then are

    def outdated(self) -> str:
        """Why the step must run; empty if it is current."""
        record = self._record()
        if not record["fingerprint"]:
            return "it has not been finished"
        if record["fingerprint"] != self.fingerprint:
            return "its settings, its inputs or the installed code have changed"
        return next((f"{name} was changed or removed" for name in self._changed(record)), "")

    def earlier(self, name: str) -> Any:
        """A JSON file among the outputs of the last finished run, if all of those are as it left them. Else None."""
        record = self._record()
        whole = record["fingerprint"] and name in record["files"] and not any(self._changed(record))
        return read_json(self.directory / name) if whole else None

    def begin(self, afresh: bool) -> None:
        if not self._state.exists():
            for name in self._outputs:
                if (self.directory / name).exists():
                    raise BagvoxError(
                        f"{shown(self.directory / name)} was not written by bagvox's step {self.step}; "
                        "move it, or choose another place"
                    )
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
        staged = [path for path in sorted(self.staging.rglob("*")) if path.is_file() and path.suffix != UNFINISHED]
        with ThreadPoolExecutor(2) as pool:
            digests = dict(pool.map(lambda path: (str(path.relative_to(self.staging)), digest(path)), staged))
        old = self._record()["files"]
        write_json(self._record_path, {"fingerprint": None, "files": old})
        (self._attempt / RESUMABLE).unlink()
        files = {name: old[name] for name in kept}
        for name in old.keys() - digests.keys() - files.keys():
            if self._intact(name, old[name]):
                (self.directory / name).unlink()
        for name, new_digest in digests.items():
            target = self.directory / name
            if target.is_file():
                ours = name in old and self._intact(name, old[name])
                if new_digest == (old[name]["digest"] if ours else digest(target)):
                    continue  # the same file keeps its time, so later steps stay current
                if not ours:
                    self._back_up(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(target)
        files |= {name: {"stamp": stamp(self.directory / name), "digest": value} for name, value in digests.items()}
        write_json(self._record_path, {"fingerprint": self.fingerprint, "files": files})
        shutil.rmtree(self._pending)
        self._lock.release()

    def _record(self) -> Any:
        return read_json(self._record_path) if self._record_path.exists() else {"fingerprint": None, "files": {}}

    def _changed(self, record: Any) -> Iterator[str]:
        return (name for name, entry in record["files"].items() if not self._intact(name, entry))

    def _intact(self, name: str, entry: dict[str, Any]) -> bool:
        path = self.directory / name
        return stamp(path) == entry["stamp"] or (path.is_file() and digest(path) == entry["digest"])

    def _back_up(self, name: str) -> None:
        source = self.directory / name
        kept = self.directory / BACKUP / f"{name}.{digest(source)[:8]}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        source.replace(kept)
        say(f"  {shown(source)} had been changed by hand; that version is now {shown(kept)}")
