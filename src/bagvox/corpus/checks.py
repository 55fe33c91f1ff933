"""The checks of stage 0: what is unreadable, what is unknown, and what would make a result look too good."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator

import numpy as np

from bagvox.corpus.inspection import Finding, Findings
from bagvox.corpus.protocol import Corpus
from bagvox.errors import Problems
from bagvox.evaluation.people import CONTRADICTION
from bagvox.kaldi.datadir import DataDir, Segment
from bagvox.kaldi.tables import Table


def check(corpus: Corpus, findings: Findings, problems: Problems) -> None:
    for name, data in corpus.sets().items():
        if not data.utt2spk and not problems:
            problems.add(name, None, "this part of the corpus has no recordings")
        if data.wav or data.feats:
            _check_readable(data, data.wav or data.feats, findings.by_set[name], problems)
        _check_readable(data, data.vectors, findings.of_vectors[name], problems)
    _check_widths([(data.feats, findings.by_set[name]) for name, data in corpus.sets().items() if data.feats], problems)
    _check_widths([(data.vectors, findings.of_vectors[name]) for name, data in corpus.sets().items()], problems)
    _check_trials(corpus, problems)
    _check_background_speakers(corpus, problems)
    _check_shared_audio(corpus, findings, problems)


def _check_readable(data: DataDir, table: Table, found: dict[str, Finding], problems: Problems) -> None:
    faults = {}
    for utterance, finding in found.items():
        if finding.in_segments:
            data.segments.complain(problems, utterance, f"{finding.error}; correct the times")
        elif finding.error:
            faults[data.segment(utterance).recording if table is data.wav else utterance] = finding.error
    for key, error in faults.items():
        table.complain(problems, key, f"{error}; repair it, or leave {key} out")


def _check_widths(sets: list[tuple[Table, dict[str, Finding]]], problems: Problems) -> None:
    widths = Counter(finding.columns for _, found in sets for finding in found.values() if finding.columns)
    for table, found in sets:
        for utterance, finding in found.items():
            if finding.columns and finding.columns != (usual := widths.most_common(1)[0][0]):
                message = f"{utterance} has {finding.columns} columns and most have {usual}; extract all alike"
                table.complain(problems, utterance, message)


def _check_trials(corpus: Corpus, problems: Problems) -> None:
    trials, enroll, test = corpus.trials, corpus.enroll, corpus.test
    remedy = "add it there, or remove its trials"
    models, tests = set((enroll.utt2spk | enroll.faulty).values()), test.utt2spk | test.faulty
    if models:  # else that directory's own fault has been reported
        trials.require_known(problems, "model", models, f"is not a speaker in enroll; {remedy}")
    if tests:
        trials.require_known(problems, "test", tests, f"is not an utterance in test; {remedy}")
    if not len(trials) and not problems:
        problems.add(trials.origin, None, "no trial is left; a test needs a recording that is not in the enrolment")
    if trials.targets is None or not len(trials):
        return
    if trials.targets.all() or not trials.targets.any():
        problems.add(trials.origin, None, "needs both target and nontarget trials")
    if enroll.spk2person and test.utt2person:
        left = np.array([enroll.spk2person.get(name, "") for name in trials.models])
        right = np.array([test.utt2person.get(name, "") for name in trials.tests])
        numbers = np.unique(np.r_[[""], left, right], return_inverse=True)[1][1:]
        model_person, test_person = numbers[trials.model_index], numbers[len(left) + trials.test_index]
        wrong = (model_person > 0) & (test_person > 0) & ((model_person == test_person) != trials.targets)
        trials.complain(problems, np.flatnonzero(wrong), CONTRADICTION)


def _check_background_speakers(corpus: Corpus, problems: Problems) -> None:
    # Within one corpus, a speaker id and a person's name both tell who it is. Tests' speaker ids may be dummies.
    evaluated = {data.person(utterance) for data in (corpus.enroll, corpus.test) for utterance in data.utt2spk}
    evaluated |= {*corpus.enroll.utt2spk.values(), *(spk for name, spk in corpus.test.utt2spk.items() if spk != name)}
    background = corpus.background
    shared = {
        min(both): u for u, spk in background.utt2spk.items() if (both := evaluated & {spk, background.person(u)})
    }
    for person, utterance in shared.items():
        message = f"the background speaker {person} is also enrolled or tested; take them out of the background"
        corpus.background.utt2spk.complain(problems, utterance, message)


def _check_shared_audio(corpus: Corpus, findings: Findings, problems: Problems) -> None:
    trials = corpus.trials
    models = {name: index for index, name in enumerate(trials.models)}
    tests = {name: index for index, name in enumerate(trials.tests)}
    for name in ("enroll", "test"):
        for ours, theirs in same_audio(corpus, findings, "background", name):
            if theirs in tests if name == "test" else corpus.enroll.utt2spk[theirs] in models:
                message = f"{ours} has the same audio as {theirs} in {name}; take it out of the background"
                corpus.background.utt2spk.complain(problems, ours, message)
    leaks = [
        models[corpus.enroll.utt2spk[enrolled]] * len(tests) + tests[tested]
        for enrolled, tested in same_audio(corpus, findings, "enroll", "test")
        if corpus.enroll.utt2spk[enrolled] in models and tested in tests
    ]
    message = "{test} has the same audio as part of the enrolment of {model}; remove this trial or that recording"
    trials.complain(problems, np.flatnonzero(np.isin(trials.keys(), leaks)), message)


def same_audio(corpus: Corpus, findings: Findings, first: str, second: str) -> Iterator[tuple[str, str]]:
    """Utterances of two sets with the same samples, or with overlapping parts of recordings that have."""
    ours, theirs = findings.by_set[first], findings.by_set[second]
    shared = {digest for each in theirs.values() for digest in (each.content, each.recording) if digest}
    by_digest: dict[str, list[tuple[str, Segment]]] = defaultdict(list)
    for utterance, digest, span in _spans(corpus.sets()[first], ours, shared):
        by_digest[digest].append((utterance, span))
    pairs = {
        (other, utterance)
        for utterance, digest, span in _spans(corpus.sets()[second], theirs, by_digest)
        for other, other_span in by_digest[digest]
        if max(span.start, other_span.start) < min(span.end, other_span.end)
    }
    yield from sorted(pairs)


def _spans(data: DataDir, found: dict[str, Finding], wanted: Container[str]) -> Iterator[tuple[str, str, Segment]]:
    """Each utterance as a whole, and as a part of its recording, where that has one of the wanted digests."""
    for utterance, finding in found.items():
        if finding.content in wanted:
            yield utterance, finding.content, Segment(utterance)
        if finding.recording in wanted and finding.content not in ("", finding.recording):
            yield utterance, finding.recording, data.segment(utterance)
