"""The lists of the core conditions of SRE 2008 and 2010, whose recordings have a side A and a side B."""

import re
from pathlib import Path

from sre_discs import Discs, Lists, SreOptions, base_name

from bagvox.audio.folders import walk
from bagvox.corpus import Recording
from bagvox.errors import BagvoxError
from bagvox.files import read_lines

TRAIN_LISTS = "short2.trn coreext.trn core.trn"
# The model, its sex if the list gives it, and its recordings.
LINE = re.compile(r"(\S+)\s+(?:([mf])\s+)?(\S+:[ab](?:,\S+:[ab])*)", re.IGNORECASE)


def read(discs: Discs, options: SreOptions, key: Path | None) -> Lists:
    trains = discs.named(options.train or TRAIN_LISTS)
    condition = trains[0].stem.lower()
    is_2010 = condition.startswith("core")
    pattern = options.index or (f"{condition}-{condition}.ndx" if is_2010 else f"{condition}-short3.ndx")
    if not (indexes := discs.named(pattern)):
        raise BagvoxError(
            f"{discs.root} has {trains[0].name} but no {pattern}; copy the test discs there, or set --sre.index"
        )
    lists = Lists("2010" if is_2010 else "2008")

    tests: dict[str, tuple[Path, int, str | None]] = {}
    for path, number, model, sex, sides in _rows(indexes, discs):
        tests.setdefault(sides[0], (path, number, sex))
        lists.trials[model, sides[0]] = None
    if key:
        _label(lists, _read_key(key, discs, is_2010, options.condition), options.condition)
    models, used = ({pair[side] for pair in lists.trials} for side in (0, 1))

    people = _read_people(discs, key, condition, 1 if is_2010 else 3)
    rows = {row[2]: row for row in _rows(trains, discs) if row[2] in models}
    for model in sorted(models - rows.keys()):
        discs.problems.add(trains[0], None, f"no line for the model {model}; copy all the training lists there")
    for path, number, model, sex, sides in rows.values():
        for side in sides:
            if audio := discs.audio(side[:-2], path, number):
                lists.enroll.append(
                    Recording(
                        f"{model}-{side}", model, audio, sex or discs.sex(path), people.get(model), _channel(side)
                    )
                )
    for side, (path, number, sex) in tests.items():
        if side in used and (audio := discs.audio(side[:-2], path, number)):
            lists.test.append(Recording(side, side, audio, sex, channel=_channel(side)))
    return lists


def _side(name: str, side: str) -> str:
    """Kaldi's name for one side of a recording, such as fabcd_B."""
    return f"{base_name(name)}_{side.upper()}"


def _channel(side: str) -> int:
    return "AB".index(side[-1]) + 1


def _rows(paths: list[Path], discs: Discs) -> list[tuple[Path, int, str, str | None, list[str]]]:
    rows = []
    for path in paths:
        for number, line in read_lines(path):
            if match := LINE.fullmatch(line):
                sides = [_side(each[:-2], each[-1]) for each in match[3].split(",")]
                rows.append((path, number, match[1].lower(), match[2] and match[2].lower(), sides))
            else:
                discs.problems.add(path, number, f"expected 'model [m|f] file.sph:A'; found {line[:80]!r}")
    return rows


def _read_key(key: Path, discs: Discs, is_2010: bool, condition: int) -> dict[tuple[str, str], bool]:
    """The labels of the trials that NIST scores, in one condition or in all."""
    labels = {}
    for position, (number, line) in enumerate(read_lines(key)):
        fields = [field.strip() for field in line.lower().split(",")]
        flags = fields[4:] if is_2010 else ["y", *fields[4:]]  # "scored", then the conditions
        if len(fields) < 4 or fields[3] not in ("target", "nontarget"):
            if position:  # the first line may be a header
                discs.problems.add(
                    key, number, f"expected 'model,segment,side,target|nontarget,...'; found {line[:80]!r}"
                )
        elif len(flags) <= condition:
            discs.problems.add(key, number, f"has too few Y/N flags for --sre.condition={condition}")
        elif flags[0] == flags[condition] == "y":
            labels[fields[0], _side(fields[1], fields[2])] = fields[3] == "target"
    return labels


def _label(lists: Lists, labels: dict[tuple[str, str], bool], condition: int) -> None:
    listed = len(lists.trials)
    lists.trials = {pair: labels[pair] for pair in lists.trials if pair in labels}
    scope = f"in condition {condition}" if condition else "in any condition (choose one with --sre.condition)"
    lists.notes.append(f"Of the index's {listed} trials, the {len(lists.trials)} that the key scores {scope} are used.")


def _read_people(discs: Discs, key: Path | None, condition: str, column: int) -> dict[str, str]:
    """Each model's person, from the model key: on the discs, beside the trial key, or in NIST's folder beside that."""
    pattern = f"*{condition}.model*key*"
    near = (
        [*key.parent.iterdir(), *(path for folder in key.parent.parent.glob("model-keys") for path in walk(folder))]
        if key
        else []
    )
    found = [*discs.named(pattern), *(path for path in near if Path(path.name.lower()).match(pattern))]
    rows = (line.lower().split(",") for path in found[:1] for _, line in read_lines(path))
    return {row[0].strip(): row[column].strip() for row in rows if len(row) > column}
