"""The rows of the benchmarks' tables, and the check that comes before a comparison's row."""

from dataclasses import dataclass

from bagvox.errors import BagvoxError

HEADER = ["Work", "Peer", "Peer, s", "Ours, s", "Ratio", "Outputs"]
SCALE_HEADER = ["Work", "Seconds", "Memory, GB", "<exp>, GB"]


@dataclass(frozen=True)
class Row:
    """The time that a piece of work takes a peer, and the time that it takes us."""

    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    agreement: str  # how the outputs compare

    def cells(self) -> list[str]:
        """Format the row for the columns of HEADER."""
        ratio = f"{self.peer_seconds / self.our_seconds:.2f}"
        return [self.work, self.peer, f"{self.peer_seconds:.2f}", f"{self.our_seconds:.2f}", ratio, self.agreement]


@dataclass(frozen=True)
class ScaleRow:
    """The time, memory and disk that a large piece of work takes."""

    work: str
    seconds: float
    memory_bytes: int  # of all its processes
    disk_bytes: int | None  # None if it was not measured

    def cells(self) -> list[str]:
        """Format the row for the columns of SCALE_HEADER."""
        disk = "" if self.disk_bytes is None else f"{self.disk_bytes / 1e9:.1f}"
        return [self.work, f"{self.seconds:.1f}", f"{self.memory_bytes / 1e9:.2f}", disk]


def agree(what: str, difference: float, limit: float) -> str:
    """Say how closely two outputs agree. Beyond the limit it raises, so that no ratio is printed for unequal work."""
    if not difference <= limit:  # NaN fails too
        raise BagvoxError(f"the outputs disagree: {what} differ by {difference:.3g}, and the limit is {limit:g}")
    return f"{what} within {difference:.1g}"
