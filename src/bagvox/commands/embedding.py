"""A model's vectors for a data directory, in the files that Kaldi's extraction scripts leave."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.features.frontend import MIN_SPEECH_FRAMES
from bagvox.files import replacing
from bagvox.kaldi import archive
from bagvox.kaldi.existing import existing_data_dir
from bagvox.kaldi.tables import write_table
from bagvox.recipe.jobs.progress import progress
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.recipe.work import Work
from bagvox.recogniser.model import Model

OUTPUTS = ("xvector.scp", "xvector.ark", "spk_xvector.scp", "spk_xvector.ark", "num_utts.ark")


def embed_directory(model: Model, source: Path, out: Path, threads: int) -> str:
    """Return what was done, in words. An utterance without speech gets no vector, as in Kaldi."""
    data = existing_data_dir(source, problems := Problems(), vectors=False)
    problems.raise_if_any()
    if not data.wav:
        raise BagvoxError(f"{source} has no wav.scp")
    if threads < 1:
        raise BagvoxError("--nj must be at least 1")
    work, recordings = Work(out, "embed", [], OUTPUTS), recordings_of(data)
    work.begin(afresh=True)
    scorers = model.scorers

    def embed(recording: Segmented) -> dict[str, Floats]:
        found = {}
        for name, sound in recording.sounds():
            features = [frontend.extraction(sound) for frontend in model.frontends]
            if min(voiced.sum() for _, voiced in features) >= MIN_SPEECH_FRAMES:
                parts = [scorer.embedding([each]) for scorer, each in zip(scorers, features, strict=True)]
                found[name] = np.concatenate(parts, dtype=np.float32)
        return found

    heard: list[dict[str, Floats]] = []
    with ThreadPoolExecutor(threads) as pool, progress("embed", len(recordings), "recording", heard.__len__) as update:
        for found in pool.map(embed, recordings):
            heard.append(found)
            update()
    vectors = {name: vector for found in heard for name, vector in found.items()}
    speakers = {each: kept for each, own in data.spk2utt().items() if (kept := [n for n in own if n in vectors])}
    means = {speaker: np.mean([vectors[name] for name in names], axis=0) for speaker, names in speakers.items()}
    _write(work, "xvector", vectors)
    _write(work, "spk_xvector", means)
    write_table(work.staging / "num_utts.ark", {speaker: len(names) for speaker, names in speakers.items()})
    work.publish()
    done = f"{out / OUTPUTS[0]}: {len(vectors)} utterances of {len(speakers)} speakers."
    return " ".join([done, *counted("Left out for lack of speech", sorted(data.utt2spk.keys() - vectors.keys()))])


def _write(work: Work, stem: str, vectors: dict[str, Floats]) -> None:
    with replacing(work.staging / f"{stem}.ark") as file:
        offsets = {name: archive.append(file, name, vectors[name]) for name in sorted(vectors)}
    write_table(
        work.staging / f"{stem}.scp", {name: f"{work.directory / stem}.ark:{at}" for name, at in offsets.items()}
    )
