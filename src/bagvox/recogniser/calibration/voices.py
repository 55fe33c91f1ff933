"""Reading a user's folders of speakers for `bagvox adapt`. Each speaker's audio is split into two halves."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bagvox.audio.folders import Recording, folder_recordings
from bagvox.audio.reading import read_audio
from bagvox.audio.sources import Source
from bagvox.errors import BagvoxError, Problems, counted
from bagvox.features.sound import Sound
from bagvox.recogniser.hearing import Analysis
from bagvox.recogniser.model import Model
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS
from bagvox.seeds import spread

MAX_PEOPLE = 200
MAX_FILES = 12  # in each half of a person's speech
MAX_SECONDS = 60  # of audio, in each half

type Half = list[Analysis]  # one for each file
type Halves = tuple[Half, Half]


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
        people = []
        with_one_session = 0
        for speaker in spread(list(speakers), MAX_PEOPLE):
            recordings = speakers[speaker]
            halves = self._hear_speaker(recordings)
            if min(map(_speech_seconds, halves)) < MIN_SPEECH_SECONDS:
                self._passed_over["Speakers with too little speech"].append(speaker)
                continue
            people.append(halves)
            if len(_sessions(recordings)) < 2:
                with_one_session += 1
        self._problems.raise_if_any("Repair these files, or take them out.")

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

    def _hear_speaker(self, recordings: list[Recording]) -> Halves:
        """Halve the speaker's sessions, or else the files, or else the one file."""
        if len(recordings) == 1:
            return self._hear_half(recordings, file_half=0), self._hear_half(recordings, file_half=1)
        sessions = _sessions(recordings)
        if len(sessions) > 1:
            first_sessions = sessions[: len(sessions) // 2]
            first = [recording for recording in recordings if recording.session in first_sessions]
        else:
            first = recordings[: len(recordings) // 2]
        second = [recording for recording in recordings if recording not in first]
        return self._hear_half(first), self._hear_half(second)

    def _hear_half(self, recordings: list[Recording], file_half: int | None = None) -> Half:
        half = []
        for path, sound in self._sounds(recordings, file_half):
            name = os.path.relpath(path, self._root)
            try:
                analysis = self._model.hear(sound, path)
            except BagvoxError:
                self._passed_over["Files with too little bandwidth for this model"].append(name)
                continue
            if analysis.seconds:
                half.append(analysis)
            else:
                self._passed_over["Files with no speech"].append(name)
        return half

    def _sounds(self, recordings: list[Recording], file_half: int | None) -> Iterator[tuple[Path, Sound]]:
        """Read as much audio as a half may have. With a `file_half` of 0 or 1, only that half of a file is taken."""
        seconds_left = float(MAX_SECONDS)
        for recording in spread(recordings, MAX_FILES):
            try:
                audio = read_audio(Source(str(recording.path), recording.channel))
            except BagvoxError as error:
                self._problems.add(recording.path, None, str(error).removeprefix(f"{recording.path}: "))
                continue
            samples = audio.samples
            if file_half is not None:
                samples = np.array_split(samples, 2)[file_half]
            samples = samples[: int(seconds_left * audio.rate)]
            yield recording.path, Sound(samples, audio.rate)
            seconds_left -= len(samples) / audio.rate
            if seconds_left < MIN_SPEECH_SECONDS:
                break


def _sessions(recordings: list[Recording]) -> list[str]:
    return sorted({recording.session for recording in recordings})


def _speech_seconds(half: Half) -> float:
    return sum(analysis.seconds for analysis in half)
