"""Kaldi data directories: a folder with `background`, `enroll`, `test` and `trials`, or a single one."""

from dataclasses import dataclass, replace
from pathlib import Path

from bagvox.corpus import Corpus, Request, all_pairs, split_corpus
from bagvox.corpus.pairing import corpus_for_trials
from bagvox.errors import BagvoxError
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.existing import existing_data_dir
from bagvox.kaldi.tables import Table
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials

FEATURES_NOTE = (
    "The corpus gives features in place of audio. Every system uses them, not its own front end, and leaves "
    "out column 0, as the energy. The check for shared audio compares only whole matrices."
)


@dataclass(frozen=True)
class KaldiOptions:
    """The section `kaldi` of the settings."""

    features: bool


def prepare(request: Request) -> Corpus:
    root = request.directory
    is_single = (root / "utt2spk").exists()
    folders = [root] if is_single else _set_folders(request)
    features = request.options(KaldiOptions).features or any(map(_has_only_features, folders))
    sets = [existing_data_dir(folder, request.problems, features) for folder in folders]
    description = f"The Kaldi data in '{root.name}'"
    if features:
        description += "; every system uses its supplied features"
        request.notes.append(FEATURES_NOTE)
    trials = request.trials
    if trials is None and (root / "trials").exists():
        trials = read_trials(root / "trials", request.problems)

    if is_single and trials:
        return corpus_for_trials(request, description, sets[0], trials)
    if is_single:
        return split_corpus(request, description, sets[0])
    enroll, test = sets[:2]
    background = request.background(features) or sets[2]
    if trials is None:
        trials = _make_trials(request, enroll, test)
    return Corpus(description, background, enroll, test, trials)


def _set_folders(request: Request) -> list[Path]:
    """Return the folders `enroll` and `test`, and `background` unless `--background-dir` takes its place."""
    root = request.directory
    names = ["enroll", "test"]
    if not request.paths["background-dir"]:
        names.append("background")
    missing = [name for name in names if not (root / name).is_dir()]
    if missing:
        remedy = "give --background-dir" if missing == ["background"] else "see docs/kaldi.md"
        raise BagvoxError(f"{root} has no {' or '.join(missing)} directory; {remedy}")
    return [root / name for name in names]


def _has_only_features(folder: Path) -> bool:
    return (folder / "feats.scp").exists() and not (folder / "wav.scp").exists()


def _make_trials(request: Request, enroll: DataDir, test: DataDir) -> Trials:
    """Pair every model with every test. If that gives labels, record in both sets who speaks."""
    if not test.utt2person and not test.spk2person:  # its speakers are those of enroll, who may have other names
        test.spk2person = Table({speaker: enroll.spk2person.get(speaker, speaker) for speaker in test.spk2utt()})
    trials = all_pairs(enroll, test)
    request.notes.append("There is no trial list, so every model meets every test that shares no recording with it.")
    if trials.targets is None or not trials.targets.any():
        request.notes.append("No speaker in test/utt2spk is enrolled, so the trials have no labels.")
        return replace(trials, targets=None)
    enroll.spk2person = Table({speaker: enroll.person(utterance) for utterance, speaker in enroll.utt2spk.items()})
    test.utt2person = Table({utterance: test.person(utterance) for utterance in test.utt2spk})
    return trials
