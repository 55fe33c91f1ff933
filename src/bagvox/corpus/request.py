"""What the user asked stage 0 for. A script's `prepare(request)` turns it into a `Corpus`."""

from dataclasses import dataclass, field
from pathlib import Path

from bagvox.audio.folders import folder_recordings
from bagvox.corpus.protocol import data_dir
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.existing import existing_data_dir
from bagvox.recipe.context import Context
from bagvox.settings.options import Options
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials

BACKGROUND_PREFIX = "background-"


@dataclass
class Request:
    name: str
    data: Path  # where the lists will be written
    seed: int
    context: Context
    paths: dict[str, Path | None]  # --corpus-dir, --key, --trials and --background-dir
    problems: Problems = field(default_factory=Problems)  # reported together with stage 0's own checks
    notes: list[str] = field(default_factory=list)  # added to the corpus's own
    _used: set[str] = field(default_factory=set)

    @property
    def directory(self) -> Path:
        """The `--corpus-dir`, for corpora that need one."""
        if not (directory := self._directory("corpus-dir")):
            raise BagvoxError(f"--corpus {self.name} needs --corpus-dir DIR")
        return directory

    @property
    def corpus_file(self) -> Path | None:
        """The `--corpus-dir`, if that is a file."""
        self._used.add("corpus-dir")
        return path if (path := self.paths["corpus-dir"]) and path.is_file() else None

    @property
    def background_dir(self) -> Path | None:
        return self._directory("background-dir")

    @property
    def trials(self) -> Trials | None:
        """The list that was given with `--trials`."""
        self._used.add("trials")
        return read_trials(path) if (path := self.paths["trials"]) else None

    @property
    def key(self) -> Path | None:
        self._used.add("key")
        return self.paths["key"]

    def background(self, features: bool = False) -> DataDir | None:
        """The `--background-dir`, if given: a Kaldi data directory, or a folder of audio.

        Its ids get a prefix, since the same id in another corpus is not the same person.
        """
        if not (directory := self.background_dir):
            return None
        if features or (directory / "utt2spk").exists():
            return existing_data_dir(directory, self.problems, features).prefixed(BACKGROUND_PREFIX)
        if not (recordings := folder_recordings(directory, self.notes)):
            raise BagvoxError(f"--background-dir {directory} holds neither audio files nor a Kaldi utt2spk")
        return data_dir(recordings).prefixed(BACKGROUND_PREFIX)

    def options(self, cls: type[Options], section: str = "") -> Options:
        """A section of the settings; by default the one with the corpus's name."""
        return self.context.settings.section(section or self.name, "corpus", cls)

    def refuse_unused(self) -> None:
        for option, path in self.paths.items():
            if path and option not in self._used:
                raise BagvoxError(f"--corpus {self.name} has no use for --{option}; give it as '' to drop it")

    def _directory(self, option: str) -> Path | None:
        self._used.add(option)
        if (path := self.paths[option]) and not path.is_dir():
            raise BagvoxError(f"--{option} {path} is not a directory")
        return path
