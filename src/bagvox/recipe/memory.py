"""The options of a run, and what it remembers of them.

An option takes its value from the first of these that has one: the command line, a new --config, what the run
remembers, its old --config, and the script's defaults. The script may be an edited copy of run.sh, with other options
and other defaults.
"""

import contextlib
import json
import os
import shlex
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import read_json, write_json, write_lines
from bagvox.program import say, shown
from bagvox.recipe.work import MEMORY, STATE
from bagvox.settings.given import FORMS, read_given, write_given
from bagvox.settings.options import convert, dashed, read_options

PATHS = ("corpus_dir", "key", "trials", "background_dir", "config", "data", "exp")
FOR_ONE_CALL = ("stage", "stop_stage", "force", "exp")  # a later call does not inherit these
CUMULATIVE = ("set", "scores")  # these add up from call to call, until they are given as ''
TYPES: dict[str, type] = {"stage": int, "stop_stage": int, "nj": int, "seed": int, "force": bool}
NEEDED = ("stage", "stop_stage", "data", "exp")  # a copy of run.sh may drop any other option
NO_CORPUS = {"corpus": "demo", "corpus_dir": ""}  # the defaults of a script that names no corpus of its own

BOUND = f"{STATE}/bound"  # in <exp>: run.sh makes this once stage 0 has accepted the corpus
LATEST = f"exp/{STATE}/latest.json"  # in the recipe: the <exp> of the run that was started last


@dataclass(frozen=True)
class RunMemory:
    """What a run remembers from one call of its script to the next. The fields are the keys of its JSON file."""

    given: dict[str, str] = field(default_factory=dict)  # the options that the user has typed, over all calls
    settled: dict[str, str] = field(default_factory=dict)  # every option's value in the last call, and the script
    removed: list[str] = field(default_factory=list)  # options that the script once had, and has lost

    @classmethod
    def read(cls, exp: Path) -> Self:
        """Read the memory of the run in `exp`, which must have one."""
        stored = read_json(exp / MEMORY)
        return cls(stored["given"], stored["settled"], stored.get("removed", []))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)


