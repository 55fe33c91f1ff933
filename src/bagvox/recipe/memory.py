"""The options of a run: the command line, a new --config, what the run remembers, its old --config, the defaults."""

import contextlib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import read_json, write_json
from bagvox.jobs.work import MEMORY, STATE
from bagvox.program import say, shown
from bagvox.settings.given import FORMS, read_given, write_given
from bagvox.settings.options import convert, dashed, read_options, suggestion

PATHS = ("corpus_dir", "key", "trials", "background_dir", "config", "data", "exp")
FOR_ONE_CALL = ("stage", "stop_stage", "force")
TYPES: dict[str, type] = {"stage": int, "stop_stage": int, "nj": int, "seed": int, "force": bool}
LAST_STAGE = 8

NEXT_MEMORY = f"{STATE}/options.next.json"
BOUND = f"{STATE}/bound"  # run.sh makes this once stage 0 has accepted the corpus
LATEST = f"exp/{STATE}/latest.json"


class RunOptions:
    def __init__(self, recipe: Path, values: Mapping[str, str], typed: list[str]) -> None:
        """`values` holds all of run.sh's options; those not `typed` by the user are its defaults."""
        self._recipe, self._defaults = recipe, values
        given = {name: _settled(name, values[name], Path()) for name in typed}
        fresh = self._from_config(given.get("config", ""))
        asked = fresh | given
        self.continues = (
            "stage" in given and not asked.keys() & {"corpus", "corpus_dir", "exp"} and (recipe / LATEST).exists()
        )
        default_exp = recipe / "exp" / asked.get("corpus", values["corpus"])
        self.exp = Path(read_json(recipe / LATEST) if self.continues else asked.get("exp") or default_exp)
        if self.continues and not (self.exp / MEMORY).exists():
            raise BagvoxError(f"the latest run, {shown(self.exp)}, is gone; name one with --corpus or --exp")

        # Until stage 0 has accepted its corpus, a run is remembered only for --stage: it may be a slip of the hand.
        bound = (self.exp / BOUND).exists()
        known = (self.exp / MEMORY).exists() and (bound or "stage" in given)
        memory = read_json(self.exp / MEMORY) if known else {"given": {}, "settled": {}}
        corpus = {name: value for name, value in memory["settled"].items() if name in ("corpus", "corpus_dir")}
        for name in given.keys() & memory["given"].keys() & {"set", "scores"}:  # these add up, until given as ''
            if values[name].partition("\n")[0]:
                given[name] = _settled(name, f"{memory['given'][name]}\n{given[name]}", Path())
        self._recalled: dict[str, str] = {name: value for name, value in memory["given"].items() if name not in asked}
        self._kept = {
            name: value for name, value in (self._recalled | given).items() if name not in (*FOR_ONE_CALL, "exp")
        }
        self.values = {**values, **corpus, **self._from_config(self._kept.get("config", "")), **self._recalled, **given}
        self.values["exp"] = str(self.exp)
        self.values["data"] = self.values["data"] or str(recipe / "data" / self.values["corpus"])
        self._refuse_another_corpus(corpus if bound else {})
        self._check()

    def announce(self) -> None:
        recalled = {name: value for name, value in self._recalled.items() if value != self._defaults.get(name)}
        named = {"corpus": self.values["corpus"]} | recalled
        words = shlex.join(word for name, value in named.items() for word in _as_typed(name, value))
        if self.continues:
            say(f"Continuing the latest run, {shown(self.exp)}: {words}")
        elif recalled.keys() - {"corpus"}:
            say(f"{shown(self.exp)} remembers: {words}")

    def prepare_memory(self) -> None:
        """`remember` makes it count, once the run has passed its checks of the earlier stages."""
        write_json(self.exp / NEXT_MEMORY, {"given": self._kept, "settled": self.values})

    def _from_config(self, config: str) -> dict[str, str]:
        options = {name: each for name, each in read_options(Path(config)).items() if "." not in name} if config else {}
        for name, setting in options.items():
            if name not in self._defaults or name in ("config", "set"):
                hint = suggestion(dashed(name), map(dashed, self._defaults.keys() - {"config", "set"}))
                raise BagvoxError(
                    f"{setting.where}: {dashed(name)} is neither section.option nor an option of run.sh; {hint}"
                )
        return {name: _settled(name, each.text, each.file.parent) for name, each in options.items()}

    def _refuse_another_corpus(self, own: Mapping[str, str]) -> None:
        for name, value in own.items():
            if self.values[name] != value:
                raise BagvoxError(
                    f"{shown(self.exp)} belongs to --{dashed(name)} {value or '(none)'}; "
                    f"give {self.values[name]} its own --exp and --data"
                )

    def _check(self) -> None:
        for name, kind in TYPES.items():
            try:
                self.values[name] = str(convert(self.values[name], kind)).lower()
            except ValueError as error:
                raise BagvoxError(f"--{dashed(name)} must be {error}, not {self.values[name]!r}") from None
        if not 0 <= int(self.values["stage"]) <= int(self.values["stop_stage"]) <= LAST_STAGE:
            raise BagvoxError(f"--stage and --stop-stage must be in order, from 0 to {LAST_STAGE}")
        for name in ("data", "exp"):
            for corpus in filter(None, (self.values["corpus_dir"], self.values["background_dir"])):
                if Path(self.values[name]).is_relative_to(corpus):
                    raise BagvoxError(
                        f"{self.values[name]} is inside the corpus, which is never written to; choose another --{name}"
                    )
            if "\n" in self.values[name]:
                raise BagvoxError(f"--{name} cannot hold a line break")


def remember(recipe: Path, exp: Path) -> None:
    (exp / NEXT_MEMORY).replace(exp / MEMORY)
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
        from bagvox.features.pretrained import absolute_source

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
