"""`python -m bagvox.recipe ACTION name=value...`, for utils/stages.sh."""

import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bagvox.files import stamp, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.jobs.forking import CAN_FORK
from bagvox.jobs.locks import hold_lock
from bagvox.jobs.work import STATE
from bagvox.program import program, say
from bagvox.recipe.memory import RunOptions, recall, remember
from bagvox.recipe.resident import stay_resident


def check(recipe: Path, options: RunOptions) -> None:
    """Check all options and settings before any work."""
    from bagvox.corpus.scripts import corpus_script
    from bagvox.jobs.dispatch import Jobs
    from bagvox.settings.conf import Settings
    from bagvox.settings.given import outside_scores

    values = options.values
    corpus_script(recipe, values["corpus"])
    config = Path(values["config"]) if values["config"] else None
    settings = Settings(recipe / "conf", config, values["pretrained"], values["set"], values["sweep"])
    settings.check()
    outside_scores(values["scores"], settings.names("system"))
    if values["systems"] != "auto":
        settings.systems(values["systems"].replace(",", " ").split())
    jobs = Jobs(values["cmd"], int(values["nj"]), recipe)
    for name in ("data", "exp"):
        jobs.check(Path(values[name]))


def start_again(recipe: Path, options: RunOptions, environment: Mapping[str, str]) -> None:
    """Start run.sh with every option spelt out, holding the run's locks until all its processes end."""
    options.announce()
    for name in ("exp", "data"):
        (state := Path(options.values[name], STATE)).mkdir(parents=True, exist_ok=True)
        os.set_inheritable(hold_lock(state / f"{name}.lock", state.parent), True)
    options.prepare_memory()
    command = ["bash", str(recipe / "run.sh"), *(f"--{name}={value}" for name, value in options.values.items())]
    environment = {**environment, "BAGVOX_SETTLED": "true"}
    if CAN_FORK:
        stay_resident(command, environment)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def compile_kernels() -> None:
    """Once for each Python, processor and version of the sources. If this fails, each job compiles what it needs."""
    from bagvox.kernels.caching import cache_folder

    sources = {str(path): stamp(path) for path in Path(__file__).parents[1].rglob("*.py")}
    marker = f"ready.{fingerprint(sys.version, sources)[:16]}"
    if (folder := cache_folder()) and not (folder / marker).exists():
        from bagvox.warmup import warm_up

        say("Compiling the numerical kernels. This is done once.")
        if warm_up():
            with suppress(OSError):
                write_lines(folder / marker, [])


def main() -> None:
    environment = dict(os.environ)
    with program():
        action, values = sys.argv[1], dict(argument.split("=", 1) for argument in sys.argv[2:])
        recipe, typed = Path(values.pop("recipe")), values.pop("typed", "").split()
        if action == "settle":
            check(recipe, options := RunOptions(recipe, values, typed))
            start_again(recipe, options, environment)
        elif action == "compile":
            compile_kernels()
        elif action == "remember":
            remember(recipe, Path(values["exp"]))
        else:
            sys.stdout.buffer.write(os.fsencode(recall(recipe, values["exp"]).get(values["option"], "")))


if __name__ == "__main__":
    main()