class RunOptions:
    """The options of one call of run.sh, gathered from all their sources and checked.

    `values` has every option as text, and `exp` is the run's directory. `continues` says that the user named no run,
    so that the latest one was taken.
    """

    def __init__(self, recipe: Path, values: Mapping[str, str], typed: list[str]) -> None:
        """`values` holds all of the script's options; those not `typed` by the user are its defaults."""
        _require_needed_options(values)
        self._from_script = {name: _with_absolute_paths(name, text, Path()) for name, text in values.items()}
        given = {name: self._from_script[name] for name in typed}
        asked = self._from_config(given.get("config", "")) | given  # all that this call asks for
        has_stage = "stage" in given
        self.exp, self.continues = self._find_exp(recipe, asked, has_stage)

        is_bound = (self.exp / BOUND).exists()
        memory = _memory_in_force(self.exp, is_bound, has_stage)
        given = _accumulated(given, memory, values)
        earlier = _without(memory.given, asked)  # what this call leaves as it was
        self._recalled = _only(earlier, values)
        self._to_remember = _without(earlier | given, FOR_ONE_CALL)
        self._removed = _removed_options(memory, values)

        run_corpus = _remembered_corpus(memory, values)
        self.values = self._merge(_inherited_corpus(run_corpus, values), given)
        self._fill_in_directories(recipe)
        if is_bound:
            self._refuse_another_corpus(run_corpus)
        self._normalise_types()
        self._check_stages()
        self._check_directories()

    def announce(self) -> None:
        """Tell the user which run this is and what it remembers, unless the command line already shows that."""
        recalled = {name: value for name, value in self._recalled.items() if value != self._from_script[name]}
        mentioned = {}
        if "corpus" in self.values:
            mentioned["corpus"] = self.values["corpus"]
        words = []
        for name, value in (mentioned | recalled).items():
            words += _as_typed(name, value)

        if self.continues:
            say(f"Continuing the latest run, {shown(self.exp)}: {shlex.join(words)}")
        elif recalled.keys() - {"corpus"}:
            say(f"{shown(self.exp)} remembers: {shlex.join(words)}")
        unused = [f"--{dashed(name)}" for name in self._removed if name in self._to_remember]
        if unused:
            say(f"It was also given {', '.join(unused)}, which this script does not have.")

    def memory(self, script: str) -> RunMemory:
        """Return what the run is to remember, once it has passed its checks of the earlier stages."""
        return RunMemory(self._to_remember, self.values | {"script": script}, self._removed)

    def _find_exp(self, recipe: Path, asked: Mapping[str, str], has_stage: bool) -> tuple[Path, bool]:
        """Return the run's directory, and whether it continues the latest run.

        It does so only with --stage, and only if nothing names another run.
        """
        chosen = self._from_script | self._from_config(self._from_script["config"]) | dict(asked)
        asks_for_corpus = any(name in asked for name in NO_CORPUS)
        has_other_corpus = any(chosen.get(name, default) != default for name, default in NO_CORPUS.items())
        is_named = bool(chosen["exp"]) or asks_for_corpus or has_other_corpus
        if has_stage and not is_named and (recipe / LATEST).exists():
            return _latest_exp(recipe), True
        if chosen["exp"]:
            return Path(chosen["exp"]), False
        return recipe / "exp" / chosen.get("corpus", "run"), False

    def _merge(self, inherited_corpus: dict[str, str], given: dict[str, str]) -> dict[str, str]:
        """Lay the sources of options over each other, from the weakest to the strongest."""
        config = self._to_remember.get("config", self._from_script["config"])
        self._refuse_unknown_options(config)
        return self._from_script | inherited_corpus | self._from_config(config) | self._recalled | given

    def _fill_in_directories(self, recipe: Path) -> None:
        self.values["exp"] = str(self.exp)
        if not self.values["data"]:
            self.values["data"] = str(recipe / "data" / self.values.get("corpus", self.exp.name))

    @property
    def _configurable(self) -> set[str]:
        """The names of the options that a settings file may give."""
        return self._from_script.keys() - {"config", "set"}

    def _from_config(self, config: str) -> dict[str, str]:
        """Read the script's options from a settings file, if one is named. Paths start at the file's folder."""
        if not config:
            return {}
        options = {}
        for name, setting in read_options(Path(config)).items():
            if name in self._configurable:
                options[name] = _with_absolute_paths(name, setting.text, setting.file.parent)
        return options

    def _refuse_unknown_options(self, config: str) -> None:
        """Refuse an option in a settings file that the script lacks, unless the script had it in an earlier call."""
        if not config:
            return
        known = self._configurable.union(self._removed)
        for name, setting in read_options(Path(config)).items():
            if "." not in name and name not in known:
                hint = suggestion(dashed(name), map(dashed, self._configurable))
                raise BagvoxError(
                    f"{setting.where}: {dashed(name)} is neither section.option nor an option of run.sh; {hint}"
                )

    def _refuse_another_corpus(self, run_corpus: Mapping[str, str]) -> None:
        for name, value in run_corpus.items():
            if self.values[name] != value:
                raise BagvoxError(
                    f"{shown(self.exp)} belongs to --{dashed(name)} {value or '(none)'}; "
                    f"give {self.values[name]} its own --exp and --data"
                )

    def _normalise_types(self) -> None:
        """Check the numbers and truth values, and spell them as the shell expects."""
        for name, kind in TYPES.items():
            if name not in self.values:
                continue
            try:
                self.values[name] = str(convert(self.values[name], kind)).lower()
            except ValueError as error:
                raise BagvoxError(f"--{dashed(name)} must be {error}, not {self.values[name]!r}") from None

    def _check_stages(self) -> None:
        first = self.values["stage"]
        last = self.values["stop_stage"]
        if int(first) > int(last):
            raise BagvoxError(
                f"--stage and --stop-stage must be in order, and they are {first} and {last}. "
                "For a stage of your own after the last, raise stop_stage at the top of the script"
            )

    def _check_directories(self) -> None:
        corpora = [self.values[name] for name in ("corpus_dir", "background_dir") if self.values.get(name)]
        for name in ("data", "exp"):
            directory = self.values[name]
            if any(Path(directory).is_relative_to(corpus) for corpus in corpora):
                raise BagvoxError(
                    f"{directory} is inside the corpus, which is never written to; choose another --{name}"
                )
            if "\n" in directory:
                raise BagvoxError(f"--{name} cannot hold a line break")


