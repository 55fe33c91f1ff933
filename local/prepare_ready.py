"""The corpus on which the ready model is calibrated: LibriSpeech's dev-clean, and readers of train-clean-100.

Targets are from dev-clean, across chapters. The other readers are the background, or add pairs of strangers.
"""

import itertools
from dataclasses import replace

from prepare_librispeech import Chapters, find_parts, seconds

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
    firsts = {reader: (reader, chapter) for reader, chapter in sorted(parts["train-clean-100"], reverse=True)}
    strangers = spread(sorted(firsts.values()), STRANGERS)
    others = [key for key in sorted(firsts.values()) if key not in strangers]
    tried = parts["dev-clean"] | {key: parts["train-clean-100"][key] for key in strangers}
    enroll = data_dir(_recordings(tried, sexes))
    test = _in_pieces(_recordings(tried, sexes))
    background = _in_pieces(_recordings({key: parts["train-clean-100"][key] for key in others}, sexes))
    trials = make_trials(
        (model, name, enroll.spk2person[model] == test.person(name))
        for model in enroll.spk2utt()
        for name, chapter in test.utt2spk.items()
        if chapter != model and enroll.spk2gender[model] == test.spk2gender[chapter]
    )
    test.utt2person = Table({name: test.person(name) for name in test.utt2spk})
    return Corpus(DESCRIPTION, background, enroll, test, trials)


def _recordings(chapters: Chapters, sexes: dict[str, str]) -> list[Recording]:
    """The first `SECONDS` of each chapter, whose reader in that chapter is the speaker."""
    found = []
    for (reader, chapter), files in chapters.items():
        starts = itertools.accumulate(map(seconds, files.values()), initial=0.0)
        for (name, path), start in zip(files.items(), starts, strict=False):
            if (left := min(seconds(path), SECONDS - start)) >= 1:
                found.append(Recording(name, f"{reader}-{chapter}", path, sexes[reader], reader, seconds=left))
    return found


def _in_pieces(recordings: list[Recording]) -> DataDir:
    data, utt2spk, segments = data_dir(recordings), Table(), Table()
    for each in recordings:
        count = max(round(each.seconds / PIECE_SECONDS), 1)
        for number in range(count):
            start, end = (each.seconds * edge / count for edge in (number, number + 1))
            utt2spk[f"{each.name}-{number}"] = each.speaker
            segments[f"{each.name}-{number}"] = f"{each.name} {start:.2f} {end:.2f}"
    return replace(data, utt2spk=utt2spk, segments=segments)
