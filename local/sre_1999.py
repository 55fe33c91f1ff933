"""The lists of SRE 1999 and 2000: an index line for each test with its models, and a key with its true speaker."""

from collections import Counter
from collections.abc import Container, Iterable
from pathlib import Path

from sre_discs import Discs, Lists, Place, SreOptions, base_name

from bagvox.corpus import Recording
from bagvox.errors import BagvoxError
from bagvox.files import read_lines


def read(discs: Discs, options: SreOptions, key: Path | None) -> Lists:
    """Read the indexes, find their recordings, and label the trials if there is a key."""
    lists = Lists("1999 or 2000")
    models: dict[str, Place] = {}  # where each is first named
    tests: dict[str, Place] = {}
    for index in _find_indexes(discs, options):
        for number, line in read_lines(index):
            fields = line.split()
            if len(fields) < options.first_model_column:
                discs.problems.add(index, number, "expected a segment and its models; see --sre.first-model-column")
                continue
            place = Place(index, number)
            test = base_name(fields[options.segment_column - 1])
            tests.setdefault(test, place)
            for model in map(base_name, fields[options.first_model_column - 1 :]):
                models.setdefault(model, place)
                lists.trials[model, test] = None

    for model, place in models.items():
        lists.enroll += _enrolment(discs, model, place, tests)
    speaker_of = {}
    if key:
        speaker_of = _read_key(key, options, discs, set(tests), set(models))
        lists.trials = {(model, test): speaker_of.get(test) == model for model, test in lists.trials}
    for test, place in tests.items():
        path = discs.audio(test, place)
        if path:
            lists.test.append(Recording(test, test, path, person=speaker_of.get(test)))
    return lists


def _find_indexes(discs: Discs, options: SreOptions) -> list[Path]:
    indexes = discs.files_named(options.index or "detect1*.ndx")
    if not indexes:
        names = sorted({path.name for path in discs.files_named("*.ndx")})
        raise BagvoxError(
            f"{discs.root} has no index {options.index or 'detect1.ndx'}, and no training list of 2008 or 2010. Name "
            f"the index with --sre.index=NAME; the .ndx files there are: {', '.join(names) or 'none'}"
        )
    return indexes


def _enrolment(discs: Discs, model: str, place: Place, tests: Container[str]) -> list[Recording]:
    """Find a model's recordings: one file in 2000, and two in 1999, such as 1234a.sph and 1234b.sph."""
    names = [name for name in (model, f"{model}a", f"{model}b") if discs.has_audio(name) and name not in tests]
    recordings = []
    for name in names or [model]:  # looking for a missing file reports it
        path = discs.audio(name, place)
        if path:
            recordings.append(Recording(f"{model}-{name}", model, path, discs.sex(path), person=model))
    return recordings


def _read_key(key: Path, options: SreOptions, discs: Discs, tests: set[str], models: set[str]) -> dict[str, str]:
    """Return each test's true speaker. A flag such as "tar" only says that the speaker is enrolled, so none is read."""
    rows = {number: line.lower().replace(",", " ").split() for number, line in read_lines(key)}
    speaker_of: dict[str, str] = {}
    for number, row in rows.items():
        if len(row) < max(options.key_segment_column, options.key_speaker_column):
            continue
        test = base_name(row[options.key_segment_column - 1])
        speaker = row[options.key_speaker_column - 1]
        if test in tests and speaker_of.setdefault(test, speaker) != speaker:
            discs.problems.add(key, number, f"{test} has another speaker on an earlier line; keep one")
    if tests.isdisjoint(speaker_of):
        raise _wrong_column(key, rows.values(), "segment", options.key_segment_column, tests)
    if models.isdisjoint(speaker_of.values()):
        raise _wrong_column(key, rows.values(), "speaker", options.key_speaker_column, models)
    for test in sorted(tests - speaker_of.keys()):
        discs.problems.add(key, None, f"no line for the segment {test}; add one")
    return speaker_of


def _wrong_column(key: Path, rows: Iterable[list[str]], content: str, column: int, names: set[str]) -> BagvoxError:
    """Make the error for a column of the key that holds none of these names. It suggests the one that holds most."""
    hits: Counter[int] = Counter()
    for row in rows:
        hits.update(number for number, word in enumerate(row, 1) if base_name(word) in names)
    advice = "is it this corpus's key?"
    if hits:
        best_column, _ = hits.most_common(1)[0]
        advice = f"set --sre.key-{content}-column={best_column}"
    return BagvoxError(f"{key}: column {column} holds no {content} of the index; {advice}")
