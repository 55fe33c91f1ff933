"""The VQ paper's experiment on simulated waveforms, which needs no corpus."""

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
    """Remake the VQ paper's Table 1, and add it to the report in `exp`."""
    options = context.settings.section("waveform", "experiment", waveform.WaveformOptions)
    directory = additions.directory(exp, "waveform")
    work = Work(directory, "run_waveform", [options, seed, kind_code("vq")], [additions.SECTION])
    if context.start(work, f"4 classifiers on {options.sets} training sets"):
        tasks = [
            task(work.scratch / f"{number}.npy", _predict, options, seed, set_numbers)
            for number, set_numbers in enumerate(split(range(options.sets), SETS_PER_TASK))
        ]
        context.jobs.run(work, "waveform", tasks)
        predictions = np.concatenate([np.load(finished.output) for finished in tasks])
        additions.publish(work, waveform.section(options, seed, predictions), None)
    additions.show(work)


def _predict(output: Path, options: waveform.WaveformOptions, seed: int, set_numbers: list[int]) -> None:
    write_array(output, [waveform.predict(options, seed, number) for number in set_numbers])
