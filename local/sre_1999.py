"""The lists of SRE 1999 and 2000: an index line for each test with its models, and a key with its true speaker."""

from collections import Counter
from pathlib import Path

from sre_discs import Discs, Lists, SreOptions, base_name

from bagvox.corpus import Recording
from bagvox.errors import BagvoxError
from bagvox.files import read_lines


def read(discs: Discs, options: SreOptions, key: Path | None) -> Lists:
    if not (indexes := discs.named(options.index or "detect1*.ndx")):
        found = ", ".join(sorted({path.name for path in discs.named("*.ndx")})) or "none"
        raise BagvoxError(
            f"{discs.root} has no index {options.index or 'detect1.ndx'}, and no training list of 2008 or 2010. Name "
            f"the index with --sre.index=NAME; the .ndx files there are: {found}"
        )
    lists = Lists("1999 or 2000")
    models: dict[str, tuple[Path, int]] = {}
    tests: dict[str, tuple[Path, int]] = {}
    for index in indexes:
        for number, line in read_lines(index):
            if len(fields := line.split()) < options.first_model_column:
                discs.problems.add(index, number, "expected a segment and its models; see --sre.first-model-column")
                continue
            test = base_name(fields[options.segment_column - 1])
            tests.setdefault(test, (index, number))
            for model in map(base_name, fields[options.first_model_column - 1 :]):
                models.setdefault(model, (index, number))
                lists.trials[model, test] = None

    for model, where in models.items():
        # One file in 2000; two in 1999, such as 1234a.sph and 1234b.sph.
        for name in [name for name in (model, f"{model}a", f"{model}b") if discs.has(name) and name not in tests] or [
            model
        ]:
            if path := discs.audio(name, *where):
                lists.enroll.append(Recording(f"{model}-{name}", model, path, discs.sex(path), model))
    speakers = _read_key(key, options, discs, set(tests), set(models)) if key else {}
    for test, where in tests.items():
        if path := discs.audio(test, *where):
            lists.test.append(Recording(test, test, path, person=speakers.get(test)))
    if key:
        lists.trials = {(model, test): speakers.get(test) == model for model, test in lists.trials}
    return lists


def _read_key(key: Path, options: SreOptions, discs: Discs, tests: set[str], models: set[str]) -> dict[str, str]:
    """Each test's true speaker. A flag such as "tar" only says that the speaker is enrolled, so none is read."""
    rows = [(number, line.lower().replace(",", " ").split()) for number, line in read_lines(key)]
    speakers: dict[str, str] = {}
    for number, row in rows:
        if len(row) >= max(options.key_segment_column, options.key_speaker_column):
            test, speaker = base_name(row[options.key_segment_column - 1]), row[options.key_speaker_column - 1]
            if test in tests and speakers.setdefault(test, speaker) != speaker:
                discs.problems.add(key, number, f"{test} has another speaker on an earlier line; keep one")
    for option, names, found in (("segment", tests, set(speakers)), ("speaker", models, set(speakers.values()))):
        if not names & found:
            columns = Counter(n for _, row in rows for n, word in enumerate(row, 1) if base_name(word) in names)
            advice = (
                f"set --sre.key-{option}-column={columns.most_common(1)[0][0]}"
                if columns
                else "is it this corpus's key?"
            )
            raise BagvoxError(
                f"{key}: column {getattr(options, f'key_{option}_column')} holds no {option} of the index; {advice}"
            )
    for test in sorted(tests - speakers.keys()):
        discs.problems.add(key, None, f"no line for the segment {test}; add one")
    return speakers
