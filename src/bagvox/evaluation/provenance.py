"""Where a run's models and tests come from: their files, their sessions and their seconds of speech."""

import os
from collections.abc import Mapping, Sequence

from bagvox.evaluation.failures import Provenance
from bagvox.io.datadir import DataDir
from bagvox.io.trials import Trials


def of_run(
    trials: Trials, enroll: DataDir, test: DataDir, seconds: Sequence[Mapping[str, float]]
) -> tuple[Provenance, Provenance]:
    """`seconds` has those of each set's utterances, if they are known. A session is a folder of audio.

    Reports are passed on, so files are named from the deepest folder that holds them all.
    """
    enrolments = enroll.spk2utt()
    sides = [
        (enroll, {name: enrolments[name] for name in trials.models}),
        (test, {name: [name] for name in trials.tests}),
    ]
    paths = [
        {name: data.source(name).path for own in owners.values() for name in own} if data.wav else {}
        for data, owners in sides
    ]
    folders = {os.path.dirname(path) for each in paths for path in each.values() if path.startswith("/")}  # noqa: PTH120
    root = os.path.commonpath(folders).rstrip("/") + "/" if folders else ""
    found = []
    for (data, owners), known, lengths in zip(sides, paths, seconds, strict=True):
        files, sessions = [], []
        for owner, names in owners.items() if all(paths) else ():
            own = list(dict.fromkeys(known[name].removeprefix(root) or data.segment(name).recording for name in names))
            segment, places = data.segment(names[0]), {path.rpartition("/")[0] for path in own}
            start = f" from {segment.start:g} s" if segment.start and not names[1:] else ""
            files.append(own[0] + start + (f" and {len(own) - 1} more" if own[1:] else ""))
            sessions.append((min(places) if len(places) == 1 else "") or owner)
        totals = [sum(lengths[name] for name in names) for names in owners.values()] if lengths else []
        found.append(Provenance(files, sessions, totals))
    return _named_after_models(trials, *found)


def of_names(trials: Trials, seconds: Mapping[str, float]) -> tuple[Provenance, Provenance]:
    """For bare lists. A name such as `person/session/file` gives its session."""
    models, tests = (
        Provenance([], [name.rpartition("/")[0] or name for name in names], _all_or_none(names, seconds))
        for names in (trials.models, trials.tests)
    )
    return models, tests


def _all_or_none(names: list[str], seconds: Mapping[str, float]) -> list[float]:
    return [seconds[name] for name in names] if seconds.keys() >= set(names) else []


def _named_after_models(trials: Trials, models: Provenance, tests: Provenance) -> tuple[Provenance, Provenance]:
    """A folder that is one model's enrolment goes by that model's name."""
    owners: dict[str, str] = {}
    for model, session in zip(trials.models, models.sessions, strict=False):
        owners[session] = session if session in owners else model
    models, tests = (
        Provenance(s.files, [owners.get(each, each) for each in s.sessions], s.seconds) for s in (models, tests)
    )
    return models, tests
