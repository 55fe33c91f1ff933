"""A supervector system: each member's whitening and cohort from the background, and the enrolled voices."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.errors import BagvoxError
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest
from bagvox.io.dubm import read_dubm
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.spaces import join_voices, space_file, voices_file, write_space
from bagvox.io.stored import DESCRIPTION, read_arrays, read_description, write_arrays, write_description
from bagvox.io.ubm import MODEL
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import task
from bagvox.jobs.work import Work
from bagvox.models.gmm import Gmm
from bagvox.models.supervector import Scoring, Space, Voices, collect
from bagvox.settings.systems import SupervectorSystem

CHUNK_FRAMES = 300  # of speech: about as much as a short test holds
MIN_CHUNKS, MAX_CHUNKS = 8, 2000
MIN_COHORT, MAX_COHORT = 50, 400
VOICES_PER_PRODUCT = 128

Speakers = Sequence[list[Utterance]]


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...]) -> None:
    for system in context.settings.family(systems, SupervectorSystem):
        scoring = Scoring(system.relevance_factor, system.norm, system.norm_top)
        members: list[tuple[Path, FrontEnd, Speakers, Speakers]] = []
        notes, state = [], []
        for ubm in system.ubms:
            description, folder = read_description(exp / ubm, "ubm"), data / context.settings.ubm(ubm).frontend
            frontend, sets = (
                FrontEnd.from_dict(description["frontend"]),
                [FeatureDir(folder / p) for p in ("background", "enroll")],
            )
            for features in sets:
                features.require(frontend, exp / ubm)
            others, enrolled = (list(features.speakers().values()) for features in sets)
            members.append((exp / ubm / MODEL, frontend, others, enrolled))
            state.append([digest(exp / ubm / MODEL), frontend, *(features.state() for features in sets)])
            notes += description["notes"]
        work = Work(exp / system.name, "train_supervectors", [state, scoring, system.rank], [DESCRIPTION])
        speakers = list(sets[1].speakers())
        if not context.start(work, f"{len(members)} members, each with a cohort and {len(speakers)} speakers"):
            continue
        tasks = [
            task(voices_file(work.staging, n), _train, space_file(work.staging, n), *member, scoring, system.rank)
            for n, member in enumerate(members)
        ]
        context.jobs.run(work, "train_supervectors", tasks)
        frontends = [asdict(member[1]) for member in members]
        files = [digest(space_file(work.staging, n)) for n in range(len(members))]
        write_description(
            work.staging,
            "supervectors",
            id=work.fingerprint,
            space_id=hashlib.sha256(repr((frontends, asdict(scoring), files)).encode()).hexdigest()[:16],
            frontends=frontends,
            scoring=asdict(scoring),
            speakers=speakers,
            frames=np.min([read_arrays(done.output, "frames")["frames"] for done in tasks], axis=0).tolist(),
            notes=[f"The UBMs of {system.name} are smaller than asked, for lack of background speech."] * bool(notes),
        )
        work.publish()


def embed_all(space: Space, speech: Iterable[Iterable[Floats]]) -> tuple[Voices, Ints]:
    """Each item is the processed frames of one or more utterances. Return their voices and their frame counts."""
    items, parts, counts = iter(speech), [], []
    while batch := [_total(space.ubm, item) for item in islice(items, VOICES_PER_PRODUCT)]:
        parts.append(space.embed([statistics for statistics, _ in batch]))
        counts += [count for _, count in batch]
    return join_voices(parts), np.array(counts)


def _total(ubm: Gmm, utterances: Iterable[Floats]) -> tuple[Floats, int]:
    statistics, count = np.zeros((ubm.size, ubm.dimension + 1)), 0
    for frames in utterances:
        statistics, count = statistics + collect(ubm, frames), count + len(frames)
    return statistics, count


def _train(
    output: Path,
    space_path: Path,
    model: Path,
    frontend: FrontEnd,
    background: Speakers,
    enrolled: Speakers,
    scoring: Scoring,
    rank: int,
) -> None:
    ubm = read_dubm(model)
    space = Space.train(frontend, ubm, scoring, *_chunks(ubm, frontend, background), rank)
    write_space(space_path, space)
    voices, frames = embed_all(space, ((each.frames(frontend) for each in utterances) for utterances in enrolled))
    write_arrays(output, vars(voices) | {"frames": frames})


def _chunks(ubm: Gmm, frontend: FrontEnd, speakers: Speakers) -> tuple[list[Floats], Ints]:
    """The statistics of short stretches of the background, and the member of the cohort that each belongs to.

    A speaker is one member. Where speakers are few, each is cut into several, so that scores have a spread.
    """
    speakers = speakers[:: math.ceil(len(speakers) / MAX_COHORT)]
    most, least, parts = (math.ceil(count / len(speakers)) for count in (MAX_CHUNKS, MIN_CHUNKS, MIN_COHORT))
    chunks: list[Floats] = []
    groups: list[int] = []
    for number, utterances in enumerate(speakers):
        frames = utterances[0].frames(frontend)
        for utterance in utterances[1:]:
            if len(frames) < most * CHUNK_FRAMES:
                frames = np.concatenate([frames, utterance.frames(frontend)])
        frames = frames[: most * CHUNK_FRAMES]
        if count := min(max(round(len(frames) / CHUNK_FRAMES), least), len(frames) // 10):
            chunks += [collect(ubm, chunk).astype(np.float32) for chunk in np.array_split(frames, count)]
            groups += [number * parts + index * parts // count for index in range(count)]
    if len(chunks) < 2:
        raise BagvoxError("the background has too little speech for a cohort; give it a few seconds at least")
    return chunks, np.array(groups)
