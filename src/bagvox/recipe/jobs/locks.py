"""Keeping two runs out of one directory. A lock ends with the last process that holds it, however that ends."""

import errno
import fcntl
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bagvox.errors import BagvoxError
from bagvox.program import say, shown

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
DEAD_SECONDS = 15  # a claim that nobody has touched for so long is left from a crash
PATIENT_SECONDS = 3  # after waiting so long for a claim to lapse, a run says why it is waiting
# Touches the claim $0 every second while it is there and the process $1 lives, and then removes it.
KEEPER = 'while [[ -e $0 ]] && kill -0 "$1"; do touch -c -- "$0"; sleep 1; done; rm -f -- "$0"'


class Lock:
    """A lock on the file `path`, on behalf of `directory`. This process and its children hold it until its release."""

    def __init__(self, path: Path, directory: Path) -> None:
        self._file = path.open("ab")
        self._claim = lock_for(os.getpid(), self._file.fileno(), path, directory)

    def release(self) -> None:
        """Let other runs have the directory."""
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
        holder = _local_holders(path, owner) or path.read_text()
        raise _refusal(directory, holder) from None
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


class _Process(NamedTuple):
    parent: int
    command: str  # its first few words


def _local_holders(path: Path, asker: int) -> str:
    """Name the other processes of this machine that have the file open, leaving out their children.

    If run.sh was killed, these are what is left of its run.
    """
    processes = _processes_with_open(path.resolve())
    holders = []
    for pid, process in sorted(processes.items()):
        if process.parent not in processes and pid != asker:
            holders.append(f"process {pid} ({process.command})")
    return " and ".join(holders)


def _processes_with_open(file: Path) -> dict[int, _Process]:
    """Find the processes that have a file open, by their ids. Only Linux lists them."""
    processes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if any(link.is_symlink() and link.readlink() == file for link in (folder / "fd").iterdir()):
                words = (folder / "cmdline").read_text(errors="replace").split("\0")
                after_name = (folder / "stat").read_text().rpartition(")")[2]  # "pid (name) state parent ..."
                parent = int(after_name.split()[1])
                processes[int(folder.name)] = _Process(parent, " ".join(words[:5]).strip())
    return processes


def _claim(path: Path, owner: int, note: str, directory: Path) -> Path:
    """Lock without flock: leave a file that is touched for as long as the owner lives, and then look for others'.

    So of two runs that start together, at least one sees the other. No two machines' clocks are compared.
    """
    claim = path.with_name(f"{path.name}.{os.urandom(16).hex()}")
    claim.write_text(note)
    subprocess.Popen(
        ["bash", "-c", KEEPER, str(claim), str(owner)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    rivals = [other for other in path.parent.glob(f"{path.name}.*") if other != claim]
    live_rival = _find_live_claim(rivals, path)
    if live_rival:
        claim.unlink()
        raise _refusal(directory, live_rival.read_text())
    for rival in rivals:
        rival.unlink(missing_ok=True)
    return claim


def _find_live_claim(claims: list[Path], path: Path) -> Path | None:
    """Watch claims on `path` until one is touched, and return it. Return None if all vanish or stay untouched."""
    touched_at_first = {claim: _last_touched(claim) for claim in claims}
    for tenth in range(10 * DEAD_SECONDS):
        any_left = False
        for claim in claims:
            touched = _last_touched(claim)
            if touched:
                if touched != touched_at_first[claim]:
                    return claim
                any_left = True
        if not any_left:
            break
        if tenth == 10 * PATIENT_SECONDS:
            say(f"Waiting {DEAD_SECONDS} s, to be sure that the run which held {shown(path)} has ended.")
        time.sleep(0.1)
    return None


def _last_touched(claim: Path) -> int | None:
    """Return a claim's modification time, or None if it is gone. Opening it makes an NFS client ask the server."""
    try:
        with claim.open("rb") as file:
            return os.fstat(file.fileno()).st_mtime_ns
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return None
