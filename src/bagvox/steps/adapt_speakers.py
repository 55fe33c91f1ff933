"""Each enrolled speaker's statistics under the UBM, and the bootstrap draws that the systems call for."""

import shutil
from dataclasses import replace
from pathlib import Path

from bagvox.features.frontend import MIN_SPEECH_FRAMES, FrontEnd
from bagvox.files import digest
from bagvox.io.dubm import read_dubm
from bagvox.io.featuredir import FeatureDir, Utterance
from bagvox.io.speakers import read_frame_count, scheme, speaker_file, write_speaker
from bagvox.io.stored import DESCRIPTION, write_description
from bagvox.io.ubm import MODEL, describe_ubm
from bagvox.jobs.context import Context
from bagvox.jobs.tasks import task
from bagvox.jobs.work import Work
from bagvox.models.enrolment import Enrolment
from bagvox.settings.systems import GmmSystem


def run(context: Context, ubm: Path, enroll: Path, out: Path, systems: tuple[str, ...], seed: int) -> None:
    features = FeatureDir(enroll)
    description = describe_ubm(ubm, features)
    frontend = FrontEnd.from_dict(description["frontend"])
    features.require(frontend, ubm)
    schemes: dict[str, GmmSystem] = {}
    for system in context.settings.family(systems, GmmSystem):
        count = max(system.replicates, schemes.get(scheme(system), system).replicates)
        schemes[scheme(system)] = replace(system, replicates=count)
    counts = {name: system.replicates for name, system in schemes.items()}
    inputs = [features.state(), description, digest(ubm / MODEL), counts, seed]
    work = Work(out, "adapt_speakers", inputs, [DESCRIPTION, MODEL, "statistics"])
    speakers = features.speakers()
    if not context.start(work, f"statistics and draws of {len(speakers)} speakers"):
        return

    tasks = [
        task(
            speaker_file(work.staging, index),
            _enrol,
            ubm / MODEL,
            frontend,
            speaker,
            utterances,
            schemes,
            seed,
        )
        for index, (speaker, utterances) in enumerate(speakers.items())
    ]
    context.jobs.run(work, "adapt_speakers", tasks)
    shutil.copyfile(ubm / MODEL, work.staging / MODEL)
    write_description(
        work.staging,
        "speakers",
        id=work.fingerprint,
        frontend=description["frontend"],
        replicates=counts,
        speakers=list(speakers),
        frames=[read_frame_count(done.output) for done in tasks],
        notes=description["notes"],
    )
    work.publish()


def _enrol(
    output: Path,
    model: Path,
    frontend: FrontEnd,
    speaker: str,
    utterances: list[Utterance],
    schemes: dict[str, GmmSystem],
    seed: int,
) -> None:
    ubm, speech = read_dubm(model), [utterance.read(frontend.columns) for utterance in utterances]
    frames = sum(int(voiced.sum()) for _, voiced in speech)
    if frames < MIN_SPEECH_FRAMES:
        write_speaker(output, frames, {})
        return
    restarts = {system.restart_segments for system in schemes.values()}
    enrolments = {restart: Enrolment(ubm, frontend, speech, restart) for restart in restarts}
    drawn = {
        name: enrolments[system.restart_segments].replicates(system.resample, system.replicates, seed, speaker)
        for name, system in schemes.items()
    }
    write_speaker(output, frames, drawn)
