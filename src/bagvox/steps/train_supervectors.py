"""A supervector system: each member's whitening and cohort from the background, and the enrolled voices."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest
from bagvox.io.datadir import at_own_speed
from bagvox.io.dubm import read_dubm
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.spaces import space_file, space_id, voices_file, write_space
from bagvox.io.stored import DESCRIPTION, read_arrays, read_description, write_arrays, write_description
from bagvox.io.ubm import MODEL
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import task
from bagvox.jobs.work import Work
from bagvox.models.gmm import Gmm
from bagvox.models.supervector import BackgroundSpeaker, Scoring, Space, collect
from bagvox.seeds import spread
from bagvox.settings.systems import SupervectorSystem

CHUNK_FRAMES = 300  # of speech: about as much as a short test holds
MIN_CHUNKS, MAX_CHUNKS = 8, 5000
MIN_COHORT, MAX_COHORT = 50, 800

Speakers = Mapping[str, list[Utterance]]


def run(context: Context, data: Path, exp: Path, systems: tuple[str, ...]) -> None:
    for system in context.settings.family(systems, SupervectorSystem):
        scoring = Scoring(system.relevance_factor, system.norm, system.norm_top)
        members: list[tuple[Path, FrontEnd, Speakers, Speakers]] = []
        notes, state = [], []
        for ubm in system.ubms:
            description, options = read_description(exp / ubm, "ubm"), context.settings.ubm(ubm)
            frontend = FrontEnd.from_dict(description["frontend"])
            sets = [FeatureDir(data / options.frontend / part) for part in (options.background, "enroll")]
            for features in sets:
                features.require(frontend, exp / ubm)
            others, enrolled = (features.speakers() for features in sets)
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
        write_description(
            work.staging,
            "supervectors",
            id=work.fingerprint,
            space_id=space_id(work.staging, frontends, asdict(scoring)),
            frontends=frontends,
            scoring=asdict(scoring),
            speakers=speakers,
            frames=np.min([read_arrays(done.output, "frames")["frames"] for done in tasks], axis=0).tolist(),
            notes=[f"The UBMs of {system.name} are smaller than asked, for lack of background speech."] * bool(notes),
        )
        work.publish()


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
    space = Space.train(frontend, ubm, scoring, _background(ubm, frontend, background), rank)
    write_space(space_path, space)
    speech = ((each.frames(frontend) for each in utterances) for utterances in enrolled.values())
    voices, frames, _ = space.embed_speech(speech)
    write_arrays(output, vars(voices) | {"frames": frames})


def _background(ubm: Gmm, frontend: FrontEnd, speakers: Speakers) -> Iterator[BackgroundSpeaker]:
    """A speaker is one member of the cohort. Where speakers are few, each is several, so that scores have a spread."""
    names = spread(list(speakers), MAX_COHORT)
    people = np.unique(list(map(at_own_speed, names)), return_inverse=True)[1]
    least, most, parts = (math.ceil(count / len(names)) for count in (MIN_CHUNKS, MAX_CHUNKS, MIN_COHORT))
    for name, person in zip(names, people.tolist(), strict=True):
        chunks: list[Floats] = []
        for utterance in spread(speakers[name], most):
            frames = utterance.frames(frontend)
            count = max(round(len(frames) / CHUNK_FRAMES), math.ceil(least / len(speakers[name])))
            chunks += np.array_split(frames, min(count, len(frames) // 10)) if len(frames) >= 10 else []
        if statistics := [collect(ubm, chunk).astype(np.float32) for chunk in spread(chunks, most)]:
            yield BackgroundSpeaker(person, statistics, min(parts, len(statistics)))
