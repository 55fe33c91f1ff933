"""Where a run's models and tests come from: their files, their sessions and their seconds of speech."""

import os
from collections.abc import Mapping, Sequence

from bagvox.evaluation.failures import Provenance
from bagvox.kaldi.datadir import DataDir
from bagvox.trials.trial_list import Trials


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
        files, sessions = _files_and_sessions(data, owners, known, root) if all(paths) else ([], [])
        totals = [sum(lengths[name] for name in names) for names in owners.values()] if lengths else []
        found.append(Provenance(files, sessions, totals))
    return _named_after_models(trials, *found)


def _files_and_sessions(
    data: DataDir, owners: Mapping[str, list[str]], paths: Mapping[str, str], root: str
) -> tuple[list[str], list[str]]:
    """For each model or test, given its utterances and their paths."""
    files, sessions = [], []
    for owner, names in owners.items():
        own = list(dict.fromkeys(paths[name].removeprefix(root) or data.segment(name).recording for name in names))
        start, folders = data.segment(names[0]).start, {path.rpartition("/")[0] for path in own}
        if len(own) > 1:
            files.append(f"{own[0]} and {len(own) - 1} more")
        else:
            files.append(f"{own[0]} from {start:g} s" if start and len(names) == 1 else own[0])
        sessions.append((min(folders) if len(folders) == 1 else "") or owner)
    return files, sessions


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
