"""`python -m bagvox.steps STEP name=value...` calls that step's `run` with typed arguments.

The imports lie inside the functions because `program()` must set the number of threads before NumPy is loaded.
"""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from bagvox.errors import BagvoxError
from bagvox.program import program

if TYPE_CHECKING:
    from bagvox.recipe.context import Context

FROM_CONFIG = ("nj", "cmd", "seed", "systems", "pretrained")  # the options of run.sh that a step takes from --config


def call(module: str, arguments: Sequence[str]) -> None:
    """Call a module's `run` with a context, and with the other `name=value` arguments converted to its types.

    An argument that `run` does not name is a path.
    """
    with program():
        options = dict(argument.split("=", 1) for argument in arguments)
        typed = options.pop("typed").split()
        _apply_config(options, typed)
        context = _take_context(options)

        run = importlib.import_module(module).run
        types = get_type_hints(run)
        values = {name: _convert(name, text, types.get(name, Path)) for name, text in options.items()}
        run(context, **values)


def _apply_config(options: dict[str, str], typed: Sequence[str]) -> None:
    """Replace the defaults among `options` by what --config says. Options that the user `typed` stay."""
    from bagvox.extractors.pretrained import absolute_source
    from bagvox.settings.options import read_options

    if not options["config"]:
        return
    for name, setting in read_options(Path(options["config"])).items():
        if name not in options or name not in FROM_CONFIG or name in typed:
            continue
        if name == "pretrained":
            options[name] = absolute_source(setting.text, setting.file.parent)
        else:
            options[name] = setting.text


def _take_context(options: dict[str, str]) -> Context:
    """Build the context from the options that all steps have, and remove those from `options`."""
    from bagvox.recipe.context import Context
    from bagvox.recipe.jobs.dispatch import Jobs
    from bagvox.settings.conf import Settings

    def take(name: str, kind: object) -> Any:
        return _convert(name, options.pop(name), kind)

    recipe = take("recipe", Path)
    config = take("config", Path | None)
    settings = Settings(recipe / "conf", config, take("pretrained", str), take("set", str), take("sweep", str))
    jobs = Jobs(take("cmd", str), take("nj", int), recipe)
    return Context(recipe, settings, jobs, force=take("force", bool), check=take("check", bool))


def _convert(name: str, text: str, kind: object) -> Any:
    """Convert an option's text to a type. A path is made absolute, and an optional path that is empty is None."""
    from bagvox.settings.options import convert, dashed

    if kind == Path | None:
        return Path(text).absolute() if text else None
    if kind is Path:
        return Path(text).absolute()
    try:
        return convert(text, kind)
    except ValueError as error:
        raise BagvoxError(f"--{dashed(name)} must be {error}, not {text!r}") from None


if __name__ == "__main__":
    call(f"bagvox.steps.{sys.argv[1]}", sys.argv[2:])
