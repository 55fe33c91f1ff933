"""Reading a user's folders of speakers for `bagvox adapt`. Each speaker's audio is split into two halves."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from bagvox.audio.channels import Channels, take_channels
from bagvox.audio.folders import Recording, folder_recordings
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.recogniser.audit.findings import LabelledFile, examine
from bagvox.recogniser.choosing import find_person, is_usable
from bagvox.recogniser.conversation import Talker
from bagvox.recogniser.hearing import Analysis
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.seeds import spread
from bagvox.threads import side_by_side

MAX_PEOPLE = 200
MAX_FILES = 12  # in each half of a person's speech
MAX_SECONDS = 60  # of audio, in each half

type Half = list[Analysis]  # one for each file
type Halves = tuple[Half, Half]


class _File(NamedTuple):
    name: str
    audio: Channels


class _Heard(NamedTuple):
    """The speaker's speech in one file."""

    name: str
    half: int  # 0 or 1
    analysis: Analysis
    labelled: LabelledFile | None  # None if it is too short to be audited


class VoiceReader:
    """Hears a folder of audio for each speaker, and keeps `notes` on what it passes over."""

    def __init__(self, model: Model, root: Path) -> None:
        self.notes: list[str] = []
        self._model = model
        self._root = root
        self._problems = Problems()
        self._passed_over: dict[str, list[str]] = defaultdict(list)  # files and speakers, by the reason

    def read(self) -> list[Halves]:
        """Return two halves of speech for each speaker who has enough."""
        speakers = self._recordings_by_speaker()
        if len(speakers) > MAX_PEOPLE:
            self.notes.append(f"Of the {len(speakers)} speakers, {MAX_PEOPLE} are used.")
        heard = {
            speaker: self._hear_speaker(speaker, speakers[speaker]) for speaker in spread(list(speakers), MAX_PEOPLE)
        }
        self._problems.raise_if_any("Repair these files, or take them out.")

        people = []
        with_one_session = 0
        for speaker, files in self._audited(heard).items():
            halves = _halves(files)
            if min(map(_speech_seconds, halves)) < MIN_SPEECH_SECONDS:
                self._passed_over["Speakers with too little speech"].append(speaker)
                continue
            people.append(halves)
            if len(_sessions(speakers[speaker])) < 2:
                with_one_session += 1

        for reason, names in self._passed_over.items():
            self.notes += counted(f"{reason}, passed over", names)
        if with_one_session:
            self.notes.append(
                f"The misses and the likelihood ratios are optimistic: for {with_one_session} of the {len(people)} "
                "speakers no two sessions are known. Give each speaker a subfolder for each day."
            )
        return people

    def _recordings_by_speaker(self) -> dict[str, list[Recording]]:
        root = self._root
        if not root.is_dir():
            raise BagvoxError(f"{root} is not a directory; it should hold a folder of audio for each speaker")
        speakers = defaultdict(list)
        for recording in folder_recordings(root, self.notes):
            if recording.path.parent == root:
                self._passed_over["Files outside any speaker's folder"].append(recording.path.name)
            else:
                speakers[recording.path.relative_to(root).parts[0]].append(recording)
        return speakers

    def _audited(self, heard: dict[str, list[_Heard]]) -> dict[str, list[_Heard]]:
        """Leave out what an audit doubts. One person under two names would pass for two very like strangers."""
        found = examine(self._model, [file.labelled for files in heard.values() for file in files if file.labelled])
        doubled = {second: f"{second} (as {first})" for first, second in found.same_person}
        misfiled = {file: f"{file} (as {folder})" for file, folder in found.misfiled}
        # A file that is merely unlike its folder stays. It may be a true miss, which the figures must count.
        repeated = {}
        for first, second in found.same_recording:
            if first != second and first not in misfiled:  # the two halves of one file have one name
                repeated[second] = f"{second} (as {first})"
        self._passed_over["Folders that sound like another"] += doubled.values()
        self._passed_over["Files that sound like another folder"] += misfiled.values()
        self._passed_over["Files that repeat another"] += repeated.values()
        if doubled or misfiled or repeated:
            self.notes.append("Some labels seem wrong, and are left out below. bagvox audit lists them all.")
        audited = {}
        for speaker, files in heard.items():
            if speaker not in doubled:
                audited[speaker] = [file for file in files if file.name not in misfiled and file.name not in repeated]
        return audited

    def _hear_speaker(self, speaker: str, recordings: list[Recording]) -> list[_Heard]:
        """Halve the speaker's sessions, or else the files, or else the one file."""
        if len(recordings) == 1:
            return self._hear_halves(
                speaker, self._files(recordings, file_half=0), self._files(recordings, file_half=1)
            )
        sessions = _sessions(recordings)
        if len(sessions) > 1:
            first_sessions = sessions[: len(sessions) // 2]
            first = [recording for recording in recordings if recording.session in first_sessions]
        else:
            first = recordings[: len(recordings) // 2]
        second = [recording for recording in recordings if recording not in first]
        return self._hear_halves(speaker, self._files(first), self._files(second))

    def _hear_halves(self, speaker: str, first: list[_File], second: list[_File]) -> list[_Heard]:
        """Of a file with several talkers, only the speaker's own turns are taken."""
        conversations = list(side_by_side(lambda file: self._model.hear_talkers(*file), first + second))
        talkers = find_person(conversations, None, self._model.likeness)
        usable = list(side_by_side(lambda talker: bool(talker and is_usable(talker)), talkers))
        heard = []
        for place, (conversation, talker) in enumerate(zip(conversations, talkers, strict=True)):
            name = conversation.name
            analysis = self._analyse(name, talker)
            if talker and analysis:
                labelled = LabelledFile(name, speaker, talker.voiceprint, talker.outline) if usable[place] else None
                heard.append(_Heard(name, int(place >= len(first)), analysis, labelled))
        return heard

    def _analyse(self, name: str, talker: Talker | None) -> Analysis | None:
        if not talker:
            reason = "Files with several talkers, of whom none is plainly the speaker"
        else:
            try:
                analysis = self._model.hear(talker.sound, name)
                if analysis.seconds:
                    return analysis
                reason = "Files with no speech"
            except BagvoxError:
                reason = "Files with too little bandwidth for this model"
        self._passed_over[reason].append(name)
        return None

    def _files(self, recordings: list[Recording], file_half: int | None = None) -> list[_File]:
        """Read as much audio as a half may have. With a `file_half` of 0 or 1, only that half of a file is taken."""
        files = []
        seconds_left = float(MAX_SECONDS)
        for recording in spread(recordings, MAX_FILES):
            try:
                audio = take_channels(recording.path)
            except BagvoxError as error:
                self._problems.add(recording.path, None, str(error).removeprefix(f"{recording.path}: "))
                continue
            if file_half is not None:
                audio = audio.between(file_half * audio.seconds / 2, (file_half + 1) * audio.seconds / 2)
            audio = audio.between(0, seconds_left)
            files.append(_File(os.path.relpath(recording.path, self._root), audio))
            seconds_left -= audio.seconds
            if seconds_left < MIN_SPEECH_SECONDS:
                break
        return files


def _halves(files: list[_Heard]) -> Halves:
    """If one half has lost all its files, the other is halved."""
    first = [file.analysis for file in files if file.half == 0]
    second = [file.analysis for file in files if file.half == 1]
    if first and second:
        return first, second
    rest = first or second
    return rest[: len(rest) // 2], rest[len(rest) // 2 :]


def _sessions(recordings: list[Recording]) -> list[str]:
    return sorted({recording.session for recording in recordings})


def _speech_seconds(half: Half) -> float:
    return sum(analysis.seconds for analysis in half)
