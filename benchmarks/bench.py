"""What every case is given: a finished run to take data from, and ways to run and time programs."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from timing import fastest, seconds_of

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio, write_wav
from bagvox.errors import BagvoxError
from bagvox.files import replacing
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import read_data_dir
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import Task
from bagvox.recipe.storage.feature_dir import FeatureDir
from bagvox.recipe.work import Work

PAPER_SYSTEMS = "vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging"
ANSWER_STATUSES = (0, 1, 3)  # of a command that decides: accept, reject, and no decision


class Watched(NamedTuple):
    """What a command took, and what it printed. These sort by time."""

    seconds: float
    memory_bytes: int  # the most that all its processes held at once
    printed: str


class InProcessJobs(Jobs):
    """Runs a step's tasks in this process, and adds up the time that they take."""

    seconds = 0.0

    def run(self, work: Work, name: str, tasks: Sequence[Task]) -> None:
        self.seconds += sum(seconds_of(task.run) for task in tasks)


@dataclass(frozen=True)
class Bench:
    """A finished run, and a scratch directory. Commands run in that directory, and relative names lie in it."""

    context: Context
    corpus: Path
    data: Path
    exp: Path
    scratch: Path

    def features(self, frontend: str, part: str) -> FeatureDir:
        """Open a front end's features of one part of the corpus, such as "enroll"."""
        return FeatureDir(self.data / frontend / part)

    def frames(self, frontend: str, part: str) -> dict[str, Floats]:
        """Return each utterance's processed speech frames [frames, dimension]."""
        features = self.features(frontend, part)
        processing = features.frontend(self.context.settings.processing(frontend))
        return {name: utterance.frames(processing) for name, utterance in features.utterances.items()}

    def spoken_tests(self, frontend: str) -> list[Floats]:
        """Return the frames of each test that has any speech."""
        return [frames for frames in self.frames(frontend, "test").values() if len(frames)]

    def job_seconds(self, step: Callable[[Context], object], repeats: int = 3) -> float:
        """Return the least time that a step's tasks take, from its input files to its output files, on one thread."""
        seconds = []
        for _ in range(repeats):
            jobs = InProcessJobs("here", 1, self.context.recipe)
            step(replace(self.context, jobs=jobs, force=True))
            seconds.append(jobs.seconds)
        return min(seconds)

    def script_seconds(self, step: str, *arguments: object, repeats: int = 1) -> float:
        """Return the least time of a whole step with one job: all start-up, checking and publishing included."""
        script = self.context.recipe / f"steps/{step}.sh"
        return fastest(lambda: self.call(script, "--nj", 1, "--force", "true", *arguments), repeats)

    def watch(self, *command: object, answers: bool = False) -> Watched:
        """Run a command as `call` does, and measure its time and memory."""
        output = self.call(sys.executable, Path(__file__).with_name("watch.py"), *command, answers=answers)
        printed, _, last_line = output.rstrip().rpartition("\n")
        seconds, memory_bytes = last_line.split()
        return Watched(float(seconds), int(memory_bytes), printed)

    def call(self, *command: object, answers: bool = False) -> str:
        """Run a command, and return what it printed. If it `answers`, a reject or no decision is not a failure."""
        done = subprocess.run(list(map(str, command)), cwd=self.scratch, capture_output=True, text=True, check=False)
        allowed = ANSWER_STATUSES if answers else (0,)
        if done.returncode not in allowed or "Traceback" in done.stderr:
            raise BagvoxError(f"{command[0]} failed: {done.stderr[-500:]}")
        return done.stdout

    def write_archive(self, name: str, matrices: Mapping[str, Floats]) -> str:
        """Write a Kaldi archive, and return the specifier by which Kaldi's programs read it."""
        with (self.scratch / name).open("wb") as file:
            for key, matrix in matrices.items():
                archive.append(file, key, matrix)
        return f"ark:{name}"

    def write_wav(self, name: str | Path, samples: Floats, rate: int) -> str:
        """Write a WAV file, and return its full path."""
        with replacing(self.scratch / name) as file:
            write_wav(file, samples, rate)
        return str(self.scratch / name)

    def write_pair(self) -> list[str]:
        """Write the first ten seconds of two enrolment recordings as a.wav and b.wav, and return their paths."""
        enroll = read_data_dir(self.data / "enroll")
        sounds = (read_audio(enroll.source(name)) for name in enroll.utt2spk)
        long_sounds = (audio for audio in sounds if len(audio.samples) > 10 * audio.rate)
        paths = []
        for name, audio in zip(("a.wav", "b.wav"), long_sounds, strict=False):
            paths.append(self.write_wav(name, audio.samples[: 10 * audio.rate], audio.rate))
        return paths

    def read_scp(self, name: str, read: Callable[[str], Floats]) -> Iterable[tuple[str, Floats]]:
        """Yield each key of an scp file, with the array that `read` finds at its entry."""
        for line in (self.scratch / name).read_text().splitlines():
            key, entry = line.split()
            yield key, read(str(self.scratch / entry))


def disk_bytes(folder: Path) -> int:
    """Add up the sizes of all the files under a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
