"""The lists of the core conditions of SRE 2008 and 2010, whose recordings have a side A and a side B."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sre_discs import Discs, Lists, Place, SreOptions, base_name

from bagvox.audio.folders import walk
from bagvox.corpus import Recording
from bagvox.errors import BagvoxError
from bagvox.files import read_lines

TRAIN_LISTS = "short2.trn coreext.trn core.trn"
# The model, its sex if the list gives it, and its recordings.
LINE = re.compile(r"(\S+)\s+(?:([mf])\s+)?(\S+:[ab](?:,\S+:[ab])*)", re.IGNORECASE)


class Side(NamedTuple):
    """One of the two channels of a recording."""

    recording: str  # its base name
    letter: str  # "A" or "B"

    @classmethod
    def of(cls, file: str, letter: str) -> Side:
        return cls(base_name(file), letter.upper())

    @property
    def name(self) -> str:
        """Kaldi's name for it, such as fabcd_B."""
        return f"{self.recording}_{self.letter}"

    @property
    def channel(self) -> int:
        return "AB".index(self.letter) + 1


class Row(NamedTuple):
    """A line of a training list, with the sides that enrol a model, or of an index, with the side that tests it."""

    place: Place
    model: str
    sex: str | None
    sides: list[Side]


def read(discs: Discs, options: SreOptions, key: Path | None) -> Lists:
    """Read the training lists and the indexes, and find their recordings. A key selects the trials and labels them."""
    training_lists = discs.files_named(options.train or TRAIN_LISTS)
    task = training_lists[0].stem.lower()  # such as "short2" or "core"
    is_2010 = task.startswith("core")
    default_index = f"{task}-{task}.ndx" if is_2010 else f"{task}-short3.ndx"
    pattern = options.index or default_index
    indexes = discs.files_named(pattern)
    if not indexes:
        raise BagvoxError(
            f"{discs.root} has {training_lists[0].name} but no {pattern}; copy the test discs there, or set --sre.index"
        )

    lists = Lists("2010" if is_2010 else "2008")
    test_rows: dict[str, Row] = {}  # the first row that names each test
    for row in _read_rows(indexes, discs):
        test = row.sides[0].name
        test_rows.setdefault(test, row)
        lists.trials[row.model, test] = None
    if key:
        labels = _read_key(key, discs, is_2010, options.condition)
        _keep_scored_trials(lists, labels, options.condition)
    models = {model for model, _ in lists.trials}
    tests = {test for _, test in lists.trials}

    people = _read_people(discs, key, task, person_column=1 if is_2010 else 3)
    lists.enroll = _enrolments(discs, training_lists, models, people)
    lists.test = _tests(discs, [row for test, row in test_rows.items() if test in tests])
    return lists


def _enrolments(discs: Discs, training_lists: list[Path], models: set[str], people: dict[str, str]) -> list[Recording]:
    """Find the recordings that the training lists give for these models."""
    rows = {row.model: row for row in _read_rows(training_lists, discs) if row.model in models}
    for model in sorted(models - rows.keys()):
        discs.problems.add(training_lists[0], None, f"no line for the model {model}; copy all the training lists there")
    recordings = []
    for model, row in rows.items():
        sex = row.sex or discs.sex(row.place.file)
        for side in row.sides:
            path = discs.audio(side.recording, row.place)
            if path:
                recordings.append(Recording(f"{model}-{side.name}", model, path, sex, people.get(model), side.channel))
    return recordings


def _tests(discs: Discs, rows: list[Row]) -> list[Recording]:
    """Find the recording that each of these rows of an index tests."""
    recordings = []
    for row in rows:
        side = row.sides[0]
        path = discs.audio(side.recording, row.place)
        if path:
            recordings.append(Recording(side.name, side.name, path, row.sex, channel=side.channel))
    return recordings


def _read_rows(paths: list[Path], discs: Discs) -> Iterator[Row]:
    for path in paths:
        for number, line in read_lines(path):
            match = LINE.fullmatch(line)
            if not match:
                discs.problems.add(path, number, f"expected 'model [m|f] file.sph:A'; found {line[:80]!r}")
                continue
            model, sex, recordings = match.groups()
            sides = [Side.of(file=entry[:-2], letter=entry[-1]) for entry in recordings.split(",")]
            yield Row(Place(path, number), model.lower(), sex.lower() if sex else None, sides)


def _read_key(key: Path, discs: Discs, is_2010: bool, condition: int) -> dict[tuple[str, str], bool]:
    """Return the labels of the trials that NIST scores: in one condition, or in any if `condition` is 0."""
    labels = {}
    for position, (number, line) in enumerate(read_lines(key)):
        fields = [field.strip() for field in line.lower().split(",")]
        if len(fields) < 4 or fields[3] not in ("target", "nontarget"):
            if position > 0:  # the first line may be a header
                message = f"expected 'model,segment,side,target|nontarget,...'; found {line[:80]!r}"
                discs.problems.add(key, number, message)
            continue
        # The first flag says whether the trial is scored, which all of 2008 are. The others are the conditions.
        model, segment, letter, label, *flags = fields
        if not is_2010:
            flags.insert(0, "y")
        if len(flags) <= condition:
            discs.problems.add(key, number, f"has too few Y/N flags for --sre.condition={condition}")
        elif flags[0] == "y" and flags[condition] == "y":
            labels[model, Side.of(segment, letter).name] = label == "target"
    return labels


def _keep_scored_trials(lists: Lists, labels: dict[tuple[str, str], bool], condition: int) -> None:
    """Keep and label the trials that have a label, and note how many they are."""
    listed = len(lists.trials)
    lists.trials = {pair: labels[pair] for pair in lists.trials if pair in labels}
    scope = f"in condition {condition}" if condition else "in any condition (choose one with --sre.condition)"
    lists.notes.append(f"Of the index's {listed} trials, the {len(lists.trials)} that the key scores {scope} are used.")


def _read_people(discs: Discs, key: Path | None, task: str, person_column: int) -> dict[str, str]:
    """Return each model's person, if there is a model key. Its columns count from 0."""
    model_key = _find_model_key(discs, key, task)
    if not model_key:
        return {}
    people = {}
    for _, line in read_lines(model_key):
        fields = [field.strip() for field in line.lower().split(",")]
        if len(fields) > person_column:
            people[fields[0]] = fields[person_column]
    return people


def _find_model_key(discs: Discs, key: Path | None, task: str) -> Path | None:
    """Look on the discs, then beside the trial key, and then in NIST's folder beside that."""
    pattern = f"*{task}.model*key*"
    nearby: list[Path] = []
    if key:
        nearby += key.parent.iterdir()
        for folder in key.parent.parent.glob("model-keys"):
            nearby += walk(folder)
    candidates = discs.files_named(pattern) + [path for path in nearby if Path(path.name.lower()).match(pattern)]
    return candidates[0] if candidates else None
