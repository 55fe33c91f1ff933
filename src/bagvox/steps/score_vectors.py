"""Scores of trials from another recipe's vectors, with back ends that are trained here or were trained there."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from bagvox.descriptions import read_description
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import Table, read_table
from bagvox.kaldi.vector_lists import read_counts, read_vector_list
from bagvox.program import say
from bagvox.recipe.context import Context
from bagvox.recipe.enrolling import enrol
from bagvox.recipe.scoring import score
from bagvox.recipe.storage.places import Places
from bagvox.recipe.storage.vectordir import VectorDir
from bagvox.recipe.work import Work
from bagvox.steps.combine_scores import combine
from bagvox.systems.interface import SUPPLIED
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
    chosen, pairs = [], read_trials(trials)
    for system in context.settings.systems(systems):
        if not isinstance(system, VectorSystem) or system.frontend != SUPPLIED:
            raise BagvoxError(f"{system.name} does not take supplied vectors")
        if backend_dir and system.resample == "speaker":
            raise BagvoxError(f"{system.name} trains its own back ends, so it takes no --backend-dir")
        system = replace(
            system, backend_dir=backend_dir or system.backend_dir, adapt_vectors=adapt_vectors or system.adapt_vectors
        )
        if (system.uses_background or system.norm != "none") and not train_vectors:
            raise BagvoxError(f"{system.name} needs --train-vectors, or a back end from --backend-dir and no norm")
        if system.trains and not train_data:
            raise BagvoxError(f"{system.name} needs --train-data, whose utt2spk names the speakers to train on")
        chosen.append(system)

    labelled = cache(_labelled)
    sets = {"enroll": labelled(enroll_vectors, enroll_data), "test": labelled(test_vectors, None)}
    if not enroll_data and len(used := match_names(pairs.models, sets["enroll"].utt2spk)) < len(sets["enroll"].utt2spk):
        sets["enroll"] = sets["enroll"].subset(used.values())
        if not used:
            raise BagvoxError(f"no model of {trials} is in {enroll_vectors}; if they are speakers, give --enroll-data")
    if train_vectors:
        sets["background"] = _labelled(train_vectors, train_data)
    work = Work(out, "list_vectors", {name: vars(data) for name, data in sets.items()}, ["data"])
    if context.start(work, "listing the vectors"):
        for name, data in sets.items():
            data.write(work.staging / "data" / name)
        work.publish()

    opened = [VectorDir(out / "data" / name, data) for name, data in sets.items()]
    places = Places(out / "data", out, opened={each.path: each for each in opened})
    enrol(context, places, chosen, seed)
    score(context, places, chosen, pairs, out / "scoring")
    combine(context, chosen, out / "scoring", pairs, out)
    descriptions = (read_description(places.models(chosen)[each.name], each.kind) for each in chosen)
    for note in dict.fromkeys(note for each in descriptions for note in each["notes"]):
        say(f"  {note}")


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
    if not (both := utt2spk.keys() & vectors.keys()):
        raise BagvoxError(f"no utterance of {data / 'utt2spk'} is in {vectors.origin}")
    if lacking := sorted(utt2spk.keys() - both):  # Kaldi's extraction drops those without speech
        say(f"  {data / 'utt2spk'}: {len(lacking)} utterances have no vector and are left out, such as {lacking[0]}")
    return DataDir(utt2spk.subset(both), vectors=vectors.subset(both), num_utts=counts.subset(both))
