"""The universal background model: a mixture for each sex, trained by EM over shards of frames, and joined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bagvox.array_files import read_arrays, write_array, write_arrays
from bagvox.descriptions import DESCRIPTION, write_description
from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest
from bagvox.fingerprints import fingerprint
from bagvox.kaldi.dubm import read_dubm, write_dubm
from bagvox.program import say, shown
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.tasks import Task, split, task
from bagvox.recipe.storage.featuredir import FeatureDir, Utterance
from bagvox.recipe.storage.ubm import MODEL, describe_ubm
from bagvox.recipe.work import Work
from bagvox.seeds import stream
from bagvox.settings.training import UbmOptions
from bagvox.systems.maths import em
from bagvox.systems.maths.mixture import Gmm

MIN_SHARED_WORK = 10**9  # frames times components: a few seconds for each pass
MIN_SHARE_OF_A_SEX = 0.1  # of the speech; with less, that sex does not get half of the model


RunTasks = Callable[[str, Sequence[Task]], None]


@dataclass(frozen=True)
class Submixture:
    """One of the mixtures that are joined."""

    name: str
    size: int
    frames: int
    shards: dict[Path, list[Utterance]]


@dataclass(frozen=True)
class Training:
    """One UBM in the making."""

    work: Work
    scratch: Path  # with its checkpoints, which UBMs that come out the same share
    parts: list[Submixture]
    frontend: FrontEnd
    options: UbmOptions
    notes: list[str]

    def publish(self) -> None:
        finals = [_checkpoint(self.scratch, part, self.options.num_iters) for part in self.parts]
        write_dubm(self.work.staging / MODEL, em.join([_read_gmm(path) for path in finals]))
        summary = {}
        for part, path in zip(self.parts, finals, strict=True):
            history = list(read_arrays(path)["history"])
            summary[part.name] = {"components": part.size, "frames": part.frames, "log_likelihood": history}
        write_description(self.work.staging, "ubm", frontend=asdict(self.frontend), parts=summary, notes=self.notes)
        self.work.publish()


def run(context: Context, background: Path, out: Path, ubm: str, seed: int) -> None:
    train(context, {ubm: (background, out)}, seed)


def train(context: Context, ubms: Mapping[str, tuple[Path, Path]], seed: int) -> None:
    """Train each named UBM from its features into its directory. Small ones share a round of jobs."""
    begun: list[Training] = []
    alone: list[tuple[float, Task]] = []  # each task with a measure of its length
    trained: dict[str, Work] = {}
    for ubm, (background, out) in ubms.items():
        options, features = context.settings.ubm(ubm), FeatureDir(background)
        if options.pretrained:
            _take_over(context, options.pretrained, options.apply_cmn, features, out)
            continue
        frontend = features.frontend(context.settings.processing(options.frontend))
        inputs = [features.state, features.data.spk2gender, frontend, options, ubm, seed]
        work = Work(out, "train_ubm", inputs, [DESCRIPTION, MODEL])
        if not context.start(work, f"{options.num_iters} EM iterations"):
            continue
        parts, notes = _plan(features, options, work.scratch)
        for line in [*(f"{part.name}: {part.size} components on {part.frames} frames" for part in parts), *notes]:
            say(f"    {line}")
        # UBMs that differ only in a size to which the background does not reach are one.
        seed_name, sizes = options.seed_name or ubm, [(part.name, part.size) for part in parts]
        sizeless = replace(options, num_gauss=1, min_frames_per_gauss=1, seed_name=seed_name)
        twin = trained.setdefault(fingerprint(features.state, frontend, sizeless, sizes), work)
        begun.append(Training(work, twin.scratch, parts, frontend, options, notes))
        if twin is not work:
            say("    That is the same as a UBM above, so it is trained once.")
            continue
        # Rounds of jobs cost time, so each part stays in one job if there are no more jobs to use, or little to do.
        if context.jobs.count <= len(parts) or sum(part.frames * part.size for part in parts) < MIN_SHARED_WORK:
            for part in parts:
                last = _checkpoint(work.scratch, part, options.num_iters)
                effort = part.frames * part.size * options.passes(part.frames, part.size)
                alone.append((effort, task(last, _train_alone, part, frontend, options, seed_name, seed)))
        else:
            _train(partial(context.jobs.run, work), work.scratch, parts, frontend, options, seed_name, seed)
    if begun:
        longest_first = sorted(alone, key=lambda each: -each[0])
        context.jobs.run(begun[0].work, "train_ubm", [each for _, each in longest_first])
    for training in reversed(begun):  # publishing removes a UBM's checkpoints, which a later one may share
        training.publish()


def _take_over(context: Context, source: Path, apply_cmn: bool, features: FeatureDir, out: Path) -> None:
    description = describe_ubm(source, features, apply_cmn)
    features.require(FrontEnd.from_dict(description["frontend"]), source)
    work = Work(out, "train_ubm", [description, digest(source / MODEL)], [DESCRIPTION, MODEL])
    if context.start(work, f"taking the UBM in {shown(source)}"):
        write_dubm(work.staging / MODEL, read_dubm(source / MODEL))
        write_description(work.staging, "ubm", frontend=description["frontend"], notes=description["notes"])
        work.publish()


def _plan(features: FeatureDir, options: UbmOptions, scratch: Path) -> tuple[list[Submixture], list[str]]:
    """Decide on the halves and their sizes, and say where they differ from what was asked."""
    data, notes = features.data, []
    lengths = {features.utterances[name]: count for name, count in features.frames.items()}
    total = sum(lengths.values())
    if total < options.min_frames_per_gauss:
        raise BagvoxError(f"{shown(features.path)} has only {total} frames of speech; the UBM needs more")
    groups = {"pooled": list(lengths)}
    if options.by_sex and options.num_gauss > 1:
        halves = {
            name: [each for each in lengths if data.spk2gender.get(data.utt2spk[each.name]) == name[0]]
            for name in ("male", "female")
        }
        if sum(map(len, halves.values())) < len(lengths):
            notes.append("The UBM is one pooled mixture, since the sex of some background speakers is unknown.")
        elif min(sum(lengths[each] for each in half) for half in halves.values()) < MIN_SHARE_OF_A_SEX * total:
            notes.append(
                f"The UBM is one pooled mixture, since one sex has under {MIN_SHARE_OF_A_SEX:.0%} of the speech."
            )
        else:
            groups = halves

    parts, wanted = [], options.num_gauss // len(groups)
    for name, utterances in groups.items():
        sizes = [lengths[each] for each in utterances]
        size = em.supported_size(wanted, sum(sizes), options.min_frames_per_gauss)
        shards = {
            scratch / f"{name}.{n}.npy": share for n, share in enumerate(split(utterances, em.FRAMES_PER_SHARD, sizes))
        }
        parts.append(Submixture(name, size, sum(sizes), shards))
    if (size := sum(part.size for part in parts)) < options.num_gauss:
        notes.append(
            f"The UBM has {size} components, not {options.num_gauss}: the background has {total} frames of speech, "
            f"and a mixture is halved until it has {options.min_frames_per_gauss} a component."
        )
    return parts, notes


def _train(
    run_tasks: RunTasks,
    scratch: Path,
    parts: list[Submixture],
    frontend: FrontEnd,
    options: UbmOptions,
    ubm: str,
    seed: int,
) -> None:
    """Every pass leaves a checkpoint, and the arithmetic is the same wherever the tasks run."""
    shards = (shard for part in parts for shard in part.shards.items())
    run_tasks("read_frames", [task(path, _cache_frames, share, frontend) for path, share in shards])
    for part in parts:
        if not _checkpoint(scratch, part, 0).exists():
            rng = stream(seed, ubm, part.name)
            gmm, floor = em.start(map(np.load, part.shards), part.frames, part.size, options, rng)
            write_arrays(_checkpoint(scratch, part, 0), asdict(gmm) | {"floor": floor, "history": []})
    for iteration in range(1, options.num_iters + 1):
        waiting = [part for part in parts if not _checkpoint(scratch, part, iteration).exists()]
        tasks = [_pass_tasks(scratch, part, iteration, options) for part in waiting]
        run_tasks(f"acc.{iteration}", [each for group in tasks for each in group])
        for part, group in zip(waiting, tasks, strict=True):
            before, after = (_checkpoint(scratch, part, n) for n in (iteration - 1, iteration))
            _update(after, before, [done.output for done in group], stream(seed, ubm, part.name, iteration))


def _train_alone(output: Path, part: Submixture, frontend: FrontEnd, options: UbmOptions, ubm: str, seed: int) -> None:
    def run_here(name: str, tasks: Sequence[Task]) -> None:
        for each in (each for each in tasks if not each.output.exists()):
            each.run()
        say(f"{part.name}: {name} {'done' if tasks else 'was done before'}")

    _train(run_here, output.parent, [part], frontend, options, ubm, seed)


def _checkpoint(scratch: Path, part: Submixture, iteration: int) -> Path:
    return scratch / f"{part.name}.model.{iteration}.npz"


def _read_gmm(checkpoint: Path) -> Gmm:
    return Gmm(**read_arrays(checkpoint, "weights", "means", "variances"))


def _pass_tasks(scratch: Path, part: Submixture, iteration: int, options: UbmOptions) -> list[Task]:
    rows = options.rows(iteration, part.frames, part.size)
    model = _checkpoint(scratch, part, iteration - 1)
    return [task(shard.with_suffix(f".acc.{iteration}.npz"), _accumulate, model, shard, rows) for shard in part.shards]


def _update(output: Path, checkpoint: Path, accumulators: list[Path], rng: np.random.Generator) -> None:
    totals = read_arrays(accumulators[0])
    for path in accumulators[1:]:
        totals = {name: totals[name] + value for name, value in read_arrays(path).items()}
    before = read_arrays(checkpoint, "floor", "history")
    gmm = em.maximise(totals["statistics"], before["floor"], rng)
    history = [*before["history"], totals["log_likelihood"] / totals["frames"]]
    write_arrays(output, asdict(gmm) | before | {"history": history})
    for path in accumulators:
        path.unlink()


def _cache_frames(output: Path, utterances: list[Utterance], frontend: FrontEnd) -> None:
    write_array(output, np.concatenate([each.frames(frontend) for each in utterances]))


def _accumulate(output: Path, checkpoint: Path, shard: Path, rows: slice) -> None:
    frames = np.load(shard, mmap_mode="r")[rows]
    statistics, log_likelihood = _read_gmm(checkpoint).statistics(frames)
    write_arrays(output, {"statistics": statistics[0], "log_likelihood": log_likelihood, "frames": len(frames)})
