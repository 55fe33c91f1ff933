"""The audio of one utterance, as front ends take it."""

from bagvox.arrays import Bools, Floats
from bagvox.audio.resample import resample
from bagvox.features import speech


class Sound:
    """Samples on the 16-bit scale, and what several front ends need of them, each worked out once."""

    def __init__(self, samples: Floats, rate: int) -> None:
        self.rate = rate
        self._by_rate = {rate: samples}
        self._speech_by_version: dict[int, Bools] = {}

    def at(self, rate: int) -> Floats:
        """The samples at this rate."""
        if rate not in self._by_rate:
            self._by_rate[rate] = resample(self._by_rate[self.rate], self.rate, rate)
        return self._by_rate[rate]

    def speech(self, version: int) -> Bools:
        """Whether this version of the detector hears speech, every `speech.STEP` seconds."""
        if version not in self._speech_by_version:
            self._speech_by_version[version] = speech.find_speech(self.at(speech.RATE), version)
        return self._speech_by_version[version]
