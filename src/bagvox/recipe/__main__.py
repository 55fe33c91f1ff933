"""`python -m bagvox.recipe resolve|remember name=value...` and `... lock DESCRIPTOR DIRECTORY...`"""

import os
import sys
from pathlib import Path

from bagvox.jobs.work import hold_lock
from bagvox.program import program
from bagvox.recipe.options import RunOptions


def resolve(recipe: Path, options: RunOptions) -> None:
    """Check all settings, and print run.sh's variables as `name=value`, each ended by a zero byte."""
    from bagvox.corpus.scripts import corpus_script
    from bagvox.jobs.dispatch import Jobs
    from bagvox.recipe.plan import plan
    from bagvox.settings.sections import Settings

    values = options.values
    corpus_script(recipe, values["corpus"])
    settings = Settings(recipe / "conf", Path(values["config"]) if values["config"] else None)
    settings.check()
    jobs = Jobs(values["cmd"], int(values["nj"]), recipe)
    for name in ("data", "exp"):
        jobs.check(Path(values[name]))
    variables = values | plan(settings, tuple(values["systems"].replace(",", " ").split())) | {"resolved": "true"}
    options.announce()
    sys.stdout.buffer.write(os.fsencode("".join(f"{name}={value}\0" for name, value in variables.items())))


def main() -> None:
    with program():
        action, *arguments = sys.argv[1:]
        if action == "lock":
            for descriptor, directory in zip(arguments[::2], arguments[1::2], strict=True):
                hold_lock(int(descriptor), Path(directory))
            return
        values = dict(argument.split("=", 1) for argument in arguments)
        recipe, typed = Path(values.pop("recipe")), values.pop("typed").split()
        options = RunOptions(recipe, values, typed)
        if action == "resolve":
            resolve(recipe, options)
        else:
            options.remember()


if __name__ == "__main__":
    main()
