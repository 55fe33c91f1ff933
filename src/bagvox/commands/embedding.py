"""A model's vectors for a data directory, in the files that Kaldi's extraction scripts leave."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.frames import MIN_SPEECH_FRAMES, Frames
from bagvox.files import replacing
from bagvox.kaldi import archive
from bagvox.kaldi.existing import existing_data_dir
from bagvox.kaldi.tables import write_table
from bagvox.recipe.jobs.progress import progress
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.recipe.work import Work
from bagvox.recogniser.model import Model
from bagvox.systems import Scorer
from bagvox.systems.supervector import SupervectorScorer

OUTPUTS = ("xvector.scp", "xvector.ark", "spk_xvector.scp", "spk_xvector.ark", "num_utts.ark")


def embed_directory(model: Model, source: Path, out: Path, threads: int) -> str:
    """Write the vectors, and return what was done, in words. An utterance without speech gets none, as in Kaldi."""
    problems = Problems()
    data = existing_data_dir(source, problems, vectors=False)
    problems.raise_if_any()
    if not data.wav:
        raise BagvoxError(f"{source} has no wav.scp")
    if threads < 1:
        raise BagvoxError("--nj must be at least 1")
    work = Work(out, "embed", [], OUTPUTS)
    recordings = recordings_of(data)
    work.begin(afresh=True)
    vectors = _embed_recordings(model.scorers, recordings, threads)

    means = {}
    counts = {}
    for speaker, utterances in data.spk2utt().items():
        speakers_vectors = [vectors[name] for name in utterances if name in vectors]
        if speakers_vectors:
            means[speaker] = np.mean(speakers_vectors, axis=0)
            counts[speaker] = len(speakers_vectors)
    _write_vectors(work, "xvector", vectors)
    _write_vectors(work, "spk_xvector", means)
    write_table(work.staging / "num_utts.ark", counts)
    work.publish()

    done = f"{out / OUTPUTS[0]}: {len(vectors)} utterances of {len(means)} speakers."
    silent = sorted(data.utt2spk.keys() - vectors.keys())
    return " ".join([done, *counted("Left out for lack of speech", silent)])


def _embed_recordings(scorers: list[Scorer[Any]], recordings: list[Segmented], threads: int) -> dict[str, Floats]:
    """Return the vector of each utterance that has speech."""
    vectors: dict[str, Floats] = {}
    finished = 0
    with (
        ThreadPoolExecutor(threads) as pool,
        progress("embed", len(recordings), "recording", lambda: finished) as update,
    ):
        for recordings_vectors in pool.map(partial(_embed_recording, scorers), recordings):
            vectors |= recordings_vectors
            finished += 1
            update()
    return vectors


def _embed_recording(scorers: list[Scorer[Any]], recording: Segmented) -> dict[str, Floats]:
    """An utterance's vector is those of all the system's parts, end to end."""
    vectors = {}
    for name, sound in recording.sounds():
        frames_by_part = [scorer.frontend.analyse(sound) for scorer in scorers]
        if min(frames.voiced.sum() for frames in frames_by_part) >= MIN_SPEECH_FRAMES:
            vectors[name] = np.concatenate(list(map(_vector, scorers, frames_by_part, strict=True)), dtype=np.float32)
    return vectors


def _vector(scorer: Scorer[Any], frames: Frames) -> Floats:
    """Return a network's embedding as it gives it, or the mean of those of several segments; or else a supervector."""
    if isinstance(scorer.frontend, NetworkExtractor):
        embeddings = scorer.frontend.embed(frames)
        return np.asarray(np.average(embeddings.vectors, axis=0, weights=embeddings.seconds))
    if isinstance(scorer, SupervectorScorer):
        return scorer.represent([[frames]])[0]["vectors"]
    raise BagvoxError(f"{scorer.system.name} is of the kind {scorer.system.kind}, which makes no vectors")


def _write_vectors(work: Work, stem: str, vectors: dict[str, Floats]) -> None:
    """Write an archive, and an scp file that points to where the archive will be once it is published."""
    places = {}
    with replacing(work.staging / f"{stem}.ark") as file:
        for name in sorted(vectors):
            offset = archive.append(file, name, vectors[name])
            places[name] = f"{work.directory / stem}.ark:{offset}"
    write_table(work.staging / f"{stem}.scp", places)
