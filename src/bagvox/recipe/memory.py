"""The options of a run, and what it remembers of them.

The first of these counts: the command line, a new --config, what the run remembers, its old --config, and the
script's defaults. The script may be an edited copy of run.sh, with other options and other defaults.
"""

import contextlib
import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from bagvox.errors import BagvoxError, suggestion
from bagvox.files import read_json, write_json, write_lines
from bagvox.program import say, shown
from bagvox.recipe.work import MEMORY, STATE
from bagvox.settings.given import FORMS, read_given, write_given
from bagvox.settings.options import convert, dashed, read_options

PATHS = ("corpus_dir", "key", "trials", "background_dir", "config", "data", "exp")
FOR_ONE_CALL = ("stage", "stop_stage", "force", "exp")
TYPES: dict[str, type] = {"stage": int, "stop_stage": int, "nj": int, "seed": int, "force": bool}
NEEDED = ("stage", "stop_stage", "data", "exp")  # a copy of run.sh may drop any other option
NO_CORPUS = {"corpus": "demo", "corpus_dir": ""}  # the defaults of a script that names no corpus of its own

BOUND = f"{STATE}/bound"  # run.sh makes this once stage 0 has accepted the corpus
LATEST = f"exp/{STATE}/latest.json"


class RunOptions:
    def __init__(self, recipe: Path, values: Mapping[str, str], typed: list[str]) -> None:
        """`values` holds all of the script's options; those not `typed` by the user are its defaults."""
        for name in NEEDED:
            if name not in values:
                raise BagvoxError(f"the script needs a line '{name}=...' above parse_options, as in run.sh")
        self._defaults = {name: _settled(name, text, Path()) for name, text in values.items()}
        given = {name: self._defaults[name] for name in typed}
        asked = self._from_config(given.get("config", "")) | given
        self._find_exp(recipe, asked, continuing="stage" in given)

        # Until stage 0 has accepted its corpus, a run is remembered only for --stage: it may be a slip of the hand.
        bound = (self.exp / BOUND).exists()
        memory = {"given": dict[str, str](), "settled": dict[str, str]()}
        if (self.exp / MEMORY).exists() and (bound or "stage" in given):
            memory = read_json(self.exp / MEMORY)
        for name in given.keys() & memory["given"].keys() & {"set", "scores"}:  # these add up, until given as ''
            if values[name].partition("\n")[0]:
                given[name] = _settled(name, f"{memory['given'][name]}\n{given[name]}", Path())

        earlier = {name: value for name, value in memory["given"].items() if name not in asked}
        self._kept = {name: value for name, value in (earlier | given).items() if name not in FOR_ONE_CALL}
        self._recalled = {name: value for name, value in earlier.items() if name in values}
        self._removed = sorted({*memory["settled"], *memory.get("removed", ())} - {*values, "script"})

        own_corpus = {
            name: memory["settled"][name] for name in NO_CORPUS if name in memory["settled"] and name in values
        }
        self.values = dict(self._defaults)
        self.values |= {name: value for name, value in own_corpus.items() if values[name] == NO_CORPUS[name]}
        config = self._kept.get("config", self._defaults["config"])
        self._refuse_unknown_options(config)
        self.values |= self._from_config(config)
        self.values |= self._recalled | given
        self.values["exp"] = str(self.exp)
        self.values["data"] = self.values["data"] or str(recipe / "data" / self.values.get("corpus", self.exp.name))
        if bound:
            self._refuse_another_corpus(own_corpus)
        self._check()

    def announce(self) -> None:
        recalled = {name: value for name, value in self._recalled.items() if value != self._defaults[name]}
        named = {name: self.values[name] for name in self.values.keys() & {"corpus"}} | recalled
        words = shlex.join(word for name, value in named.items() for word in _as_typed(name, value))
        if self.continues:
            say(f"Continuing the latest run, {shown(self.exp)}: {words}")
        elif recalled.keys() - {"corpus"}:
            say(f"{shown(self.exp)} remembers: {words}")
        if unused := [f"--{dashed(name)}" for name in self._removed if name in self._kept]:
            say(f"It was also given {', '.join(unused)}, which this script does not have.")

    def memory(self, script: str) -> str:
        """For `remember`, which is called once the run has passed its checks of the earlier stages."""
        settled = self.values | {"script": script}
        return json.dumps({"given": self._kept, "settled": settled, "removed": self._removed}, indent=1)

    def _find_exp(self, recipe: Path, asked: Mapping[str, str], continuing: bool) -> None:
        """Set `exp`, and whether that `continues` the latest run, which it does only if nothing names another."""
        chosen = self._defaults | self._from_config(self._defaults["config"]) | dict(asked)
        is_named = bool(chosen["exp"] or asked.keys() & NO_CORPUS.keys())
        is_named |= any(chosen.get(name, default) != default for name, default in NO_CORPUS.items())
        self.continues = continuing and not is_named and (recipe / LATEST).exists()
        if not self.continues:
            self.exp = Path(chosen["exp"] or recipe / "exp" / chosen.get("corpus", "run"))
            return
        self.exp = Path(read_json(recipe / LATEST))
        if not (self.exp / MEMORY).exists():
            raise BagvoxError(f"the latest run, {shown(self.exp)}, is gone; name one with --corpus or --exp")

    @property
    def _configurable(self) -> set[str]:
        return self._defaults.keys() - {"config", "set"}

    def _from_config(self, config: str) -> dict[str, str]:
        """The script's options in a settings file."""
        settings = read_options(Path(config)) if config else {}
        names = settings.keys() & self._configurable
        return {name: _settled(name, settings[name].text, settings[name].file.parent) for name in names}

    def _refuse_unknown_options(self, config: str) -> None:
        """But not those that have been removed from the script since an earlier call."""
        for name, setting in read_options(Path(config)).items() if config else ():
            if "." not in name and name not in (*self._configurable, *self._removed):
                hint = suggestion(dashed(name), map(dashed, self._configurable))
                raise BagvoxError(
                    f"{setting.where}: {dashed(name)} is neither section.option nor an option of run.sh; {hint}"
                )

    def _refuse_another_corpus(self, own: Mapping[str, str]) -> None:
        for name, value in own.items():
            if self.values[name] != value:
                raise BagvoxError(
                    f"{shown(self.exp)} belongs to --{dashed(name)} {value or '(none)'}; "
                    f"give {self.values[name]} its own --exp and --data"
                )

    def _check(self) -> None:
        for name in (name for name in TYPES if name in self.values):
            try:
                self.values[name] = str(convert(self.values[name], TYPES[name])).lower()
            except ValueError as error:
                raise BagvoxError(f"--{dashed(name)} must be {error}, not {self.values[name]!r}") from None
        first, last = self.values["stage"], self.values["stop_stage"]
        if int(first) > int(last):
            raise BagvoxError(
                f"--stage and --stop-stage must be in order, and they are {first} and {last}. "
                "For a stage of your own after the last, raise stop_stage at the top of the script"
            )
        for name in ("data", "exp"):
            for corpus in filter(None, (self.values.get("corpus_dir"), self.values.get("background_dir"))):
                if Path(self.values[name]).is_relative_to(corpus):
                    raise BagvoxError(
                        f"{self.values[name]} is inside the corpus, which is never written to; choose another --{name}"
                    )
            if "\n" in self.values[name]:
                raise BagvoxError(f"--{name} cannot hold a line break")


