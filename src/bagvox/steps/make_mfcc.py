"""One front end's features or embeddings of a data directory, in a new Kaldi data directory."""

from pathlib import Path

from bagvox.recipe.context import Context
from bagvox.recipe.extracting import RateLimit, extract


def run(context: Context, source: Path, out: Path, frontend: str, max_rate: int) -> None:
    extract(context, {source: {frontend: out}}, RateLimit(max_rate))
