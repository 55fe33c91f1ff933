"""The tests as GMM scoring needs them: processed frames, and each frame's best UBM components."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest, stamp
from bagvox.io.dubm import read_dubm
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.stored import read_arrays, write_array, write_arrays
from bagvox.io.trials import group_rows
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import split, task
from bagvox.jobs.work import Work

FRAMES_PER_SHARD = 40_000
INDEX = "index.npz"


@dataclass(frozen=True)
class Selection:
    """Arrays have one entry for each test, in the order of the feature directory."""

    directory: Path
    shard: Ints
    spans: Ints  # [tests, 2]: the test's first frame in its shard, and the one after its last
    ubm_log_likelihood: Floats  # a frame

    @classmethod
    def read(cls, directory: Path) -> "Selection":
        return cls(directory, **read_arrays(directory / INDEX))

    def log_likelihood_ratios(self, packed: Floats, tests: Ints) -> Floats:
        """The mean log-likelihood ratio a frame [tests, 16] of packed models."""
        from bagvox.models.top_scoring import mean_log_likelihoods

        ratios = np.empty((len(tests), packed.shape[-1]))
        for shard, places in group_rows(self.shard[tests]).items():
            frames, selected = (_mapped(path, *stamp(path)) for path in _files(self.directory, shard))
            ratios[places] = mean_log_likelihoods(packed, frames, selected, self.spans[tests[places]])
        return ratios - self.ubm_log_likelihood[tests, None]


def select(context: Context, model: Path, frontend: FrontEnd, features: FeatureDir, top: int, out: Path) -> Selection:
    work = Work(out, "select_components", [features.state(), digest(model), frontend, top], [INDEX])
    utterances = list(features.utterances.values())
    if context.start(work, f"the best {top} components for each frame of {len(utterances)} tests"):
        shares = split(utterances, FRAMES_PER_SHARD, [int(each.voiced().sum()) for each in utterances])
        tasks = [
            task(work.scratch / f"{shard}.npz", _select, work.staging, shard, model, frontend, share, top)
            for shard, share in enumerate(shares)
        ]
        context.jobs.run(work, "select", tasks)
        parts = [read_arrays(done.output) for done in tasks]
        write_arrays(work.staging / INDEX, {name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        work.publish()
    return Selection.read(work.directory)


@lru_cache(64)  # mapping again costs page faults, and keeping all would fill a job's memory
def _mapped(path: Path, *_stamp: int) -> Any:
    return np.asarray(np.load(path, mmap_mode="r"))


def _files(directory: Path, shard: int) -> tuple[Path, Path]:
    return directory / f"frames.{shard}.npy", directory / f"components.{shard}.npy"


def _select(
    output: Path,
    staging: Path,
    shard: int,
    model: Path,
    frontend: FrontEnd,
    utterances: list[Utterance],
    top: int,
) -> None:
    from bagvox.models.top_scoring import select_components

    ubm = read_dubm(model)
    frames = [utterance.frames(frontend) for utterance in utterances]
    selected, log_likelihoods = zip(*(select_components(ubm, each, top) for each in frames), strict=True)
    for path, arrays in zip(_files(staging, shard), (frames, selected), strict=True):
        write_array(path, np.concatenate(arrays))
    edges = np.cumsum([0, *map(len, frames)])
    spans = np.column_stack([edges[:-1], edges[1:]])
    write_arrays(output, {"shard": [shard] * len(frames), "spans": spans, "ubm_log_likelihood": log_likelihoods})
