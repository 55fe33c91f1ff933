"""`python -m bagvox.steps STEP name=value...` calls that step's `run` with typed arguments."""

import importlib
import sys
import typing
from collections.abc import Sequence
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import program

FROM_CONFIG = ("nj", "cmd", "seed", "systems", "pretrained")  # the options of run.sh that a step takes from --config


def call(module: str, arguments: Sequence[str]) -> None:
    """An argument that `run` does not name is a path."""
    with program():
        from bagvox.extractors.pretrained import absolute_source
        from bagvox.recipe.context import Context
        from bagvox.recipe.jobs.dispatch import Jobs
        from bagvox.settings.conf import Settings
        from bagvox.settings.options import convert, dashed, read_options

        given = dict(argument.split("=", 1) for argument in arguments)
        typed = given.pop("typed").split()
        configured = read_options(Path(given["config"])) if given["config"] else {}
        for name, setting in configured.items():
            if name in given and name in FROM_CONFIG and name not in typed:
                is_path = name == "pretrained"
                given[name] = absolute_source(setting.text, setting.file.parent) if is_path else setting.text

        def take(name: str, kind: object) -> typing.Any:
            text = given.pop(name)
            if kind == Path | None:
                return Path(text).absolute() if text else None
            try:
                return Path(text).absolute() if kind is Path else convert(text, kind)
            except ValueError as error:
                raise BagvoxError(f"--{dashed(name)} must be {error}, not {text!r}") from None

        recipe = take("recipe", Path)
        others = (take(name, str) for name in ("pretrained", "set", "sweep"))
        settings = Settings(recipe / "conf", take("config", Path | None), *others)
        jobs = Jobs(take("cmd", str), take("nj", int), recipe)
        context = Context(recipe, settings, jobs, force=take("force", bool), check=take("check", bool))
        run = importlib.import_module(module).run
        kinds = typing.get_type_hints(run)
        run(context, **{name: take(name, kinds.get(name, Path)) for name in list(given)})


if __name__ == "__main__":
    call(f"bagvox.steps.{sys.argv[1]}", sys.argv[2:])
