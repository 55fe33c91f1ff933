"""Scores of trials from another recipe's vectors, with back ends that are trained here or were trained there."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import Table, read_table
from bagvox.kaldi.vector_lists import read_counts, read_vector_list
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.enrolling import enrol
from bagvox.recipe.scoring import score
from bagvox.recipe.storage.enrolled import Enrolled
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.vector_dir import VectorDir
from bagvox.recipe.work import Work
from bagvox.steps.combine_scores import combine
from bagvox.systems import System
from bagvox.systems.interface import SUPPLIED, uses_background
from bagvox.systems.vectors import VectorSystem
from bagvox.trials.names import match_names
from bagvox.trials.reading import read_trials


def run(
    context: Context,
    systems: tuple[str, ...],
    enroll_vectors: Path,
    test_vectors: Path,
    trials: Path,
    out: Path,
    train_vectors: Path | None,
    train_data: Path | None,
    enroll_data: Path | None,
    backend_dir: Path | None,
    adapt_vectors: Path | None,
    seed: int,
) -> None:
    pairs = read_trials(trials)
    chosen = []
    for named in context.settings.systems(systems):
        system = _with_given_files(named, backend_dir, adapt_vectors)
        if (uses_background(system) or system.norm != "none") and not train_vectors:
            raise BagvoxError(f"{system.name} needs --train-vectors, or a back end from --backend-dir and no norm")
        if system.trains and not train_data:
            raise BagvoxError(f"{system.name} needs --train-data, whose utt2spk names the speakers to train on")
        chosen.append(system)

    read_set = cache(_labelled)  # both sides are often one list
    sets = {"enroll": read_set(enroll_vectors, enroll_data), "test": read_set(test_vectors, None)}
    if not enroll_data:  # each vector is a model, and only those with trials are enrolled
        used = match_names(pairs.models, sets["enroll"].utt2spk)
        if not used:
            raise BagvoxError(f"no model of {trials} is in {enroll_vectors}; if they are speakers, give --enroll-data")
        if len(used) < len(sets["enroll"].utt2spk):
            sets["enroll"] = sets["enroll"].subset(used.values())
    if train_vectors:
        sets["background"] = _labelled(train_vectors, train_data)

    places = _write_sets(context, sets, out)
    enrol(context, places, chosen, seed)
    score(context, places, chosen, pairs, out / "scoring")
    combine(context, chosen, out / "scoring", pairs, out)
    folders = places.models(chosen)
    notes = [note for system in chosen for note in Enrolled.read(folders[system.name], system).description.notes]
    for note in dict.fromkeys(notes):
        say(f"  {note}")


def _with_given_files(system: System, backend_dir: Path | None, adapt_vectors: Path | None) -> VectorSystem:
    """The system with the script's options in place of its own."""
    if not isinstance(system, VectorSystem) or system.frontend != SUPPLIED:
        raise BagvoxError(f"{system.name} does not take supplied vectors")
    if backend_dir and system.resample == "speaker":
        raise BagvoxError(f"{system.name} trains its own back ends, so it takes no --backend-dir")
    return replace(
        system, backend_dir=backend_dir or system.backend_dir, adapt_vectors=adapt_vectors or system.adapt_vectors
    )


def _write_sets(context: Context, sets: dict[str, DataDir], out: Path) -> Places:
    """Lay the sets out in `<out>/data` as stage 0 would."""
    work = Work(out, "list_vectors", {name: vars(data) for name, data in sets.items()}, ["data"])
    if context.start(work, "listing the vectors"):
        for name, data in sets.items():
            data.write(work.staging / "data" / name)
        work.publish()
    places = Places(out / "data", out)
    for name, data in sets.items():
        path = out / "data" / name
        places.opened[path] = VectorDir(path, data)
    return places


def _labelled(place: Path, data: Path | None) -> DataDir:
    """The vectors with their speakers. Without a data directory, each utterance is a speaker."""
    vectors = read_vector_list(place)
    problems = Problems()
    counts = read_counts(vectors, problems)
    utt2spk = Table({name: name for name in vectors})
    if data:
        utt2spk = read_table((data / "utt2spk").resolve(strict=True), problems, "utterance speaker")
    problems.raise_if_any()
    if not data:
        return DataDir(utt2spk, vectors=vectors, num_utts=counts)
    both = utt2spk.keys() & vectors.keys()
    if not both:
        raise BagvoxError(f"no utterance of {data / 'utt2spk'} is in {vectors.origin}")
    lacking = sorted(utt2spk.keys() - both)
    if lacking:  # Kaldi's extraction drops those without speech
        say(f"  {data / 'utt2spk'}: {len(lacking)} utterances have no vector and are left out, such as {lacking[0]}")
    return DataDir(utt2spk.subset(both), vectors=vectors.subset(both), num_utts=counts.subset(both))
