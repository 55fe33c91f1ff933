"""Expectation maximisation (EM) for a UBM's mixtures, as tasks over shards of frames.

Every pass leaves a checkpoint, so an interrupted training goes on from there. A checkpoint holds the mixture, the
`floor` of its variances, and the `history` of its log-likelihood per frame, with one value for each pass so far.
The arithmetic is the same wherever the tasks run.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bagvox.array_files import read_arrays, write_array, write_arrays
from bagvox.features.frontend import FrameFrontEnd
from bagvox.maths import em
from bagvox.maths.mixture import Gmm
from bagvox.program import say
from bagvox.recipe.jobs.tasks import Task, task
from bagvox.recipe.storage.feature_dir import Utterance
from bagvox.recipe.ubm_plan import Submixture
from bagvox.seeds import stream
from bagvox.settings.training import UbmOptions

type RunTasks = Callable[[str, Sequence[Task]], None]  # runs a named round of tasks, and returns when all are done


@dataclass(frozen=True)
class EmTrainer:
    """Trains the mixtures of one UBM. It can be handed to a job."""

    scratch: Path  # the folder of the checkpoints
    frontend: FrameFrontEnd
    options: UbmOptions
    seed_name: str  # the random streams derive from this name and the seed
    seed: int

    def train(self, parts: Sequence[Submixture], run_tasks: RunTasks) -> None:
        """Train mixtures side by side. One round of tasks reads their frames, and then there is one for each pass."""
        reading = []
        for part in parts:
            for shard, utterances in part.shards.items():
                reading.append(task(shard, _cache_frames, utterances, self.frontend))
        run_tasks("read_frames", reading)

        for part in self._waiting_for(0, parts):
            self._initialise(part)
        for iteration in range(1, self.options.num_iters + 1):
            self._run_pass(iteration, self._waiting_for(iteration, parts), run_tasks)

    def as_one_task(self, part: Submixture) -> Task:
        """Return a task that does all the training of one mixture, within a single job."""
        return task(self._final_checkpoint(part), _train_in_one_job, self, part)

    def trained_mixture(self, part: Submixture) -> Gmm:
        """Read a mixture whose training is finished."""
        return _read_gmm(self._final_checkpoint(part))

    def log_likelihoods(self, part: Submixture) -> list[float]:
        """Read the log-likelihood per frame in each pass of a finished training."""
        return list(read_arrays(self._final_checkpoint(part))["history"])

    def _checkpoint(self, part: Submixture, iteration: int) -> Path:
        return self.scratch / f"{part.name}.model.{iteration}.npz"

    def _final_checkpoint(self, part: Submixture) -> Path:
        return self._checkpoint(part, self.options.num_iters)

    def _waiting_for(self, iteration: int, parts: Sequence[Submixture]) -> list[Submixture]:
        return [part for part in parts if not self._checkpoint(part, iteration).exists()]

    def _initialise(self, part: Submixture) -> None:
        """Write checkpoint 0, the mixture from which EM starts."""
        rng = stream(self.seed, self.seed_name, part.name)
        gmm, floor = em.start(map(np.load, part.shards), part.frames, part.size, self.options, rng)
        write_arrays(self._checkpoint(part, 0), asdict(gmm) | {"floor": floor, "history": []})

    def _run_pass(self, iteration: int, parts: Sequence[Submixture], run_tasks: RunTasks) -> None:
        """Gather the statistics of every shard in tasks, and then update each mixture in this process."""
        tasks = []
        for part in parts:
            rows = self.options.rows(iteration, part.frames, part.size)
            checkpoint = self._checkpoint(part, iteration - 1)
            for shard in part.shards:
                tasks.append(task(_accumulator(shard, iteration), _accumulate, checkpoint, shard, rows))
        run_tasks(f"acc.{iteration}", tasks)
        for part in parts:
            self._maximise(part, iteration)

    def _maximise(self, part: Submixture, iteration: int) -> None:
        """The M step: sum the shards' statistics, write the next checkpoint, and remove the statistics."""
        accumulators = [_accumulator(shard, iteration) for shard in part.shards]
        totals = read_arrays(accumulators[0])
        for path in accumulators[1:]:
            totals = {name: totals[name] + value for name, value in read_arrays(path).items()}

        previous = read_arrays(self._checkpoint(part, iteration - 1), "floor", "history")
        rng = stream(self.seed, self.seed_name, part.name, iteration)
        gmm = em.maximise(totals["statistics"], previous["floor"], rng)
        history = [*previous["history"], totals["log_likelihood"] / totals["frames"]]
        write_arrays(self._checkpoint(part, iteration), asdict(gmm) | {"floor": previous["floor"], "history": history})
        for path in accumulators:
            path.unlink()


def _train_in_one_job(_final_checkpoint: Path, trainer: EmTrainer, part: Submixture) -> None:
    def run_here(name: str, tasks: Sequence[Task]) -> None:
        for shard_task in tasks:
            if not shard_task.is_done():
                shard_task.run()
        outcome = "done" if tasks else "was done before"
        say(f"{part.name}: {name} {outcome}")

    trainer.train([part], run_here)


def _cache_frames(shard: Path, utterances: list[Utterance], frontend: FrameFrontEnd) -> None:
    """Write the utterances' speech frames as one array [frames, dimensions]."""
    write_array(shard, np.concatenate([utterance.frames(frontend) for utterance in utterances]))


def _accumulate(output: Path, checkpoint: Path, shard: Path, rows: slice) -> None:
    """The E step: write the statistics of some rows of a shard under the checkpoint's mixture."""
    frames = np.load(shard, mmap_mode="r")[rows]
    statistics, log_likelihood = _read_gmm(checkpoint).statistics(frames)
    write_arrays(output, {"statistics": statistics[0], "log_likelihood": log_likelihood, "frames": len(frames)})


def _accumulator(shard: Path, iteration: int) -> Path:
    """Return the file for a shard's statistics in one pass."""
    return shard.with_suffix(f".acc.{iteration}.npz")


def _read_gmm(checkpoint: Path) -> Gmm:
    return Gmm(**read_arrays(checkpoint, "weights", "means", "variances"))
