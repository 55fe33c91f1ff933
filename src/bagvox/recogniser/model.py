"""An exported model: from audio files to voiceprints, and from voiceprints to decisions.

It opens the model's folder, and leaves the work to `conversation`, `hearing`, `matching`, `deciding` and `answering`.
"""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bagvox.audio.channels import Channels, take_channels
from bagvox.audio.reading import AnyAudio, audio_name
from bagvox.audio.sources import MIX
from bagvox.errors import BagvoxError
from bagvox.extractors.network import NetworkExtractor
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.features.sound import Sound
from bagvox.program import cores
from bagvox.recogniser.answering import compare_conversations
from bagvox.recogniser.conversation import (
    AFTER_LIGHT,
    AFTER_NETWORK,
    ALL,
    Choice,
    Conversation,
    Listener,
    Talker,
    as_one_talker,
    talker_number,
    with_talker,
)
from bagvox.recogniser.deciding import Decision, Judge
from bagvox.recogniser.hearing import Analysis, analyse
from bagvox.recogniser.matching import Matcher
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import NETWORK, has_its_members, has_its_network, stored_scorers
from bagvox.recogniser.ready import READY, describe_ready_model, id_by_file
from bagvox.recogniser.remarks import UNNAMED, Explainer
from bagvox.recogniser.support import require_percent
from bagvox.recogniser.voiceprint import Gallery, Template, Voiceprint
from bagvox.systems import Scorer

type PathLike = str | os.PathLike[str]