def remember(recipe: Path, exp: Path, memory: str) -> None:
    write_lines(exp / MEMORY, [memory])
    if not os.environ.get("BAGVOX_INNER_RUN"):  # made by a script on behalf of another run
        with contextlib.suppress(OSError):  # a shared recipe may be read-only
            write_json(recipe / LATEST, str(exp))


def recall(recipe: Path, exp: str) -> dict[str, str]:
    """The options with which a run, by default the latest, was last started."""
    directory = Path(exp or (read_json(recipe / LATEST) if (recipe / LATEST).exists() else recipe / "exp/demo"))
    if not (directory / MEMORY).exists():
        raise BagvoxError(f"{shown(directory)} holds no run; make one with ./run.sh, or name one with --exp")
    settled: dict[str, str] = read_json(directory / MEMORY)["settled"]
    return settled | {"exp": _absolute(str(directory))}


def _settled(name: str, text: str, base: Path) -> str:
    """An option's value, with any path in it made absolute."""
    if name in FORMS:
        return write_given(read_given(name, text, base.absolute()))
    if name == "pretrained" and text:
        from bagvox.extractors.pretrained import absolute_source

        return absolute_source(text, base)
    return _absolute(str(base / Path(text).expanduser())) if name in PATHS and text else text


def _as_typed(name: str, value: str) -> list[str]:
    if name not in FORMS:
        return [f"--{dashed(name)}", value]
    parts = ((own.partition("."), each.text) for own, each in read_given(name, value).items())
    pairs = [
        f"{section}{dot}{rest if name == 'scores' else dashed(rest)}={text}" for (section, dot, rest), text in parts
    ]
    return [word for pair in pairs for word in ([f"--{pair}"] if name == "set" else [f"--{name}", pair])]


def _absolute(path: str) -> str:
    return path and str(Path(path).expanduser().resolve())
