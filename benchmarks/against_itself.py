"""What bagging costs beside one model, and what a second job gains."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bench import Bench
from rows import Row, agree
from timing import seconds_of

from bagvox.files import digest
from bagvox.recipe.context import Context
from bagvox.recipe.storage.members import MEMBERS
from bagvox.steps import enroll, score


class Stage(NamedTuple):
    """A stage of run.sh."""

    number: int
    name: str
    outputs: str  # a pattern for the files that it makes, within the run's folder


HEAVY_STAGES = [
    Stage(1, "features", "data/*/*/data/*.ark"),
    Stage(4, "UBMs", "*/final.dubm"),
    Stage(5, "speakers", "[bs]*/**/*.npz"),
    Stage(6, "scores", "scores/*"),
]


def bagging(bench: Bench) -> Iterator[Row]:
    """Compare enrolling and scoring with ten bagged GMMs and with one."""
    single_seconds, single_gap = _enrol_and_score(bench, "gmm_baseline_full")
    bagged_seconds, bagged_gap = _enrol_and_score(bench, "gmm_bagging")
    agreement = agree("the recipe's scores", max(single_gap, bagged_gap), 1e-4)
    work = "Adapting and scoring gmm_bagging"
    yield Row(work, "our own gmm_baseline_full", single_seconds, bagged_seconds, agreement)


def _enrol_and_score(bench: Bench, system: str) -> tuple[float, float]:
    """Return the seconds that a system takes alone, and how far its scores are from those of the finished run."""
    features = bench.data / "mfcc_gmm"
    speakers = bench.scratch / "speakers"
    scoring = bench.scratch / "bagging"

    def run(context: Context) -> None:
        enroll.run(context, (system,), 0, ubm=bench.exp / "ubm", enroll=features / "enroll", models=speakers)
        score.run(context, (system,), bench.data / "trials", scoring, models=speakers, test=features / "test")

    seconds = bench.job_seconds(run, repeats=2)
    scores = np.load(scoring / system / MEMBERS)
    expected = np.load(bench.exp / "scoring" / system / MEMBERS)
    return seconds, float(np.abs(scores - expected).max())


def jobs(bench: Bench) -> Iterator[Row]:
    """Run each heavy stage with one job and with two. They take turns, and each has its better time of two."""
    for stage in HEAVY_STAGES:
        digests = {path: digest(path) for path in bench.exp.glob(stage.outputs)}
        one_job = []
        two_jobs = []
        for _ in range(2):
            one_job.append(_stage_seconds(bench, stage.number, 1, digests))
            two_jobs.append(_stage_seconds(bench, stage.number, 2, digests))
        work = f"Stage {stage.number} ({stage.name}) with two jobs"
        yield Row(work, "one job", min(one_job), min(two_jobs), f"the same {len(digests)} files")


def _stage_seconds(bench: Bench, stage: int, job_count: int, digests: dict[Path, str]) -> float:
    """Time a stage, less the time that run.sh takes to check the stages before it. Its files must not change."""
    command = (bench.context.recipe / "run.sh", "--exp", bench.exp, "--nj", job_count)
    checks = seconds_of(lambda: bench.call(*command, "--stage", stage - 1, "--stop-stage", stage - 1, "--force", False))
    whole = seconds_of(lambda: bench.call(*command, "--stage", stage, "--stop-stage", stage, "--force", True))
    changed = sum(digest(path) != before for path, before in digests.items())
    agree(f"the files of stage {stage}", changed, 0)
    return whole - checks