class Model:
    """The folder that the recipe leaves as `<exp>/model`, or that `bagvox adapt` makes. By default, the ready one."""

    def __init__(self, directory: PathLike | None = None) -> None:
        self.directory = READY if directory is None else Path(directory)
        if directory is None:
            self._open_ready()
            return
        try:
            self._open_folder()
        except (KeyError, TypeError, ValueError) as error:
            raise BagvoxError(f"{self.directory}: its model.json is damaged ({error!r}); export it again") from None

    def _open_ready(self) -> None:
        network = find_network(CAMPPLUS)
        description = describe_ready_model(network)
        notes = [] if description.space_id == CAMPPLUS else network.rate_notes()
        self._assemble(description, network.path, named_folder=None, network_notes=notes)

    def _open_folder(self) -> None:
        description = ModelDescription.read(self.directory)
        self._assemble(description, self.directory / NETWORK, named_folder=self.directory, network_notes=[])
        if not has_its_network(self.frontends[0], description):
            raise self._not_whole()

    def _assemble(
        self, description: ModelDescription, network_file: Path, named_folder: Path | None, network_notes: list[str]
    ) -> None:
        """Build all that follows from the description. The last two arguments are for the `Explainer`."""
        stored = stored_scorers(self.directory, description, network_file)
        self.description = description
        self.network_file = network_file
        self.id = description.space_id  # models with the same id make the same voiceprints
        self.contents = description.digest  # and those with the same of this make the same templates
        self.synthetic = description.synthetic
        self.false_accept = description.false_accept  # the default risk, in percent
        self.system = stored[0].system
        self.frontends = [scorer.frontend for scorer in stored]
        self._extractor = self.frontends[0] if isinstance(self.frontends[0], NetworkExtractor) else None
        explainer = Explainer(
            description, self.system.traits.sensitivity, self.frontends[0].framing.rate, named_folder, network_notes
        )
        self._matcher = Matcher(stored)
        self._judge = Judge(description, self._matcher, explainer)
        if not has_its_members(self.directory, description):
            raise self._not_whole()

    def _not_whole(self) -> BagvoxError:
        return BagvoxError(
            f"{self.directory}: its member files are missing, damaged or from another model than its model.json; "
            "copy the whole folder again, or export it again"
        )

    @property
    def scorers(self) -> list[Scorer[Any]]:
        """The scorer of each part of the system."""
        return self._matcher.scorers

    def made(self, store_id: str) -> bool:
        """Tell whether a store that knows its model by this id holds this model's voiceprints."""
        if store_id == self.id:
            return True
        # With onnxruntime before 1.29, CAM++ failed its probe, and stores got the id of its file.
        return self.id == CAMPPLUS and store_id == id_by_file(self.network_file, self.frontends[0].framing.window_type)

    def hear(self, sound: Sound, name: object) -> Analysis:
        """Pass audio through the front ends. Speech with too little bandwidth is refused, under this name."""
        return analyse(sound, self.frontends, self.system.traits.sensitivity, name)

    def voiceprint(self, audio: AnyAudio, channel: int = MIX) -> Voiceprint:
        """Make the voiceprint of a whole recording. Its channels are mixed, unless one is chosen, counting from 1."""
        return self.conversation(audio, channel, ALL).whole.voiceprint

    def talkers(self, audio: AnyAudio, count: int | None = None, channel: int = MIX) -> list[Talker]:
        """Say who talks when. Give their `count` if it is known."""
        return self.conversation(audio, channel, count=count).talkers

    def conversation(
        self, audio: AnyAudio, channel: int = MIX, talker: Choice = None, count: int | None = None
    ) -> Conversation:
        """Hear a recording as the people who talk in it, or as just one `talker` of them."""
        return self._conversation(audio_name(audio), take_channels(audio, channel), talker, count)

    def conversations(self, recordings: Sequence[AnyAudio], channel: int, talker: Choice) -> list[Conversation]:
        """Hear several recordings side by side. A talker's number is for those that have more than one."""
        # They are read in turn, since one open file may be given twice.
        read = [(audio_name(audio), take_channels(audio, channel)) for audio in recordings]
        conversations = _side_by_side(lambda named: self._conversation(*named, ALL if talker == ALL else None), read)
        return conversations if talker in (None, ALL) else with_talker(conversations, talker_number(talker))

    def hear_talkers(self, name: str, audio: Channels, count: int | None = None) -> Conversation:
        """Find the talkers in audio that has been read. Messages call it by this name."""
        if count is not None and count < 1:
            raise BagvoxError("the number of talkers must be at least 1")
        listener = Listener(name, audio, partial(self._voiceprint, name))
        conversation = listener.hear(self._extractor, count)
        if count or not conversation.has_several:
            return conversation
        look = AFTER_NETWORK if self._extractor else AFTER_LIGHT
        look = replace(look, one_voice=min(look.one_voice, self._judge.highest_ratio))
        return listener.checked(conversation, self.likeness, look)

    @property
    def has_network(self) -> bool:
        """Whether it can decide on each of several talkers."""
        return self._extractor is not None

    def condensed(self, voiceprint: Voiceprint) -> Voiceprint:
        """Return the same voiceprint, as small as the system can make it."""
        return self._matcher.condensed(voiceprint)

    def templates(self, enrolled: Mapping[str, Voiceprint]) -> dict[str, Template]:
        """Make voiceprints ready for many tests. The templates hold for all models with the same `contents`."""
        return self._matcher.templates(enrolled)

    def compare(
        self,
        first: AnyAudio,
        second: AnyAudio,
        false_accept: float | None = None,
        channel: int = MIX,
        talker: Choice | tuple[Choice, Choice] = None,
    ) -> Decision:
        """Decide whether two recordings are of one speaker. `false_accept` is in percent, by default the model's.

        A recording with several talkers is never accepted, unless `talker` chooses one. A pair chooses for each.
        """
        if isinstance(talker, tuple):
            heard = [self.conversation(first, channel, talker[0]), self.conversation(second, channel, talker[1])]
        else:
            heard = self.conversations([first, second], channel, talker)
        alone = [conversation.whole for conversation in heard if not conversation.has_several]
        _side_by_side(lambda talker: talker.voiceprint, alone)

        def decide(enrolled: Voiceprint, test: Voiceprint) -> Decision:
            return self.decide({UNNAMED: enrolled}, test, false_accept)[UNNAMED]

        return compare_conversations(heard[0], heard[1], decide, self.has_network)

    def decide(
        self, enrolled: Gallery, test: Voiceprint, false_accept: float | None = None, talkers: int = 1
    ) -> dict[str, Decision]:
        """Try a test against everyone enrolled, the best match first.

        The risk is that of falsely accepting any of them, for any of the `talkers` of the test's recording.
        """
        if false_accept is not None:
            require_percent(false_accept)
        return self._judge.decide(self._matcher.match(enrolled, test), false_accept, talkers)

    def likeness(self, first: Voiceprint, second: Voiceprint) -> float | None:
        """Return the plain log-likelihood ratio that two voiceprints are of one person, if there is a calibration."""
        ratios = self._judge.plain_ratios(self._matcher.match({UNNAMED: first}, second))
        return None if ratios is None else float(ratios[0])

    def rank(self, enrolled: Gallery, test: Voiceprint) -> dict[str, Decision]:
        """Give the scores alone, in the order of `decide`; but a system that votes puts its members' choice first."""
        return self._judge.rank(self._matcher.match(enrolled, test))

    def limits(self, name: str, voiceprint: Voiceprint, enrolled: int) -> list[str]:
        """Say in sentences what this model cannot do for one speaker of a store in which so many are enrolled."""
        return self._judge.limits(name, voiceprint, enrolled)

    def _conversation(self, name: str, audio: Channels, talker: Choice, count: int | None = None) -> Conversation:
        if talker == ALL and audio.mix.tracks > 1:  # the mix is of the first alone
            return self.hear_talkers(name, audio, count=1)
        if talker == ALL:
            return as_one_talker(name, audio, partial(self._voiceprint, name))
        conversation = self.hear_talkers(name, audio, count)
        return conversation if talker is None else conversation.only(talker_number(talker))

    def _voiceprint(self, name: str, sound: Sound) -> Voiceprint:
        analysis = self.hear(sound, name)
        parts = zip(self.frontends, analysis.frames, strict=True)
        voiceprint = Voiceprint(
            speech=[[frontend.piece(frames)] for frontend, frames in parts],
            seconds=analysis.seconds,
            recordings=frozenset([hashlib.sha256(sound.at(sound.rate).data).hexdigest()]),
            profile=analysis.spectrogram.profile(),
            bandwidth=analysis.bandwidth,
        )
        return self.condensed(voiceprint)


def _side_by_side[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map in threads. A network leaves Python free while it runs."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))
