"""What bagging costs beside one model, and what a second job gains."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from bench import Bench, Row, agree, timed

from bagvox.files import digest
from bagvox.recipe.context import Context
from bagvox.recipe.storage.members import MEMBERS
from bagvox.steps import enroll, score

HEAVY_STAGES = {  # and the files that each makes
    1: ("features", "data/*/*/data/*.ark"),
    4: ("UBMs", "*/final.dubm"),
    5: ("speakers", "[bs]*/**/*.npz"),
    6: ("scores", "scores/*"),
}


def bagging(bench: Bench) -> Iterator[Row]:
    features, speakers, scoring = bench.data / "mfcc_gmm", bench.scratch / "speakers", bench.scratch / "bagging"
    seconds, gaps = [], []
    for system in ("gmm_baseline_full", "gmm_bagging"):

        def run(context: Context, systems: tuple[str, ...] = (system,)) -> None:
            enroll.run(context, systems, 0, ubm=bench.exp / "ubm", enroll=features / "enroll", models=speakers)
            score.run(context, systems, bench.data / "trials", scoring, models=speakers, test=features / "test")

        seconds.append(bench.job_seconds(run, repeats=2))
        ours, recipes = (np.load(folder / system / MEMBERS) for folder in (scoring, bench.exp / "scoring"))
        gaps.append(float(np.abs(ours - recipes).max()))
    agreement = agree("the recipe's scores", max(gaps), 1e-4)
    yield Row("Adapting and scoring gmm_bagging", "our own gmm_baseline_full", seconds[0], seconds[1], agreement)


def jobs(bench: Bench) -> Iterator[Row]:
    """The two counts take turns, and each has its better time of two."""

    def seconds(stage: int, count: int) -> float:
        """Without the checks of the stages before."""
        command = bench.context.recipe / "run.sh", "--exp", bench.exp, "--nj", count
        earlier, whole = (
            timed(partial(bench.call, *command, "--stage", last, "--stop-stage", last, "--force", last == stage))[0]
            for last in (stage - 1, stage)
        )
        changed = sum(digest(path) != old for path, old in before.items())
        agree(f"the files of stage {stage}", changed, 0)
        return whole - earlier

    for stage, (name, pattern) in HEAVY_STAGES.items():
        before = {path: digest(path) for path in bench.exp.glob(pattern)}
        one, two = np.min([[seconds(stage, count) for count in (1, 2)] for _ in range(2)], axis=0)
        yield Row(f"Stage {stage} ({name}) with two jobs", "one job", one, two, f"the same {len(before)} files")
