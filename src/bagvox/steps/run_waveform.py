"""The waveform experiment."""

from pathlib import Path

import numpy as np

from bagvox.array_files import write_array
from bagvox.papers import waveform
from bagvox.recipe import additions
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import split, task
from bagvox.recipe.work import Work
from bagvox.systems import kind_code

SETS_PER_TASK = 10


def run(context: Context, exp: Path, seed: int) -> None:
    options = context.settings.section("waveform", "experiment", waveform.WaveformOptions)
    work = Work(
        additions.directory(exp, "waveform"), "run_waveform", [options, seed, kind_code("vq")], [additions.SECTION]
    )
    if context.start(work, f"4 classifiers on {options.sets} training sets"):
        shares = enumerate(split(range(options.sets), SETS_PER_TASK))
        tasks = [task(work.scratch / f"{n}.npy", _predict, options, seed, share) for n, share in shares]
        context.jobs.run(work, "waveform", tasks)
        predictions = np.concatenate([np.load(done.output) for done in tasks])
        additions.publish(work, waveform.section(options, seed, predictions), None)
    additions.show(work)


def _predict(output: Path, options: waveform.WaveformOptions, seed: int, numbers: list[int]) -> None:
    write_array(output, [waveform.predict(options, seed, number) for number in numbers])
