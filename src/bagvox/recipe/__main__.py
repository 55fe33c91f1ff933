"""`python -m bagvox.recipe ACTION name=value...`, for utils/stages.sh.

The actions are `settle` (work out a run's options), `lock` (take its directories), `compile` (the kernels),
`remember` (store its options) and `recall` (print one of them).
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from bagvox.fingerprints import fingerprint, installation
from bagvox.program import program, say
from bagvox.recipe.jobs.locks import lock_for
from bagvox.recipe.memory import RunOptions, recall, remember


def check(recipe: Path, options: RunOptions) -> None:
    """Check all options and settings before any work. A copy of run.sh may lack some of the options."""
    from bagvox.recipe.corpus_scripts import corpus_script
    from bagvox.recipe.jobs.dispatch import Jobs
    from bagvox.settings.conf import Settings
    from bagvox.settings.given import outside_scores

    values = options.values
    if "corpus" in values:
        corpus_script(recipe, values["corpus"])
    config = Path(values["config"]) if values["config"] else None
    settings = Settings(recipe / "conf", config, values["pretrained"], values["set"], values["sweep"])
    settings.check()
    outside_scores(values.get("scores", ""), settings.names("system"))
    if values.get("systems", "auto") != "auto":
        names = values["systems"].replace(",", " ").split()
        settings.systems(names)  # this refuses a name that is not a system's
    jobs = Jobs(values["cmd"], int(values["nj"]), recipe)
    for name in ("data", "exp"):
        jobs.check(Path(values[name]))


def settle(recipe: Path, values: dict[str, str]) -> None:
    """Print the value of every option as name=value, each ended by a zero byte, and then what to remember."""
    typed = values.pop("typed").split()
    script = values.pop("script")
    options = RunOptions(recipe, values, typed)
    check(recipe, options)
    options.announce()
    variables = options.values | {"run_memory": options.memory(script).to_json()}
    assignments = "".join(f"{name}={value}\0" for name, value in variables.items())
    sys.stdout.buffer.write(os.fsencode(assignments))


def compile_kernels() -> None:
    """Compile the kernels, once for each Python, processor and installation.

    If this fails, each job compiles what it needs.
    """
    from bagvox.kernels.caching import cache_folder

    folder = cache_folder()
    if not folder:
        return
    marker = folder / f"ready.{fingerprint(sys.version, __file__, installation())[:16]}"
    if not marker.exists():
        from bagvox.recipe.warmup import warm_up

        say("Compiling the numerical kernels. This is done once.")
        if not warm_up():
            return
    with suppress(OSError):
        marker.touch(0o600)


def lock_directories(values: dict[str, str]) -> None:
    """Lock a run's directories for the process `owner`.

    Every other name in `values` is an open file descriptor, and its value is the file `<directory>/.bagvox/*.lock`.
    """
    owner = int(values.pop("owner"))
    for descriptor, path in values.items():
        lock_file = Path(path)
        directory = lock_file.parents[1]
        lock_for(owner, int(descriptor), lock_file, directory)


def print_remembered(recipe: Path, exp: str, option: str) -> None:
    """Print the value that an option had in a run's last call, or nothing if the run had no such option."""
    value = recall(recipe, exp).get(option, "")
    sys.stdout.buffer.write(os.fsencode(value))


def main() -> None:
    """Carry out the action that the command line names."""
    with program():
        action = sys.argv[1]
        values = dict(argument.split("=", 1) for argument in sys.argv[2:])
        recipe = Path(values.pop("recipe"))
        if action == "settle":
            settle(recipe, values)
        elif action == "lock":
            lock_directories(values)
        elif action == "compile":
            compile_kernels()
        elif action == "remember":
            remember(recipe, Path(values["exp"]), values["memory"])
        else:
            print_remembered(recipe, values["exp"], values["option"])


if __name__ == "__main__":
    main()
