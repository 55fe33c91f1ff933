"""Which front ends, codebooks and UBMs the chosen systems need, as words for run.sh to loop over."""

from collections.abc import Iterable, Sequence

from bagvox.settings.sections import Settings
from bagvox.settings.systems import AnySystem, GmmSystem, VqSystem


def plan(settings: Settings, systems: Sequence[AnySystem]) -> dict[str, str]:
    vq = [system for system in systems if isinstance(system, VqSystem)]
    gmm = [system for system in systems if isinstance(system, GmmSystem)]
    return {
        "chosen": ",".join(system.name for system in systems),
        "frontends": " ".join(dict.fromkeys(settings.frontend_of(system) for system in systems)),
        "single_vq": _groups((system.frontend, system.name) for system in vq if system.is_single),
        "bagged_vq": _groups((system.frontend, system.name) for system in vq if not system.is_single),
        "all_vq": _groups((system.frontend, system.name) for system in vq),
        "gmms": _groups((f"{settings.frontend_of(s)}:{s.ubm}:{_speakers(s.ubm)}", s.name) for s in gmm),
    }


def _speakers(ubm: str) -> str:
    return "speakers" if ubm == "ubm" else f"speakers_{ubm}"


def _groups(pairs: Iterable[tuple[str, str]]) -> str:
    """Words of the form `key:system,system`."""
    groups: dict[str, list[str]] = {}
    for key, name in pairs:
        groups.setdefault(key, []).append(name)
    return " ".join(f"{key}:{','.join(names)}" for key, names in groups.items())
