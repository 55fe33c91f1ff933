"""What the comparisons share: a finished run to take data from, clocks, and the rows of the result."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from bagvox.arrays import Floats
from bagvox.audio.reading import read_audio, write_wav
from bagvox.errors import BagvoxError, suggestion
from bagvox.files import replacing, write_lines
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import read_data_dir
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.recipe.jobs.tasks import Task
from bagvox.recipe.storage.featuredir import FeatureDir
from bagvox.recipe.work import Work
from bagvox.report.sections import Cell, ReportTable

Result = TypeVar("Result")

PAPER_SYSTEMS = "vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging"


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    agreement: str  # how the outputs compare

    def cells(self) -> list[str]:
        ratio = f"{self.peer_seconds / self.our_seconds:.2f}"
        return [self.work, self.peer, f"{self.peer_seconds:.2f}", f"{self.our_seconds:.2f}", ratio, self.agreement]


class HereJobs(Jobs):
    """Runs a step's tasks in this process, and keeps the time that they took."""

    seconds = 0.0

    def run(self, work: Work, name: str, tasks: Sequence[Task]) -> None:
        self.seconds += sum(timed(task.run)[0] for task in tasks)


@dataclass(frozen=True)
class Bench:
    context: Context
    corpus: Path
    data: Path
    exp: Path
    scratch: Path

    def features(self, frontend: str, part: str) -> FeatureDir:
        return FeatureDir(self.data / frontend / part)

    def frames(self, frontend: str, part: str) -> dict[str, Floats]:
        features = self.features(frontend, part)
        processing = features.frontend(self.context.settings.processing(frontend))
        return {name: each.frames(processing) for name, each in features.utterances.items()}

    def job_seconds(self, step: Callable[[Context], object], repeats: int = 3) -> float:
        """The least time that a step's tasks take, from its input files to its output files, on one thread."""
        runs = [HereJobs("here", 1, self.context.recipe) for _ in range(repeats)]
        for jobs in runs:
            step(replace(self.context, jobs=jobs, force=True))
        return min(jobs.seconds for jobs in runs)

    def script_seconds(self, name: str, *arguments: object, repeats: int = 1) -> float:
        """The time of a whole step with one job: all start-up, checking and publishing included."""
        return fastest(
            lambda: self.call(self.context.recipe / f"steps/{name}.sh", "--nj", 1, "--force", "true", *arguments),
            repeats,
        )

    def watch(self, *command: object, answers: bool = False) -> tuple[float, int, str]:
        """Its seconds, the most bytes of memory that all its processes held, and what it printed."""
        said = self.call(sys.executable, Path(__file__).with_name("watch.py"), *command, answers=answers)
        printed, _, figures = said.rstrip().rpartition("\n")
        return float(figures.split()[0]), int(figures.split()[1]), printed

    def call(self, *command: object, answers: bool = False) -> str:
        """If the command `answers`, the statuses for a reject and for no decision are not failures."""
        done = subprocess.run(list(map(str, command)), cwd=self.scratch, capture_output=True, text=True, check=False)
        if done.returncode not in ((0, 1, 3) if answers else (0,)) or "Traceback" in done.stderr:
            raise BagvoxError(f"{command[0]} failed: {done.stderr[-500:]}")
        return done.stdout

    def write_archive(self, name: str, matrices: Mapping[str, Floats]) -> str:
        with (self.scratch / name).open("wb") as file:
            for key, matrix in matrices.items():
                archive.append(file, key, matrix)
        return f"ark:{name}"

    def write_wav(self, name: str | Path, samples: Floats, rate: int) -> str:
        """Return its path."""
        with replacing(self.scratch / name) as file:
            write_wav(file, samples, rate)
        return str(self.scratch / name)

    def write_pair(self) -> tuple[str, ...]:
        """The first ten seconds of two enrolment recordings, as a.wav and b.wav."""
        enroll = read_data_dir(self.data / "enroll")
        sounds = (read_audio(enroll.source(name)) for name in enroll.utt2spk)
        long = (each for each in sounds if len(each.samples) > 10 * each.rate)
        named = zip(("a.wav", "b.wav"), long, strict=False)
        return tuple(self.write_wav(name, audio.samples[: 10 * audio.rate], audio.rate) for name, audio in named)

    def read_scp(self, name: str, read: Callable[[str], Floats]) -> Iterable[tuple[str, Floats]]:
        for key, entry in map(str.split, (self.scratch / name).read_text().splitlines()):
            yield key, read(str(self.scratch / entry))


Case = Callable[[Bench], Iterable[Row | list[str]]]


def chosen(cases: Sequence[Case], only: Sequence[str]) -> list[Case]:
    known = {case.__name__: case for case in cases}
    for name in only:
        if name not in known:
            raise BagvoxError(f"--only: there is no '{name}'; {suggestion(name, known)}")
    return [known[name] for name in only]


def measure_all(
    context: Context, corpus: Path, stage: int, cases: Sequence[Case], out: Path, caption: str, header: list[str]
) -> None:
    """Run the recipe on the corpus up to a stage, in the folder of `out`. Then write the cases' rows to that."""
    exp, rows = out.parent, list[list[Cell]]()
    places = ["--corpus", "kaldi", "--corpus-dir", corpus, "--data", exp / "data", "--exp", exp]
    options = ["--nj", context.jobs.count, "--cmd", context.jobs.cmd, "--config", context.settings.config or ""]
    options += ["--set", "", "--set", context.settings.given]
    os.environ["BAGVOX_INNER_RUN"] = "true"
    command = [context.recipe / "run.sh", *places, *options, "--force", context.force, "--stop-stage", stage]
    if status := subprocess.run(list(map(str, command)), check=False).returncode:
        sys.exit(status)
    for case in cases:
        say(f"Measuring: {case.__name__}")
        with tempfile.TemporaryDirectory(dir=exp) as scratch:
            for row in case(Bench(context, corpus, exp / "data", exp, Path(scratch))):
                rows.append([*(row.cells() if isinstance(row, Row) else row)])
                say("  " + " | ".join(map(str, rows[-1])))
    write_lines(out, [text := ReportTable(out.stem, caption, header, rows).text()])
    print(text)


def disk(folder: Path) -> int:
    """The bytes of its files."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def timed(action: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def fastest(action: Callable[[], object], repeats: int = 3) -> float:
    return in_turns(action, repeats=repeats)[0]


def in_turns(*actions: Callable[[], object], repeats: int = 3) -> list[float]:
    """The least time of each. They take turns, so that a busy spell of the machine falls on all alike."""
    rounds = [[timed(action)[0] for action in actions] for _ in range(repeats)]
    return [min(own) for own in zip(*rounds, strict=True)]


def agree(what: str, difference: float, limit: float) -> str:
    """No ratio is printed for outputs that differ."""
    if not difference <= limit:
        raise BagvoxError(f"the outputs disagree: {what} differ by {difference:.3g}, and the limit is {limit:g}")
    return f"{what} within {difference:.1g}"
