"""Finding a corpus's script: `--corpus NAME` means `local/prepare_NAME.py`."""

from pathlib import Path

from bagvox.errors import BagvoxError, suggestion


def corpus_script(recipe: Path, corpus: str) -> Path:
    """Return the script that prepares a corpus. An unknown name is refused, with a suggestion."""
    scripts = {path.stem.removeprefix("prepare_"): path for path in (recipe / "local").glob("prepare_*.py")}
    if corpus not in scripts:
        raise BagvoxError(f"there is no local/prepare_{corpus}.py for --corpus {corpus}; {suggestion(corpus, scripts)}")
    return scripts[corpus]
