"""The universal background model: a mixture for each sex, trained by EM over shards of frames, and joined."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.io.dubm import read_dubm, write_dubm
from bagvox.io.featuredir import FeatureDir, Utterance, speech_frames
from bagvox.io.files import digest
from bagvox.io.stored import DESCRIPTION, read_arrays, write_array, write_arrays, write_description
from bagvox.io.ubm import MODEL, describe_ubm
from bagvox.jobs.tasks import split, task
from bagvox.jobs.work import Work
from bagvox.models import em
from bagvox.models.gmm import Gmm
from bagvox.program import say, shown
from bagvox.seeds import stream
from bagvox.settings.systems import UbmOptions
from bagvox.steps.context import Context

FRAMES_PER_TASK = 50_000
MIN_SHARE_OF_A_SEX = 0.1  # of the speech; with less, that sex does not get half of the model


@dataclass(frozen=True)
class Part:
    """One of the mixtures that are joined."""

    name: str
    size: int
    frames: int
    shards: dict[Path, list[Utterance]]


def run(context: Context, background: Path, out: Path, ubm: str, seed: int) -> None:
    options, features = context.settings.ubm(ubm), FeatureDir(background)
    if options.pretrained:
        _take_over(context, options.pretrained, features, out)
        return
    frontend = features.frontend(context.settings.processing(options.frontend))
    inputs = [features.state(), features.data.spk2gender, frontend, options, seed]
    work = Work(out, "train_ubm", inputs, [DESCRIPTION, MODEL])
    if not context.start(work, f"{options.num_iters} EM iterations"):
        return
    parts, notes = _plan(features, options, work.scratch)
    for part in parts:
        say(f"  {part.name}: {part.size} components on {part.frames} frames")
    for note in notes:
        say(f"  {note}")
    caching = [task(path, _cache_frames, share, frontend) for part in parts for path, share in part.shards.items()]
    context.jobs.run(work, "read_frames", caching)

    for part in parts:
        if not _checkpoint(work, part, 0).exists():
            _initialise(_checkpoint(work, part, 0), part, options, seed)
    for iteration in range(1, options.num_iters + 1):
        _iterate(context, work, parts, iteration, options, seed)

    finals = [_checkpoint(work, part, options.num_iters) for part in parts]
    write_dubm(work.staging / MODEL, em.join([_read_gmm(path) for path in finals]))
    summary = {
        part.name: {
            "components": part.size,
            "frames": part.frames,
            "log_likelihood": read_arrays(path)["history"].tolist(),
        }
        for part, path in zip(parts, finals, strict=True)
    }
    write_description(work.staging, "ubm", frontend=asdict(frontend), parts=summary, notes=notes)
    work.publish()


def _take_over(context: Context, source: Path, features: FeatureDir, out: Path) -> None:
    description = describe_ubm(source, features)
    features.require(FrontEnd.from_dict(description["frontend"]), source)
    work = Work(out, "train_ubm", [description, digest(source / MODEL)], [DESCRIPTION, MODEL])
    if context.start(work, f"taking the UBM in {shown(source)}"):
        write_dubm(work.staging / MODEL, read_dubm(source / MODEL))
        write_description(work.staging, "ubm", frontend=description["frontend"], notes=description["notes"])
        work.publish()


def _plan(features: FeatureDir, options: UbmOptions, scratch: Path) -> tuple[list[Part], list[str]]:
    """Decide on the halves and their sizes, and say where they differ from what was asked."""
    data, notes = features.data, []
    lengths = {utterance: int(utterance.voiced().sum()) for utterance in features.utterances.values()}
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
            scratch / f"{name}.{n}.npy": share for n, share in enumerate(split(utterances, FRAMES_PER_TASK, sizes))
        }
        parts.append(Part(name, size, sum(sizes), shards))
    if (size := sum(part.size for part in parts)) < options.num_gauss:
        notes.append(
            f"The UBM has {size} components, not {options.num_gauss}: the background has {total} frames of speech, "
            f"and a mixture is halved until it has {options.min_frames_per_gauss} a component."
        )
    return parts, notes


def _checkpoint(work: Work, part: Part, iteration: int) -> Path:
    return work.scratch / f"{part.name}.model.{iteration}.npz"


def _read_gmm(checkpoint: Path) -> Gmm:
    return Gmm(**read_arrays(checkpoint, "weights", "means", "variances"))


def _initialise(output: Path, part: Part, options: UbmOptions, seed: int) -> None:
    picks = np.sort(stream(seed, "ubm", part.name).choice(part.frames, part.size, replace=False))
    picked, sums, squares, start = [], 0.0, 0.0, 0
    for path in part.shards:
        frames = np.load(path).astype(np.float64)
        picked.append(frames[picks[(picks >= start) & (picks < start + len(frames))] - start])
        sums, squares, start = (
            sums + frames.sum(axis=0),
            squares + (frames**2).sum(axis=0),
            start + len(frames),
        )
    variance = np.asarray(squares / part.frames - (sums / part.frames) ** 2)
    if variance.min() < 1e-9:
        raise BagvoxError(f"feature {variance.argmin() + 1} never varies in the background; is it speech?")
    gmm = em.initial_gmm(np.concatenate(picked), variance)
    write_arrays(output, asdict(gmm) | {"floor": options.variance_floor * variance, "history": []})


def _iterate(context: Context, work: Work, parts: list[Part], iteration: int, options: UbmOptions, seed: int) -> None:
    """One EM pass over each part that has not had it. Early passes take every n-th frame."""
    every = 1 if iteration > options.num_iters - options.num_full_iters else options.subsample
    tasks = {
        part.name: [
            task(
                shard.with_suffix(f".acc.{iteration}.npz"),
                _accumulate,
                _checkpoint(work, part, iteration - 1),
                shard,
                slice(iteration % every, None, every) if part.frames >= 10 * every * part.size else slice(None),
            )
            for shard in part.shards
        ]
        for part in parts
        if not _checkpoint(work, part, iteration).exists()
    }
    context.jobs.run(work, f"acc.{iteration}", [each for group in tasks.values() for each in group])
    for part in (part for part in parts if part.name in tasks):
        totals = read_arrays(tasks[part.name][0].output)
        for done in tasks[part.name][1:]:
            totals = {name: totals[name] + value for name, value in read_arrays(done.output).items()}
        before = read_arrays(_checkpoint(work, part, iteration - 1), "floor", "history")
        gmm = em.maximise(totals["statistics"], before["floor"], stream(seed, "ubm", part.name, iteration))
        history = [*before["history"], totals["log_likelihood"] / totals["frames"]]
        write_arrays(_checkpoint(work, part, iteration), asdict(gmm) | before | {"history": history})
        for done in tasks[part.name]:
            done.output.unlink()


def _cache_frames(output: Path, utterances: list[Utterance], frontend: FrontEnd) -> None:
    write_array(output, speech_frames(utterances, frontend))


def _accumulate(output: Path, checkpoint: Path, shard: Path, rows: slice) -> None:
    frames = np.load(shard, mmap_mode="r")[rows]
    statistics, log_likelihood = _read_gmm(checkpoint).statistics(frames)
    write_arrays(output, {"statistics": statistics[0], "log_likelihood": log_likelihood, "frames": len(frames)})
