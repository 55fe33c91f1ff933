"""Keeping two runs out of one directory. A lock ends with the last process that holds it, however that ends."""

import errno
import fcntl
import os
import subprocess
import time
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import say, shown

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
DEAD_SECONDS = 15  # a claim that nobody has touched for so long is left from a crash
# Touches its claim every second until its input ends, and then removes it.
KEEPER = 'until read -rt 1; (($? < 128)); do touch -c -- "$0"; done; rm -f -- "$0"'


def hold_lock(path: Path, directory: Path) -> int:
    """Return a descriptor. The lock is held until every process that shares it has closed it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return descriptor
    except OSError as error:
        os.close(descriptor)
        if error.errno in NO_FLOCK and (claimed := _claim(path)) is not None:
            return claimed
        if error.errno not in (*NO_FLOCK, errno.EWOULDBLOCK):
            raise
    raise BagvoxError(f"another run is using {shown(directory)}; wait for it, or stop it")


def _claim(path: Path) -> int | None:
    """For a file system without flock. Each run leaves a file that it keeps touching, and then looks for others'.

    So of two that start together, at least one sees the other. No two machines' clocks are compared.
    """
    own, (reader, writer) = path.with_name(f"{path.name}.{os.urandom(16).hex()}"), os.pipe()
    own.touch()
    unheard = subprocess.DEVNULL
    subprocess.Popen(["bash", "-c", KEEPER, own], stdin=reader, stdout=unheard, stderr=unheard, start_new_session=True)
    os.close(reader)
    others = {other: _touched(other) for other in path.parent.glob(f"{path.name}.*") if other != own}
    for tenth in range(10 * DEAD_SECONDS):
        now = {other: when for other in others if (when := _touched(other))}
        if not now:
            return writer
        if any(when != others[other] for other, when in now.items()):
            os.close(writer)
            return None
        if tenth == 30:
            say(f"Waiting {DEAD_SECONDS} s, to be sure that the run which held {shown(path)} has ended.")
        time.sleep(0.1)
    for other in others:
        other.unlink(missing_ok=True)
    return writer


def _touched(claim: Path) -> int | None:
    """Opening it makes an NFS client ask the server."""
    try:
        with claim.open("rb") as file:
            return os.fstat(file.fileno()).st_mtime_ns
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return None
