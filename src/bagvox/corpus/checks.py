"""The checks of stage 0: what is unreadable, what is unknown, and what would make a result look too good."""

from collections import Counter

import numpy as np

from bagvox.corpus.findings import Finding, Findings
from bagvox.corpus.protocol import Corpus
from bagvox.corpus.shared_audio import check_shared_audio
from bagvox.errors import Problems
from bagvox.evaluation.people import CONTRADICTION
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import Table


def check(corpus: Corpus, findings: Findings, problems: Problems) -> None:
    """Add every fault of the corpus to `problems`, so that one run reports them all."""
    sets = corpus.sets()
    for set_name, data in sets.items():
        if not data.utt2spk and not problems:
            problems.add(set_name, None, "this part of the corpus has no recordings")
        if data.wav or data.feats:
            _check_readable(data, data.wav or data.feats, findings.by_set[set_name], problems)
        _check_readable(data, data.vectors, findings.of_vectors[set_name], problems)
    feature_tables = {set_name: data.feats for set_name, data in sets.items() if data.feats}
    vector_tables = {set_name: data.vectors for set_name, data in sets.items()}
    _check_widths(feature_tables, findings.by_set, problems)
    _check_widths(vector_tables, findings.of_vectors, problems)
    _check_trial_names(corpus, problems)
    _check_trial_labels(corpus, problems)
    _check_background_speakers(corpus, problems)
    check_shared_audio(corpus, findings, problems)


def _check_readable(data: DataDir, table: Table, findings: dict[str, Finding], problems: Problems) -> None:
    """Report the entries of a table that could not be read. A recording is reported once, not for each segment."""
    errors = {}
    for utterance, finding in findings.items():
        if finding.in_segments:
            data.segments.complain(problems, utterance, f"{finding.error}; correct the times")
        elif finding.error:
            key = data.segment(utterance).recording if table is data.wav else utterance
            errors[key] = finding.error
    for key, error in errors.items():
        table.complain(problems, key, f"{error}; repair it, or leave {key} out")


def _check_widths(tables: dict[str, Table], findings: dict[str, dict[str, Finding]], problems: Problems) -> None:
    """Report matrices or vectors whose number of columns is not the commonest. Both dictionaries are by set."""
    widths: Counter[int] = Counter()
    for set_name in tables:
        widths.update(finding.columns for finding in findings[set_name].values() if finding.columns)
    if not widths:
        return
    usual_width, _ = widths.most_common(1)[0]
    for set_name, table in tables.items():
        for utterance, finding in findings[set_name].items():
            if finding.columns and finding.columns != usual_width:
                message = f"{utterance} has {finding.columns} columns and most have {usual_width}; extract all alike"
                table.complain(problems, utterance, message)


def _check_trial_names(corpus: Corpus, problems: Problems) -> None:
    """There must be trials, and their models and tests must be in the sets."""
    trials = corpus.trials
    models = set((corpus.enroll.utt2spk | corpus.enroll.faulty).values())
    tests = corpus.test.utt2spk | corpus.test.faulty
    remedy = "add it there, or remove its trials"
    # The fault of an empty set has been reported already.
    if models:
        trials.require_known(problems, "model", models, f"is not a speaker in enroll; {remedy}")
    if tests:
        trials.require_known(problems, "test", tests, f"is not an utterance in test; {remedy}")
    if not len(trials) and not problems:
        problems.add(trials.origin, None, "no trial is left; a test needs a recording that is not in the enrolment")


def _check_trial_labels(corpus: Corpus, problems: Problems) -> None:
    """Labels must be of both kinds, and must agree with what the sets say of who speaks."""
    trials = corpus.trials
    if trials.targets is None or not len(trials):
        return
    if trials.targets.all() or not trials.targets.any():
        problems.add(trials.origin, None, "needs both target and nontarget trials")
    if not corpus.enroll.spk2person or not corpus.test.utt2person:
        return
    model_people = [corpus.enroll.spk2person.get(model, "") for model in trials.models]
    test_people = [corpus.test.utt2person.get(test, "") for test in trials.tests]
    # People are compared as numbers, for speed. The empty name of an unknown person sorts first, and so is 0.
    _, numbers = np.unique(["", *model_people, *test_people], return_inverse=True)
    model_numbers = numbers[1 : 1 + len(model_people)]
    test_numbers = numbers[1 + len(model_people) :]
    model_person = model_numbers[trials.model_index]
    test_person = test_numbers[trials.test_index]
    both_known = (model_person > 0) & (test_person > 0)
    contradicted = both_known & ((model_person == test_person) != trials.targets)
    trials.complain(problems, np.flatnonzero(contradicted), CONTRADICTION)


def _check_background_speakers(corpus: Corpus, problems: Problems) -> None:
    """Nobody in the background may be enrolled or tested."""
    # Within one corpus, a speaker id and a person's name both tell who it is. Tests' speaker ids may be dummies.
    evaluated = corpus.evaluated_people()
    evaluated.update(corpus.enroll.utt2spk.values())
    evaluated.update(speaker for utterance, speaker in corpus.test.utt2spk.items() if speaker != utterance)

    background = corpus.background
    utterance_of_person = {}
    for utterance, speaker in background.utt2spk.items():
        shared_names = evaluated & {speaker, background.person(utterance)}
        if shared_names:
            utterance_of_person[min(shared_names)] = utterance
    for person, utterance in utterance_of_person.items():
        message = f"the background speaker {person} is also enrolled or tested; take them out of the background"
        background.utt2spk.complain(problems, utterance, message)
