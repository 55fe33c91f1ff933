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
    for name, file in _utterances(set(trials.models).intersection(data.utt2spk.values()), data).items():
        if data.utt2spk[file] != name:
            raise BagvoxError(
                f"{trials.origin}: the model {name} could be that speaker, or the file {data.source(file).path}; write "
                "files with their suffix, and give speakers names that no file has"
            )
    trials = _under_ids(trials, data, data, request.notes)
    listed, known = {*trials.models, *trials.tests}, data.utt2spk | data.faulty
    trials.require_known(request.problems, "model", {*known, *known.values()}, "is no speaker or file of the corpus")
    trials.require_known(request.problems, "test", known, "is no utterance or file of the corpus")
    request.problems.raise_if_any()
    speakers = set(trials.models) - known.keys()
    models = {name: name for name in trials.models if name in known}
    models |= {name: speaker for name, speaker in known.items() if speaker in speakers and name not in listed}
    if bare := sorted(speakers - set(models.values())):
        raise BagvoxError(f"{trials.origin} names every recording of {bare[0]}, so none is left to enrol them on")
    enroll, test = as_models(data, models), as_tests(data, trials.tests)

    people = {*enroll.spk2person.values(), *test.utt2person.values()}
    unused = [name for name in sorted(known) if name not in listed and name not in models]
    others = [name for name in unused if data.person(name) not in people]
    anonymous = all(data.person(name) == name for name in known)
    if not (background := background or request.background(features=not data.wav and bool(data.feats))):
        if anonymous or not others:
            raise BagvoxError(f"nobody is known to be outside {trials.origin}; give other people with --background-dir")
        background, unused = data.subset(others), sorted(set(unused) - set(others))
        request.notes += counted("The background is the speakers who are in no trial", background.spk2utt())
    request.notes += counted("Recordings that the trials do not need, passed over", unused)
    if anonymous:
        enroll.spk2person.clear()
        test.utt2person.clear()
    return Corpus(description, background, enroll, test, trials)


def labelled_by_people(corpus: Corpus) -> Corpus:
    """For a list without labels, where it is known who speaks."""
    if corpus.trials.targets is not None:
        return corpus
    return replace(
        corpus, trials=replace(corpus.trials, targets=same_person(corpus.trials, corpus.enroll, corpus.test))
    )


def fit_to_sets(corpus: Corpus) -> Corpus:
    """Give the trials the sets' own ids. If their models are all utterances, each of those becomes a model."""
    enroll, test = corpus.enroll, corpus.test
    trials, speakers = _under_ids(corpus.trials, enroll, test, corpus.notes), set(enroll.utt2spk.values())
    if speakers.intersection(trials.models) or not enroll.utt2spk.keys() & trials.models:
        return replace(corpus, trials=trials)
    paired = as_models(enroll, {name: name for name in trials.models if name in enroll.utt2spk})
    paired.faulty = {name: name for name in enroll.faulty}
    whole = len(paired.utt2spk) == len(trials.models) and test.utt2spk.keys() >= set(trials.tests)
    if whole and np.array_equal(same_person(trials, paired, test), np.asarray(trials.targets)):
        test.utt2person.update({name: test.person(name) for name in test.utt2spk})
    elif not enroll.spk2person:  # then its speakers' names need not be those of the tests
        paired.spk2person.clear()
    notes = [*corpus.notes, "The trials pair utterances, so each model is one utterance."]
    notes += counted(
        "Utterances of enroll that are in no trial, passed over", sorted(enroll.utt2spk.keys() - paired.utt2spk)
    )
    return replace(corpus, enroll=paired, trials=trials, notes=notes)


def same_person(trials: Trials, enroll: DataDir, test: DataDir) -> Bools:
    people = [*(enroll.spk2person[name] for name in trials.models), *map(test.person, trials.tests)]
    numbers = np.unique(people, return_inverse=True)[1]
    return np.asarray(numbers[trials.model_index] == numbers[len(trials.models) + trials.test_index])


def _under_ids(trials: Trials, enroll: DataDir, test: DataDir, notes: list[str]) -> Trials:
    plain = [name for name in trials.models if not re.search(r"[/\\]", name) and not SUFFIX.search(name)]
    speakers = set(enroll.utt2spk.values())
    of_speakers = match_names(plain, speakers) | {name: name for name in trials.models if name in speakers}
    of_enrolments = _utterances([name for name in trials.models if name not in of_speakers], enroll)
    of_tests = _utterances(trials.tests, test)
    respelt = of_speakers | _respelt(of_enrolments, enroll) | _respelt(of_tests, test)
    notes += spelling_notes(respelt, "the trials that the corpus spells differently")
    return trials.renamed(of_speakers | dict(of_enrolments), of_tests)


def _respelt(ids: Mapping[str, str], data: DataDir) -> dict[str, str]:
    """The names that are neither their utterance's id nor the end of its path, each with its file's name or its id."""
    respelt = {}
    for name, utterance in ids.items():
        if name == utterance:
            continue
        path = PurePath(data.source(utterance).path).parts if data.wav else ()
        depth = len(PurePath(name).parts)
        if path[-depth:] != PurePath(name).parts:
            respelt[name] = "/".join(path[-depth:]) if path and SUFFIX.search(name) else utterance
    return respelt


def _utterances(names: Collection[str], data: DataDir) -> Mapping[str, str]:
    """By their ids or by their files."""
    exact = not data.wav or data.utt2spk.keys() >= set(names)
    return match_names(names, data.utt2spk, {} if exact else {name: data.source(name).path for name in data.utt2spk})