def remember(recipe: Path, exp: Path, memory: str) -> None:
    """Store a run's memory, given as JSON, and note that this run is the latest."""
    write_lines(exp / MEMORY, [memory])
    if not os.environ.get("BAGVOX_INNER_RUN"):  # made by a script on behalf of another run
        with contextlib.suppress(OSError):  # a shared recipe may be read-only
            write_json(recipe / LATEST, str(exp))


def recall(recipe: Path, exp: str) -> dict[str, str]:
    """Return the options with which a run was last started. An empty `exp` means the latest run."""
    if exp:
        directory = Path(exp)
    elif (recipe / LATEST).exists():
        directory = Path(read_json(recipe / LATEST))
    else:
        directory = recipe / "exp/demo"
    if not (directory / MEMORY).exists():
        raise BagvoxError(f"{shown(directory)} holds no run; make one with ./run.sh, or name one with --exp")
    return RunMemory.read(directory).settled | {"exp": _absolute(directory)}


def _require_needed_options(values: Mapping[str, str]) -> None:
    for name in NEEDED:
        if name not in values:
            raise BagvoxError(f"the script needs a line '{name}=...' above parse_options, as in run.sh")


def _latest_exp(recipe: Path) -> Path:
    exp = Path(read_json(recipe / LATEST))
    if not (exp / MEMORY).exists():
        raise BagvoxError(f"the latest run, {shown(exp)}, is gone; name one with --corpus or --exp")
    return exp


def _memory_in_force(exp: Path, is_bound: bool, has_stage: bool) -> RunMemory:
    """Return what the run remembers, or an empty memory if this call starts afresh.

    Until stage 0 has accepted its corpus, a run is remembered only for --stage: it may be a slip of the hand.
    """
    if (exp / MEMORY).exists() and (is_bound or has_stage):
        return RunMemory.read(exp)
    return RunMemory()


def _removed_options(memory: RunMemory, values: Mapping[str, str]) -> list[str]:
    """Return the names of the options that the script had in an earlier call, and lacks in this one."""
    once_known = {*memory.settled, *memory.removed}
    return sorted(once_known - {*values, "script"})


def _accumulated(given: Mapping[str, str], memory: RunMemory, values: Mapping[str, str]) -> dict[str, str]:
    """Return the typed options, with the remembered lines of each cumulative one put before its new lines."""
    options = dict(given)
    for name in CUMULATIVE:
        if name not in given or name not in memory.given:
            continue
        first_line = values[name].partition("\n")[0]
        if first_line:  # it is empty if the option was given as '', which drops what is remembered
            options[name] = _with_absolute_paths(name, f"{memory.given[name]}\n{given[name]}", Path())
    return options


def _remembered_corpus(memory: RunMemory, values: Mapping[str, str]) -> dict[str, str]:
    """Return the options that named the run's corpus in its last call, as far as the script still has them."""
    return {name: memory.settled[name] for name in NO_CORPUS if name in memory.settled and name in values}


def _inherited_corpus(run_corpus: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """Return those of the run's corpus options for which the script names nothing of its own."""
    return {name: value for name, value in run_corpus.items() if values[name] == NO_CORPUS[name]}


def _with_absolute_paths(name: str, text: str, base: Path) -> str:
    """Return an option's value, with any path in it made absolute. A relative path starts at `base`."""
    if name in FORMS:
        return write_given(read_given(name, text, base.absolute()))
    if name == "pretrained" and text:
        from bagvox.extractors.pretrained import absolute_source

        return absolute_source(text, base)
    if name in PATHS and text:
        return _absolute(base / Path(text).expanduser())
    return text


def _as_typed(name: str, value: str) -> list[str]:
    """Return the words on a command line that would give an option this value."""
    if name not in FORMS:
        return [f"--{dashed(name)}", value]
    words = []
    for key, setting in read_given(name, value).items():
        if name == "scores":
            assignment = f"{key}={setting.text}"
        else:
            section, dot, option = key.partition(".")
            assignment = f"{section}{dot}{dashed(option)}={setting.text}"
        if name == "set":
            words.append(f"--{assignment}")
        else:
            words += [f"--{name}", assignment]
    return words


def _only(options: Mapping[str, str], names: Container[str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if name in names}


def _without(options: Mapping[str, str], names: Container[str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if name not in names}


def _absolute(path: Path) -> str:
    return str(path.expanduser().resolve())
