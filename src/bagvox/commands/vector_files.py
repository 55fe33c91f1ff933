"""A model's vectors for many recordings, in the files that Kaldi's extraction scripts leave."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio.folders import Ids, folder_recordings
from bagvox.audio.sources import MIX, Source
from bagvox.commands.batches import Batch, no_audio_in
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.files import readable, replacing
from bagvox.kaldi import archive
from bagvox.kaldi.datadir import Segment
from bagvox.kaldi.existing import existing_data_dir
from bagvox.kaldi.tables import write_table
from bagvox.recipe.storage.utterances import Segmented, recordings_of
from bagvox.recipe.work import Work
from bagvox.recogniser.model import Model
from bagvox.recogniser.vectors import embed_sound, require_vectors

OUTPUTS = ("xvector.scp", "xvector.ark", "spk_xvector.scp", "spk_xvector.ark", "num_utts.ark")
FILE_LIST = "utt2file"  # a further output, where the ids were made from the names of files


@dataclass
class Utterances:
    """What is to be embedded."""

    recordings: list[Segmented] = field(default_factory=list)
    speakers: dict[str, str] = field(default_factory=dict)  # by utterance
    files: dict[str, str] = field(default_factory=dict)  # by utterance. Empty for a data directory
    notes: list[str] = field(default_factory=list)  # on what was passed over

    def add_file(self, utterance: str, speaker: str, path: Path) -> None:
        if utterance in self.files:
            raise BagvoxError(
                f"{self.files[utterance]} and {path} would both have the id {utterance}; "
                "give the folder that holds them both, or embed them one at a time"
            )
        self.recordings.append(Segmented(Source(str(path), MIX), {utterance: Segment(utterance)}))
        self.speakers[utterance] = speaker
        self.files[utterance] = readable(path)


def find_utterances(sources: Sequence[Path]) -> Utterances:
    """List one data directory, or else audio files and folders of them."""
    for source in sources:
        if (source / "wav.scp").exists() or (source / "utt2spk").exists():
            if len(sources) > 1:
                raise BagvoxError(f"{source} is a data directory, so it must be the only input")
            return _of_data_directory(source)

    utterances = Utterances()
    for source in sources:
        if not source.is_dir():
            name = Ids().of(source.stem)
            utterances.add_file(name, name, source)
            continue
        recordings = folder_recordings(source, utterances.notes)
        if not recordings:
            raise no_audio_in(source)
        for recording in recordings:
            name = recording.speaker if recording.path.parent == source else recording.name
            utterances.add_file(name, recording.speaker, recording.path)
    return utterances


def _of_data_directory(source: Path) -> Utterances:
    problems = Problems()
    data = existing_data_dir(source, problems, vectors=False)
    problems.raise_if_any()
    if not data.wav:
        raise BagvoxError(f"{source} has no wav.scp")
    return Utterances(recordings_of(data), dict(data.utt2spk))


def write_vectors(model: Model, utterances: Utterances, out: Path, batch: Batch) -> str:
    """Write the vectors, and return what was done, in words. An utterance without speech gets none, as in Kaldi."""
    require_vectors(model.scorers)
    work = Work(out, "embed", [], (*OUTPUTS, FILE_LIST) if utterances.files else OUTPUTS)
    work.begin(afresh=True)
    offsets, silent = _write_utterances(model, utterances.recordings, work, batch)
    if not offsets and batch.exit_status:
        return f"No recording gave a vector, so {out} has no new ones."
    speaker_count = _write_speakers(offsets, utterances.speakers, work)
    if utterances.files:
        write_table(work.staging / FILE_LIST, {name: utterances.files[name] for name in offsets})
    work.publish()

    done = f"{out / OUTPUTS[0]}: {len(offsets)} utterances of {speaker_count} speakers."
    return " ".join([done, *counted("Left out for lack of speech", sorted(silent)), *utterances.notes])


def _write_utterances(
    model: Model, recordings: list[Segmented], work: Work, batch: Batch
) -> tuple[dict[str, int], list[str]]:
    """Write each vector as it comes. Return their offsets in the archive, and the utterances that have no speech."""

    def embed(recording: Segmented) -> dict[str, Floats | None]:
        return {name: embed_sound(model.scorers, sound) for name, sound in recording.sounds()}

    offsets = {}
    silent = []
    with replacing(work.staging / "xvector.ark") as file:
        for recording, vectors in batch.results(embed, recordings, _audio_of):
            for name, vector in vectors.items():
                if vector is None:
                    silent.append(name)
                else:
                    offsets[name] = archive.append(file, name, vector)
            if batch.as_json:
                embedded = [name for name in vectors if name in offsets]
                batch.print(json.dumps({"audio": _audio_of(recording), "utterances": embedded}))
    _write_scp(work, "xvector", offsets)
    return offsets, silent


def _write_speakers(offsets: dict[str, int], speakers: dict[str, str], work: Work) -> int:
    """Write the mean of each speaker's vectors, which are read back from the archive. Return the number of speakers."""
    entries: dict[str, list[str]] = {}
    for name in sorted(offsets):
        entries.setdefault(speakers[name], []).append(f"{work.staging / 'xvector.ark'}:{offsets[name]}")
    speaker_offsets = {}
    with replacing(work.staging / "spk_xvector.ark") as file:
        for speaker in sorted(entries):
            total = sum(archive.read_vector(entry).astype(np.float64) for entry in entries[speaker])
            speaker_offsets[speaker] = archive.append(file, speaker, np.divide(total, len(entries[speaker])))
    _write_scp(work, "spk_xvector", speaker_offsets)
    write_table(work.staging / "num_utts.ark", {speaker: len(entries[speaker]) for speaker in entries})
    return len(entries)


def _write_scp(work: Work, stem: str, offsets: dict[str, int]) -> None:
    """Write an scp file that points to where the archive will be once it is published."""
    places = {name: f"{work.directory / stem}.ark:{offset}" for name, offset in offsets.items()}
    write_table(work.staging / f"{stem}.scp", places)


def _audio_of(recording: Segmented) -> str:
    return recording.source.path or recording.source.entry()
