"""Which front ends, codebooks and UBMs the chosen systems need, as words for run.sh to loop over."""

from collections.abc import Iterable, Sequence

from bagvox.settings.sections import Settings
from bagvox.settings.systems import AnySystem, GmmSystem, SupervectorSystem, VqSystem, speakers_dir, ubms_of


def plan(settings: Settings, systems: Sequence[AnySystem]) -> dict[str, str]:
    vq = [system for system in systems if isinstance(system, VqSystem)]
    gmm = [system for system in systems if isinstance(system, GmmSystem)]
    ubms = dict.fromkeys(ubm for system in systems for ubm in ubms_of(system))
    return {
        "chosen": ",".join(system.name for system in systems),
        "frontends": ",".join(dict.fromkeys(name for system in systems for name in settings.frontends_of(system))),
        "single_vq": _groups((f"{s.frontend}:{s.background}", s.name) for s in vq if s.is_single),
        "bagged_vq": _groups((f"{s.frontend}:{s.background}", s.name) for s in vq if not s.is_single),
        "all_vq": _groups((system.frontend, system.name) for system in vq),
        "ubms": ",".join(ubms),
        "gmms": _groups((f"{settings.ubm(s.ubm).frontend}:{s.ubm}:{speakers_dir(s.ubm)}", s.name) for s in gmm),
        "supervectors": ",".join(system.name for system in systems if isinstance(system, SupervectorSystem)),
        "normalised": ",".join(system.name for system in (*vq, *gmm) if system.norm != "none"),
        "exported": ",".join(system.name for system in systems if system.name == settings.model().system),
    }


def _groups(pairs: Iterable[tuple[str, str]]) -> str:
    """Words of the form `key:system,system`."""
    groups: dict[str, list[str]] = {}
    for key, name in pairs:
        groups.setdefault(key, []).append(name)
    return " ".join(f"{key}:{','.join(names)}" for key, names in groups.items())
