"""Where the models and tests come from: their files, their sessions and their seconds of speech."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bagvox.kaldi.datadir import DataDir
from bagvox.trials.trial_list import Trials


@dataclass(frozen=True)
class Provenance:
    """What is known of each of the trials' models, or of each of their tests. A list is empty if it is not known."""

    files: list[str]  # in words, such as "a.wav and 2 more"
    sessions: list[str]
    seconds: list[float]


class Origins(NamedTuple):
    """The provenance of both sides of a trial list."""

    models: Provenance
    tests: Provenance


def of_run(trials: Trials, enroll: DataDir, test: DataDir, seconds: Sequence[Mapping[str, float]]) -> Origins:
    """Describe the models and tests of a run. A session is a folder of audio.

    `seconds` has the seconds of speech of the enrolment utterances, and then of the tests; either may be empty.
    Reports are passed on, so files are named from the deepest folder that holds them all.
    """
    enroll_seconds, test_seconds = seconds
    spk2utt = enroll.spk2utt()
    model_utterances = {model: spk2utt[model] for model in trials.models}
    test_utterances = {name: [name] for name in trials.tests}
    models = Provenance([], [], _total_seconds(model_utterances, enroll_seconds))
    tests = Provenance([], [], _total_seconds(test_utterances, test_seconds))

    model_paths = _paths(enroll, model_utterances)
    test_paths = _paths(test, test_utterances)
    if not model_paths or not test_paths:
        return Origins(models, tests)
    root = _common_folder([*model_paths.values(), *test_paths.values()])
    models = Provenance(*_files_and_sessions(enroll, model_utterances, model_paths, root), models.seconds)
    tests = Provenance(*_files_and_sessions(test, test_utterances, test_paths, root), tests.seconds)
    return _named_after_models(trials, models, tests)


def of_names(trials: Trials, seconds: Mapping[str, float]) -> Origins:
    """Describe the models and tests of a bare trial list. A name such as `person/session/file` gives its session."""

    def describe(names: list[str]) -> Provenance:
        sessions = [name.rpartition("/")[0] or name for name in names]
        if seconds.keys() >= set(names):
            return Provenance([], sessions, [seconds[name] for name in names])
        return Provenance([], sessions, [])

    return Origins(describe(trials.models), describe(trials.tests))


def _total_seconds(utterances: Mapping[str, list[str]], seconds: Mapping[str, float]) -> list[float]:
    """Add up the seconds of the utterances of each model or test."""
    totals: list[float] = []
    if seconds:
        for names in utterances.values():
            totals.append(sum(seconds[name] for name in names))
    return totals


def _paths(data: DataDir, utterances: Mapping[str, list[str]]) -> dict[str, str]:
    """Return the path of each utterance's audio, or nothing if the data directory has no audio."""
    paths = {}
    if data.wav:
        for names in utterances.values():
            for name in names:
                paths[name] = data.source(name).path
    return paths


def _common_folder(paths: Iterable[str]) -> str:
    """Return the deepest folder that holds all the absolute paths, with a final slash, or "" if there are none."""
    folders = {os.path.dirname(path) for path in paths if path.startswith("/")}  # noqa: PTH120
    if not folders:
        return ""
    return os.path.commonpath(folders).rstrip("/") + "/"


def _files_and_sessions(
    data: DataDir, utterances: Mapping[str, list[str]], paths: Mapping[str, str], root: str
) -> tuple[list[str], list[str]]:
    """Name the audio and the session of each model or test. One that has no single folder is its own session."""
    descriptions = []
    sessions = []
    for owner, names in utterances.items():
        files = list(dict.fromkeys(paths[name].removeprefix(root) or data.segment(name).recording for name in names))
        start = data.segment(names[0]).start
        if len(files) > 1:
            descriptions.append(f"{files[0]} and {len(files) - 1} more")
        elif start and len(names) == 1:
            descriptions.append(f"{files[0]} from {start:g} s")
        else:
            descriptions.append(files[0])

        folder, *other_folders = {file.rpartition("/")[0] for file in files}
        sessions.append(folder if folder and not other_folders else owner)
    return descriptions, sessions


def _named_after_models(trials: Trials, models: Provenance, tests: Provenance) -> Origins:
    """Call a folder by a model's name if it holds the enrolment of that model and of no other."""
    names: dict[str, str] = {}
    for model, session in zip(trials.models, models.sessions, strict=True):
        names[session] = session if session in names else model

    def renamed(side: Provenance) -> Provenance:
        return replace(side, sessions=[names.get(session, session) for session in side.sessions])

    return Origins(renamed(models), renamed(tests))
