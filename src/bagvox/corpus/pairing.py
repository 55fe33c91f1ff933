"""Fitting recordings to a trial list that someone else wrote, in which a model may be a speaker or one utterance."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from bagvox.arrays import Bools
from bagvox.audio.suffixes import SUFFIX
from bagvox.corpus.protocol import Corpus, as_models, as_tests
from bagvox.corpus.request import Request
from bagvox.errors import BagvoxError, counted
from bagvox.kaldi.datadir import DataDir
from bagvox.trials.names import match_names, spelling_notes
from bagvox.trials.trial_list import Trials


def corpus_for_trials(
    request: Request, description: str, data: DataDir, trials: Trials, background: DataDir | None = None
) -> Corpus:
    """Take the models and the tests from one set of recordings. By default its other people are the background.

    A model that is a speaker is enrolled on those of their utterances that the list does not name.
    """
    _refuse_ambiguous_models(trials, data)
    trials = _renamed_to_ids(trials, data, data, request.notes)
    speaker_of = data.utt2spk | data.faulty
    possible_models = {*speaker_of, *speaker_of.values()}
    trials.require_known(request.problems, "model", possible_models, "is no speaker or file of the corpus")
    trials.require_known(request.problems, "test", speaker_of, "is no utterance or file of the corpus")
    request.problems.raise_if_any()

    model_of = _choose_enrolments(trials, speaker_of)
    enroll = as_models(data, model_of)
    test = as_tests(data, trials.tests)
    unused = sorted(speaker_of.keys() - {*trials.models, *trials.tests, *model_of})
    people_are_unknown = all(data.person(utterance) == utterance for utterance in speaker_of)

    background = background or request.background(features=not data.wav and bool(data.feats))
    if not background:
        evaluated = {*enroll.spk2person.values(), *test.utt2person.values()}
        of_other_people = [utterance for utterance in unused if data.person(utterance) not in evaluated]
        if people_are_unknown or not of_other_people:
            raise BagvoxError(f"nobody is known to be outside {trials.origin}; give other people with --background-dir")
        background = data.subset(of_other_people)
        unused = sorted(set(unused) - set(of_other_people))
        request.notes += counted("The background is the speakers who are in no trial", background.spk2utt())
    request.notes += counted("Recordings that the trials do not need, passed over", unused)
    if people_are_unknown:
        enroll.spk2person.clear()
        test.utt2person.clear()
    return Corpus(description, background, enroll, test, trials)


def labelled_by_people(corpus: Corpus) -> Corpus:
    """If the trials have no labels, make a target of each trial with one person on both sides."""
    if corpus.trials.targets is not None:
        return corpus
    targets = _same_person(corpus.trials, corpus.enroll, corpus.test)
    return replace(corpus, trials=replace(corpus.trials, targets=targets))


def fit_to_sets(corpus: Corpus) -> Corpus:
    """Give the trials the sets' own ids. If their models are all utterances, each of those becomes a model."""
    trials = _renamed_to_ids(corpus.trials, corpus.enroll, corpus.test, corpus.notes)
    corpus = replace(corpus, trials=trials)
    names_speakers = not set(corpus.enroll.utt2spk.values()).isdisjoint(trials.models)
    if names_speakers or corpus.enroll.utt2spk.keys().isdisjoint(trials.models):
        return corpus
    return _with_utterances_as_models(corpus)


def _with_utterances_as_models(corpus: Corpus) -> Corpus:
    """Make a model of each enrolment utterance that the trials name."""
    trials = corpus.trials
    test = corpus.test
    enroll = as_models(corpus.enroll, {name: name for name in trials.models if name in corpus.enroll.utt2spk})
    enroll.faulty = {name: name for name in corpus.enroll.faulty}

    all_are_present = len(enroll.utt2spk) == len(trials.models) and test.utt2spk.keys() >= set(trials.tests)
    if all_are_present and np.array_equal(_same_person(trials, enroll, test), np.asarray(trials.targets)):
        # The labels confirm that the two sets call people by the same names.
        test.utt2person.update({utterance: test.person(utterance) for utterance in test.utt2spk})
    elif not corpus.enroll.spk2person:  # then its speakers' names need not be those of the tests
        enroll.spk2person.clear()

    unused = sorted(corpus.enroll.utt2spk.keys() - enroll.utt2spk)
    notes = [*corpus.notes, "The trials pair utterances, so each model is one utterance."]
    notes += counted("Utterances of enroll that are in no trial, passed over", unused)
    return replace(corpus, enroll=enroll, notes=notes)


