"""`python -m bagvox.recipe ACTION name=value...`, for utils/stages.sh."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bagvox.files import stamp, write_lines
from bagvox.fingerprints import fingerprint
from bagvox.jobs.locks import hold_lock
from bagvox.jobs.work import STATE
from bagvox.program import program, say
from bagvox.recipe.memory import RunOptions, recall, remember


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
    """Become run.sh with every option spelt out, holding the run's locks until all its processes end."""
    options.announce()
    for name in ("exp", "data"):
        (state := Path(options.values[name], STATE)).mkdir(parents=True, exist_ok=True)
        os.set_inheritable(hold_lock(state / f"{name}.lock", state.parent), True)
    options.prepare_memory()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    words = [f"--{name}={value}" for name, value in options.values.items()]
    os.execvpe("bash", ["bash", str(recipe / "run.sh"), *words], {**environment, "BAGVOX_SETTLED": "true"})


def compile_kernels() -> None:
    """Once for each Python, processor and version of the sources. If this fails, each job compiles what it needs."""
    from bagvox.kernels.caching import cache_folder

    sources = {str(path): stamp(path) for path in Path(__file__).parents[1].rglob("*.py")}
    marker = f"ready.{fingerprint(sys.version, sources)[:16]}"
    if (folder := cache_folder()) and not (folder / marker).exists():
        say("Compiling the numerical kernels. This is done once.")
        command = [sys.executable, "-P", "-m", "bagvox.warmup"]
        if not subprocess.run(command, capture_output=True, check=False).returncode:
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
