"""Where the recipe puts each kind of system: its stage, its folder and its files. A user's kind gets the defaults."""

from pathlib import Path
from typing import Any, NamedTuple

from bagvox.files import stamp
from bagvox.kaldi import backend_files
from bagvox.kaldi.archive import entries_state
from bagvox.kaldi.vector_lists import read_vector_list
from bagvox.systems import Scorer, System

ENROLLING_STAGES = (2, 3, 5)


class FileNames(NamedTuple):
    """The files in a folder of models. A number from 1 takes the place of `{}`."""

    state: str  # of each part
    models: str  # of each part, or else of each speaker
    one_for_each_speaker: bool = False


USUAL_FILES = FileNames("member.{}.npz", "enrolled.{}.npz")
FILES = {
    "vq": FileNames("codebooks.npz", "codebooks.npz"),
    "gmm": FileNames("final.dubm", "statistics/{}.npz", one_for_each_speaker=True),
}


def files_of(system: System) -> FileNames:
    return FILES.get(system.kind, USUAL_FILES)


def stage_of(system: System) -> int:
    """The stage of run.sh that enrols its speakers: 2 for plain VQ, 3 for bagging VQ, and 5 for all else."""
    if system.kind != "vq":
        return 5
    return 2 if system.resample == "none" and system.replicates == 1 else 3


def folder_of(system: System) -> str:
    """The folder of its models in `<exp>`. All the GMM systems of a UBM share one."""
    if system.kind != "gmm":
        return system.name
    ubm = system.parts()[0].ubm
    return "speakers" if ubm == "ubm" else f"speakers_{ubm}"


def named_files_state(system: System) -> list[object]:
    """A value for fingerprints, which changes when the files that the system's settings name do."""
    paths = {name: value for name, value in vars(system).items() if isinstance(value, Path)}
    if system.kind != "vectors":
        return [stamp(path) for path in paths.values()]
    state: list[object] = []
    if "backend_dir" in paths:
        state += [stamp(paths["backend_dir"] / name) for name in backend_files.FILES]
    if "adapt_vectors" in paths:
        entries = list(read_vector_list(paths["adapt_vectors"]).values())
        state += [entries, entries_state(entries)]
    return state


def write_kaldi_files(scorer: Scorer[Any], folder: Path) -> None:
    """Write a fitted scorer in Kaldi's form too, if Kaldi has one for it."""
    from bagvox.systems.vectors import VectorScorer

    if isinstance(scorer, VectorScorer) and scorer.system.resample != "speaker":
        backend_files.write_back_end(folder, scorer.back_ends[0])
