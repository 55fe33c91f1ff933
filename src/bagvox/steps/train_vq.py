"""Speaker codebooks, single or bagged, and the background codebook that their scores are measured from."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bagvox.errors import BagvoxError
from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.stored import DESCRIPTION, read_arrays, write_arrays, write_description
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import Task, split, task
from bagvox.jobs.work import Work
from bagvox.models.bootstrap import draw_counts, unit_numbers
from bagvox.program import shown
from bagvox.seeds import stream
from bagvox.settings.systems import VqSystem, distinct_ensembles

BACKGROUND_FRAMES = 100_000  # a random sample of about this many trains the background codebook
SPEAKERS_PER_TASK = 8
CODEBOOKS = "codebooks.npz"


def run(context: Context, background: Path, enroll: Path, out: Path, systems: tuple[str, ...], seed: int) -> None:
    others, enrolled = FeatureDir(background), FeatureDir(enroll)
    speakers, state = enrolled.speakers(), [others.state(), enrolled.state()]
    plans = []
    for system in distinct_ensembles(context.settings.family(systems, VqSystem)):
        frontend = others.frontend(context.settings.processing(system.frontend))
        enrolled.require(frontend, background)
        inputs = [state, frontend, system.sharing_key(), system.replicates, seed]
        work = Work(out / system.name, "train_vq", inputs, [DESCRIPTION, CODEBOOKS])
        if context.start(work, f"{system.replicates} x {system.codewords} codewords for {len(speakers)} speakers"):
            utterances = list(others.utterances.values())
            tasks = [task(work.scratch / "background.npz", _train_background, utterances, frontend, system, seed)]
            for number, share in enumerate(split(list(speakers.items()), SPEAKERS_PER_TASK)):
                tasks.append(task(work.scratch / f"{number}.npz", _train_speakers, share, frontend, system, seed))
            plans.append((work, tasks, frontend, system))
    if plans:
        context.jobs.run(plans[0][0], "train_vq", [each for _, tasks, _, _ in plans for each in tasks])
    for work, tasks, frontend, system in plans:
        _publish(work, tasks, frontend, system, list(speakers), background)


def _publish(
    work: Work, tasks: list[Task], frontend: FrontEnd, system: VqSystem, speakers: list[str], background: Path
) -> None:
    common, *parts = (read_arrays(done.output) for done in tasks)
    if not len(common["background"]):
        raise BagvoxError(f"{shown(background)} holds no speech")
    merged = {name: np.concatenate([part[name] for part in parts]) for name in ("codebooks", "frames")}
    write_arrays(work.staging / CODEBOOKS, merged | common)
    write_description(
        work.staging,
        "vq",
        id=work.fingerprint,
        frontend=asdict(frontend),
        codewords=system.codewords,
        resample=system.resample,
        replicates=system.replicates,
        speakers=speakers,
    )
    work.publish()


def _train_background(
    output: Path, utterances: list[Utterance], frontend: FrontEnd, system: VqSystem, seed: int
) -> None:
    from bagvox.models.vq import train_codebook

    share = BACKGROUND_FRAMES / max(sum(int(utterance.voiced().sum()) for utterance in utterances), 1)
    rng = stream(seed, "background")
    each = (utterance.frames(frontend) for utterance in utterances)
    frames = np.concatenate([block[rng.random(len(block)) < share] for block in each])
    codebook = train_codebook(frames, np.ones(len(frames)), system.codewords, rng) if len(frames) else frames
    write_arrays(output, {"background": codebook})


def _train_speakers(
    output: Path,
    speakers: Sequence[tuple[str, list[Utterance]]],
    frontend: FrontEnd,
    system: VqSystem,
    seed: int,
) -> None:
    from bagvox.models.vq import train_ensemble

    codebooks = np.zeros((len(speakers), system.replicates, system.codewords, frontend.dimension), np.float32)
    counts = []
    for index, (speaker, utterances) in enumerate(speakers):
        read = [utterance.read(frontend.columns) for utterance in utterances]
        frames = np.concatenate([frontend.processing(*pair) for pair in read])
        counts.append(len(frames))
        if len(frames) >= MIN_SPEECH_FRAMES:
            units = unit_numbers(system.resample, [voiced for _, voiced in read], frontend.frame_seconds)
            weights = draw_counts(units.max() + 1, system.replicates, seed, speaker)[:, units]
            codebooks[index] = train_ensemble(frames, weights, system.codewords, seed, speaker)
    write_arrays(output, {"codebooks": codebooks, "frames": counts})
