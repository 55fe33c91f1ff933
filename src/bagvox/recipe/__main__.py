"""`python -m bagvox.recipe ACTION name=value...`, for utils/stages.sh.

Variables for the shell are printed as `name=value`, each ended by a zero byte.
"""

import contextlib
import os
import platform
import subprocess
import sys
from pathlib import Path

from bagvox.files import read_json, stamp, write_lines
from bagvox.jobs.work import STATE, fingerprint, hold_lock
from bagvox.program import program, say
from bagvox.recipe.options import RunOptions, recall


def resolve(recipe: Path, options: RunOptions) -> dict[str, str]:
    """Settle the options, and check all settings before any work."""
    from bagvox.corpus.scripts import corpus_script
    from bagvox.jobs.dispatch import Jobs
    from bagvox.settings.sections import Settings

    values = options.values
    corpus_script(recipe, values["corpus"])
    settings = Settings(recipe / "conf", Path(values["config"]) if values["config"] else None)
    settings.check()
    if values["systems"] != "auto":
        settings.systems(values["systems"].replace(",", " ").split())
    jobs = Jobs(values["cmd"], int(values["nj"]), recipe)
    for name in ("data", "exp"):
        jobs.check(Path(values[name]))
    options.announce()
    return values


def choose(recipe: Path, values: dict[str, str]) -> dict[str, str]:
    """Choose the systems, now that stage 0 has measured the corpus."""
    from bagvox.recipe.plan import plan
    from bagvox.settings.sections import Settings
    from bagvox.settings.selection import select_systems

    settings = Settings(recipe / "conf", Path(values["config"]) if values["config"] else None)
    corpus = read_json(Path(values["data"]) / "corpus.json")
    systems, left_out = select_systems(settings, values["systems"].replace(",", " ").split(), corpus)
    for note in left_out if values["systems"] == "auto" else ():
        say(f"  {note}")
    return plan(settings, systems)


def compile_kernels(recipe: Path) -> None:
    """Once for each Python, machine and version of the sources. If this fails, each job compiles what it needs."""
    sources = {str(path): stamp(path) for path in Path(__file__).parents[1].rglob("*.py")}
    marker = recipe / "exp" / STATE / "compiled" / fingerprint(sys.executable, platform.node(), sources)[:16]
    if not marker.exists():
        say("Compiling the numerical kernels. This is done once.")
        if not subprocess.run(
            [sys.executable, "-P", "-m", "bagvox.warmup"], capture_output=True, check=False
        ).returncode:
            with contextlib.suppress(OSError):  # a shared recipe may be read-only
                write_lines(marker, [])


def main() -> None:
    with program():
        action, values = sys.argv[1], dict(argument.split("=", 1) for argument in sys.argv[2:])
        recipe, typed, answer = Path(values.pop("recipe")), values.pop("typed", "").split(), {}
        if action == "lock":
            for descriptor, directory in values.items():
                hold_lock(int(descriptor), Path(directory))
        elif action == "compile":
            compile_kernels(recipe)
        elif action == "remember":
            RunOptions(recipe, values, typed).remember()
        elif action == "resolve":
            answer = resolve(recipe, RunOptions(recipe, values, typed))
        elif action == "choose":
            answer = choose(recipe, values)
        else:
            answer = {
                name: value
                for name, value in recall(recipe, values["exp"]).items()
                if name not in typed or name == "exp"
            }
        pairs = (answer | {"answered": "true"}).items()
        sys.stdout.buffer.write(os.fsencode("".join(f"{name}={value}\0" for name, value in pairs)))


if __name__ == "__main__":
    main()
