"""From audio to the frames that a system sees."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bagvox.arrays import Floats
from bagvox.audio.reading import AnyAudio, take_audio
from bagvox.audio.sources import MIX
from bagvox.features.frontend import Extraction
from bagvox.features.processing import Processing
from bagvox.features.sound import Sound
from bagvox.files import SHIPPED_RECIPE
from bagvox.settings.conf import Settings


def mfcc(
    audio: AnyAudio | ArrayLike,
    rate: int | None = None,
    *,
    frontend: str = "mfcc_vq",
    config: str | os.PathLike[str] | None = None,
    channel: int = MIX,
) -> Floats:
    """The speech frames [frames, dimensions] of a recording, as one of the recipe's front ends makes them.

    Give `rate` with bare samples. `config` is a file as for `./run.sh --config`, which may change or add front ends.
    """
    given: Any = audio if rate is None else (audio, rate)
    read = take_audio(given, channel)
    extraction, processing = _shipped(frontend) if config is None else _front_end(frontend, Path(config))
    extraction = extraction.limited_to(read.rate, frontend)
    values, voiced = extraction(Sound(read.samples, read.rate))
    return processing(values, voiced)


def _front_end(name: str, config: Path | None = None) -> tuple[Extraction, Processing]:
    frontend = Settings(SHIPPED_RECIPE / "conf", config).frontend(name)
    return frontend.extraction(), frontend.processing()


_shipped = cache(_front_end)
