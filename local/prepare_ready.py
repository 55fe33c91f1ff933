"""The corpus on which the ready model is calibrated: LibriSpeech's dev-clean, and readers of train-clean-100.

Targets are from dev-clean, across chapters. The other readers are the background, or add pairs of strangers.
"""

from collections.abc import Iterator
from dataclasses import replace

from prepare_librispeech import Chapter, Chapters, duration, find_parts

from bagvox.corpus import Corpus, Recording, Request, data_dir
from bagvox.errors import BagvoxError
from bagvox.kaldi.datadir import DataDir
from bagvox.kaldi.tables import Table
from bagvox.seeds import spread
from bagvox.trials.trial_list import make_trials

STRANGERS = 100  # with the 40 of dev-clean, enough to vouch for a tenth of a percent
SECONDS = 24  # of each chapter
PIECE_SECONDS = 4  # tests and the background are cut to about this

DESCRIPTION = "LibriSpeech dev-clean and train-clean-100 (Panayotov, Chen, Povey and Khudanpur, 2015; CC BY 4.0)"


def prepare(request: Request) -> Corpus:
    parts, sexes = find_parts(request.directory, request.notes)
    if not sexes or not {"dev-clean", "train-clean-100"} <= parts.keys():
        raise BagvoxError(f"{request.directory} needs dev-clean, train-clean-100 and SPEAKERS.TXT")
    training = parts["train-clean-100"]
    first_chapters = _first_chapters(training)
    strangers = spread(first_chapters, STRANGERS)
    evaluated = parts["dev-clean"] | {chapter: training[chapter] for chapter in strangers}
    others = {chapter: training[chapter] for chapter in first_chapters if chapter not in strangers}

    recordings = _recordings(evaluated, sexes)
    enroll = data_dir(recordings)
    test = _in_pieces(recordings)
    background = _in_pieces(_recordings(others, sexes))
    trials = make_trials(_trials_across_chapters(enroll, test))
    test.utt2person = Table({utterance: test.person(utterance) for utterance in test.utt2spk})
    return Corpus(DESCRIPTION, background, enroll, test, trials)


def _first_chapters(chapters: Chapters) -> list[Chapter]:
    """Return each reader's first chapter, in the order of the readers."""
    by_reader: dict[str, Chapter] = {}
    for chapter in sorted(chapters):
        by_reader.setdefault(chapter.reader, chapter)
    return list(by_reader.values())


def _recordings(chapters: Chapters, sexes: dict[str, str]) -> list[Recording]:
    """List the first `SECONDS` of each chapter, whose reader in that chapter is the speaker."""
    recordings = []
    for chapter, files in chapters.items():
        elapsed = 0.0
        for name, path in files.items():
            seconds = min(duration(path), SECONDS - elapsed)
            if seconds >= 1:
                sex = sexes[chapter.reader]
                recordings.append(Recording(name, chapter.speaker, path, sex, chapter.reader, seconds=seconds))
            elapsed += duration(path)
    return recordings


def _in_pieces(recordings: list[Recording]) -> DataDir:
    """List recordings, with each cut into equal utterances of about `PIECE_SECONDS`."""
    utt2spk = Table()
    segments = Table()
    for recording in recordings:
        count = max(round(recording.seconds / PIECE_SECONDS), 1)
        for number in range(count):
            piece = f"{recording.name}-{number}"
            start = recording.seconds * number / count
            end = recording.seconds * (number + 1) / count
            utt2spk[piece] = recording.speaker
            segments[piece] = f"{recording.name} {start:.2f} {end:.2f}"
    return replace(data_dir(recordings), utt2spk=utt2spk, segments=segments)


def _trials_across_chapters(enroll: DataDir, test: DataDir) -> Iterator[tuple[str, str, bool]]:
    """Pair each model with the tests of its sex from all other chapters."""
    for model in enroll.spk2utt():
        for utterance, speaker in test.utt2spk.items():
            if speaker != model and enroll.spk2gender[model] == test.spk2gender[speaker]:
                yield model, utterance, enroll.spk2person[model] == test.person(utterance)
