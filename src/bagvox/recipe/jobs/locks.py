"""Keeping two runs out of one directory. A lock ends with the last process that holds it, however that ends."""

import errno
import fcntl
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import say, shown

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
DEAD_SECONDS = 15  # a claim that nobody has touched for so long is left from a crash
# Touches the claim $0 every second while it is there and the process $1 lives, and then removes it.
KEEPER = 'while [[ -e $0 ]] && kill -0 "$1"; do touch -c -- "$0"; sleep 1; done; rm -f -- "$0"'


class Lock:
    """Held by this process and its children, until it is released."""

    def __init__(self, path: Path, directory: Path) -> None:
        self._file = path.open("ab")
        self._claim = lock_for(os.getpid(), self._file.fileno(), path, directory)

    def release(self) -> None:
        self._file.close()
        if self._claim:
            self._claim.unlink(missing_ok=True)


def lock_for(owner: int, descriptor: int, path: Path, directory: Path) -> Path | None:
    """Lock `path`, which the process `owner` has open as this descriptor, on behalf of `directory`.

    On a file system without flock, return the claim that stands in for the lock.
    """
    note = f"process {owner} on {socket.gethostname()}"
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _refusal(directory, _holders(path, owner) or path.read_text()) from None
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        return _claim(path, owner, note, directory)
    with suppress(OSError):  # the note is for other machines, and a full disk is better reported by the work itself
        os.ftruncate(descriptor, 0)
        os.write(descriptor, note.encode())
    return None


def _refusal(directory: Path, holder: str) -> BagvoxError:
    return BagvoxError(f"another run is using {shown(directory)}: {holder or 'unknown'}; wait for it, or stop it")


def _holders(path: Path, asker: int) -> str:
    """The other processes of this machine that have the file open, without their children. Only Linux lists them.

    If run.sh was killed, these are what is left of its run.
    """
    parents: dict[int, int] = {}
    commands: dict[int, str] = {}
    target = path.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if any(link.is_symlink() and link.readlink() == target for link in (process / "fd").iterdir()):
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                commands[int(process.name)] = " ".join(words[:5]).strip()
                parents[int(process.name)] = int((process / "stat").read_text().rpartition(")")[2].split()[1])
    first = [number for number, parent in parents.items() if parent not in parents and number != asker]
    return " and ".join(f"process {number} ({commands[number]})" for number in sorted(first))


def _claim(path: Path, owner: int, note: str, directory: Path) -> Path:
    """For a file system without flock. Each run leaves a file that it keeps touching, and then looks for others'.

    So of two that start together, at least one sees the other. No two machines' clocks are compared.
    """
    claim = path.with_name(f"{path.name}.{os.urandom(16).hex()}")
    claim.write_text(note)
    nowhere = subprocess.DEVNULL
    keeper = ["bash", "-c", KEEPER, str(claim), str(owner)]
    subprocess.Popen(keeper, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    at_first = {other: _touched(other) for other in path.parent.glob(f"{path.name}.*") if other != claim}
    for tenth in range(10 * DEAD_SECONDS):
        now = {other: when for other in at_first if (when := _touched(other))}
        if not now:
            return claim
        for other, when in now.items():
            if when != at_first[other]:
                claim.unlink()
                raise _refusal(directory, other.read_text())
        if tenth == 30:
            say(f"Waiting {DEAD_SECONDS} s, to be sure that the run which held {shown(path)} has ended.")
        time.sleep(0.1)
    for other in at_first:
        other.unlink(missing_ok=True)
    return claim


def _touched(claim: Path) -> int | None:
    """Opening it makes an NFS client ask the server."""
    try:
        with claim.open("rb") as file:
            return os.fstat(file.fileno()).st_mtime_ns
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return None