def _refuse_ambiguous_models(trials: Trials, data: DataDir) -> None:
    """A model's name must not mean both a speaker and a file of someone else."""
    speakers = set(trials.models).intersection(data.utt2spk.values())
    for speaker, utterance in _match_utterances(speakers, data).items():
        if data.utt2spk[utterance] != speaker:
            path = data.source(utterance).path
            raise BagvoxError(
                f"{trials.origin}: the model {speaker} could be that speaker, or the file {path}; write files with "
                "their suffix, and give speakers names that no file has"
            )


def _choose_enrolments(trials: Trials, speaker_of: Mapping[str, str]) -> dict[str, str]:
    """Return the utterances to enrol, each with its model."""
    model_of = {model: model for model in trials.models if model in speaker_of}
    speakers = set(trials.models) - speaker_of.keys()
    listed = {*trials.models, *trials.tests}
    for utterance, speaker in speaker_of.items():
        if speaker in speakers and utterance not in listed:
            model_of[utterance] = speaker
    unenrolled = speakers - set(model_of.values())
    if unenrolled:
        raise BagvoxError(
            f"{trials.origin} names every recording of {min(unenrolled)}, so none is left to enrol them on"
        )
    return model_of


def _same_person(trials: Trials, enroll: DataDir, test: DataDir) -> Bools:
    """Say for each trial whether its model and its test are one person."""
    model_people = [enroll.spk2person[model] for model in trials.models]
    test_people = [test.person(utterance) for utterance in trials.tests]
    _, numbers = np.unique(model_people + test_people, return_inverse=True)
    return np.asarray(numbers[trials.model_index] == numbers[len(model_people) + trials.test_index])


def _renamed_to_ids(trials: Trials, enroll: DataDir, test: DataDir, notes: list[str]) -> Trials:
    """Replace the names in a list, which may be paths or other spellings, with the ids that the sets use."""
    speakers = set(enroll.utt2spk.values())
    speaker_ids = match_names([model for model in trials.models if not _looks_like_file(model)], speakers)
    speaker_ids = speaker_ids | {model: model for model in trials.models if model in speakers}
    enrolment_ids = _match_utterances([model for model in trials.models if model not in speaker_ids], enroll)
    test_ids = _match_utterances(trials.tests, test)
    respelt = speaker_ids | _respelt(enrolment_ids, enroll) | _respelt(test_ids, test)
    notes += spelling_notes(respelt, "the trials that the corpus spells differently")
    return trials.renamed(speaker_ids | dict(enrolment_ids), test_ids)


def _looks_like_file(name: str) -> bool:
    return bool(re.search(r"[/\\]", name) or SUFFIX.search(name))


def _respelt(ids: Mapping[str, str], data: DataDir) -> dict[str, str]:
    """Find the names that are neither their utterance's id nor the end of its path, and give the corpus's spelling."""
    spellings = {}
    for name, utterance in ids.items():
        if name == utterance:
            continue
        name_parts = PurePath(name).parts
        path_parts = PurePath(data.source(utterance).path).parts if data.wav else ()
        path_end = path_parts[-len(name_parts) :]
        if path_end == name_parts:
            continue
        if path_parts and SUFFIX.search(name):
            spellings[name] = "/".join(path_end)
        else:
            spellings[name] = utterance
    return spellings


def _match_utterances(names: Collection[str], data: DataDir) -> Mapping[str, str]:
    """Find the utterance that each name means, by its id or by its file. Names that mean none are left out."""
    paths = {}
    if data.wav and not data.utt2spk.keys() >= set(names):
        paths = {utterance: data.source(utterance).path for utterance in data.utt2spk}
    return match_names(names, data.utt2spk, paths)
