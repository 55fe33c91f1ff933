"""What the user asked stage 0 for. A script's `prepare(request)` turns it into a `Corpus`."""

from dataclasses import dataclass, field
from pathlib import Path

from bagvox.audio.folders import folder_recordings
from bagvox.corpus.protocol import data_dir
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.existing import existing_data_dir
from bagvox.recipe.context import Context
from bagvox.trials.reading import read_trials
from bagvox.trials.trial_list import Trials

BACKGROUND_PREFIX = "background-"


@dataclass
class Request:
    """The options of stage 0, and the places for a script's notes and faults.

    It keeps track of which path options the script has looked at, so that the others can be refused.
    """

    name: str  # of the corpus
    data: Path  # where the lists will be written
    seed: int
    context: Context
    paths: dict[str, Path | None]  # --corpus-dir, --key, --trials and --background-dir
    problems: Problems = field(default_factory=Problems)  # reported together with stage 0's own checks
    notes: list[str] = field(default_factory=list)  # added to the corpus's own
    _used_options: set[str] = field(default_factory=set)

    @property
    def directory(self) -> Path:
        """The `--corpus-dir`, for corpora that need one."""
        directory = self._directory("corpus-dir")
        if not directory:
            raise BagvoxError(f"--corpus {self.name} needs --corpus-dir DIR")
        return directory

    @property
    def corpus_file(self) -> Path | None:
        """The `--corpus-dir`, if that is a file."""
        path = self._path("corpus-dir")
        return path if path and path.is_file() else None

    @property
    def background_dir(self) -> Path | None:
        """The `--background-dir`, if it was given."""
        return self._directory("background-dir")

    @property
    def trials(self) -> Trials | None:
        """The list that was given with `--trials`."""
        path = self._path("trials")
        return read_trials(path) if path else None

    @property
    def key(self) -> Path | None:
        """The answer key that was given with `--key`."""
        return self._path("key")

    def background(self, features: bool = False) -> DataDir | None:
        """Read the `--background-dir`, if it was given: a Kaldi data directory, or a folder of audio.

        Its ids get a prefix, since the same id in another corpus is not the same person. With `features`, the
        directory is read for its features in place of its audio.
        """
        directory = self.background_dir
        if not directory:
            return None
        if features or (directory / "utt2spk").exists():
            return existing_data_dir(directory, self.problems, features).prefixed(BACKGROUND_PREFIX)
        recordings = folder_recordings(directory, self.notes)
        if not recordings:
            raise BagvoxError(f"--background-dir {directory} holds neither audio files nor a Kaldi utt2spk")
        return data_dir(recordings).prefixed(BACKGROUND_PREFIX)

    def options[Options](self, cls: type[Options], section: str = "") -> Options:
        """Read a section of the settings into a dataclass; by default, the section with the corpus's name."""
        return self.context.settings.section(section or self.name, "corpus", cls)

    def refuse_unused(self) -> None:
        """Raise an error for a path option that the user gave and the script has not looked at."""
        for option, path in self.paths.items():
            if path and option not in self._used_options:
                raise BagvoxError(f"--corpus {self.name} has no use for --{option}; give it as '' to drop it")

    def _path(self, option: str) -> Path | None:
        self._used_options.add(option)
        return self.paths[option]

    def _directory(self, option: str) -> Path | None:
        path = self._path(option)
        if path and not path.is_dir():
            raise BagvoxError(f"--{option} {path} is not a directory")
        return path
