"""An exported model: from audio files to voiceprints, and from voiceprints to decisions.

It opens the model's folder, and leaves the work to `conversation`, `hearing`, `matching`, `deciding` and `answering`.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from bagvox.arrays import Floats
from bagvox.audio.channels import Channels, take_channels
from bagvox.audio.reading import AnyAudio, audio_name
from bagvox.audio.sources import MIX
from bagvox.errors import AudioError, BagvoxError
from bagvox.extractors.makers import NetworkFile
from bagvox.extractors.network import NetworkExtractor
from bagvox.extractors.pretrained import CAMPPLUS, find_network
from bagvox.features.frames import MIN_SPEECH_FRAMES
from bagvox.features.sound import Sound
from bagvox.program import shown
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
    with_talker,
)
from bagvox.recogniser.deciding import Decision, Judge
from bagvox.recogniser.hearing import Analysis, analyse
from bagvox.recogniser.keeping import keep_talkers, kept_conversation
from bagvox.recogniser.matching import Matcher
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import NETWORK, has_its_members, has_its_network, stored_scorers
from bagvox.recogniser.ready import READY, describe_ready_model, id_by_file
from bagvox.recogniser.remarks import UNNAMED, Explainer
from bagvox.recogniser.support import require_one_rule
from bagvox.recogniser.vectors import embed_sound, has_speech, require_vectors, scaled, unscaled_pieces, vector_of
from bagvox.recogniser.voiceprint import Gallery, Template, TooLittleSpeechError, Voiceprint, restore_voiceprint
from bagvox.recogniser.voiceprint_files import File, read_voiceprint_file
from bagvox.systems import Scorer
from bagvox.threads import side_by_side

type PathLike = str | os.PathLike[str]
type Input = AnyAudio | Voiceprint  # audio, or the voiceprint that stands in for it


class _Read(NamedTuple):
    """Audio that has been read, and not yet heard."""

    name: str
    audio: Channels


class _Place(NamedTuple):
    """All that is needed to open a model again, from any working directory."""

    directory: Path  # absolute
    named_folder: Path | None  # as the user gave it, or None for the ready model
    ready_network: NetworkFile | None


class Model:
    """The folder that the recipe leaves as `<exp>/model`, or that `bagvox adapt` makes. By default, the ready one.

    Threads may share it. It is pickled as its place, so a worker process opens the same folder.
    """

    def __init__(self, directory: PathLike | None = None) -> None:
        if directory is None:
            network = find_network(CAMPPLUS)
            self._open(_Place(READY, None, replace(network, path=network.path.absolute())))
        else:
            self._open(_Place(Path(directory).absolute(), Path(directory), None))

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened_again, (self._place, self._edition)

    def _open(self, place: _Place) -> None:
        self._place = place
        self.directory = place.directory
        if place.ready_network:
            self._open_ready(place.ready_network)
            return
        try:
            self._open_folder()
        except (KeyError, TypeError, ValueError) as error:
            folder = shown(self.directory)
            raise BagvoxError(f"{folder}: its model.json is damaged ({error!r}); export it again") from None

    def _open_ready(self, network: NetworkFile) -> None:
        description = describe_ready_model(network)
        notes = [] if description.space_id == CAMPPLUS else network.rate_notes()
        self._assemble(description, network.path, named_folder=None, network_notes=notes)

    def _open_folder(self) -> None:
        description = ModelDescription.read(Path(shown(self.directory)))
        self._assemble(description, self.directory / NETWORK, self._place.named_folder, network_notes=[])
        if not has_its_network(self.frontends[0], description):
            raise self._not_whole()

    @cached_property
    def _edition(self) -> str:
        """A digest that differs between models, and between calibrations of one."""
        return hashlib.sha256(repr((self.id, self.contents, self.description.table)).encode()).hexdigest()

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
            f"{shown(self.directory)}: its member files are missing, damaged or from another model than its "
            "model.json; copy the whole folder again, or export it again"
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

    def voiceprint(self, audio: Input, channel: int = MIX, talker: Choice = None) -> Voiceprint:
        """Hear a recording once. Every call takes the result in place of the audio, and gives the same answer.

        It holds all the talkers, unless `talker` chooses one, or takes "all" of the recording for one person.
        """
        read = self._read(audio, channel)
        voiceprint = self._keep(read, channel, talker)
        assert voiceprint.origin
        if isinstance(read, Voiceprint):
            return voiceprint
        return replace(voiceprint, origin=replace(voiceprint.origin, channel=channel))

    def load_voiceprint(self, file: File | bytes) -> Voiceprint:
        """Read what `Voiceprint.save` wrote: from a path, a binary file or bytes. Another model's is refused."""
        description, arrays = read_voiceprint_file(file)
        self._require_made(description["model"], description["origin"]["file"])
        return restore_voiceprint(description, arrays, self.frontends)

    def embed(self, audio: Input, channel: int = MIX) -> Floats:
        """Return the vector that `bagvox embed` writes. It takes the whole recording for one person."""
        require_vectors(self.scorers)
        read = self._read(audio, channel)
        if isinstance(read, Voiceprint):
            name = kept_conversation(read, channel, ALL, None).name
            vector = self._kept_vector(read)
        else:
            name = read.name
            vector = self._embed_mix(read.audio)
        if vector is None:
            raise TooLittleSpeechError(f"{name} has no speech")
        return vector

    def talkers(self, audio: Input, count: int | None = None, channel: int = MIX) -> list[Talker]:
        """Say who talks when. Give their `count` if it is known."""
        return self.conversation(audio, channel, count=count).talkers

    def conversation(
        self, audio: Input, channel: int = MIX, talker: Choice = None, count: int | None = None
    ) -> Conversation:
        """Hear a recording as the people who talk in it, or as just one `talker` of them."""
        return self._conversation(self._read(audio, channel), channel, talker, count)

    def conversations(self, recordings: Sequence[Input], channel: int, talker: Choice) -> list[Conversation]:
        """Hear several recordings side by side. A talker's number is for those that have more than one."""
        hear = partial(self._conversation, channel=channel, talker=ALL if talker == ALL else None)
        return with_talker(list(side_by_side(hear, self._read_in_turn(recordings, channel))), talker)

    def kept_conversations(
        self, recordings: Sequence[Input], channel: int, talker: Choice
    ) -> list[Conversation | AudioError]:
        """Do as `conversations`, but keep no samples. For a recording that is read but refused, give the reason."""
        whole_or_none: Choice = ALL if talker == ALL else None

        def hear(read: _Read | Voiceprint) -> Conversation | AudioError:
            try:
                return kept_conversation(self._keep(read, channel, whole_or_none), MIX, None, None)
            except AudioError as error:
                return AudioError(str(error))  # the error itself holds the samples, in its traceback

        heard = list(side_by_side(hear, self._read_in_turn(recordings, channel)))
        chosen = iter(with_talker([found for found in heard if isinstance(found, Conversation)], talker))
        return [next(chosen) if isinstance(found, Conversation) else found for found in heard]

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
        first: Input,
        second: Input,
        false_accept: float | None = None,
        channel: int = MIX,
        talker: Choice | tuple[Choice, Choice] = None,
        threshold: float | None = None,
    ) -> Decision:
        """Decide whether two recordings are of one speaker. `false_accept` is in percent, by default the model's.

        A recording with several talkers is never accepted, unless `talker` chooses one. A pair chooses for each.
        A `threshold` on the score takes the place of the model's rule, and no risk is stated.
        """
        if isinstance(talker, tuple):
            heard = [self.conversation(first, channel, talker[0]), self.conversation(second, channel, talker[1])]
        else:
            heard = self.conversations([first, second], channel, talker)
        alone = [conversation.whole for conversation in heard if not conversation.has_several]
        list(side_by_side(lambda talker: talker.voiceprint, alone))

        def decide(enrolled: Voiceprint, test: Voiceprint) -> Decision:
            return self.decide({UNNAMED: enrolled}, test, false_accept, threshold=threshold)[UNNAMED]

        return compare_conversations(heard[0], heard[1], decide, self.has_network)

    def decide(
        self,
        enrolled: Gallery,
        test: Voiceprint,
        false_accept: float | None = None,
        talkers: int = 1,
        threshold: float | None = None,
    ) -> dict[str, Decision]:
        """Try a test against everyone enrolled, the best match first.

        The risk is that of falsely accepting any of them, for any of the `talkers` of the test's recording.
        """
        require_one_rule(false_accept, threshold)
        matches = self._matcher.match(enrolled, test)
        if threshold is not None:
            return self._judge.decide_by(matches, threshold)
        return self._judge.decide(matches, false_accept, talkers)

    def likeness(self, first: Voiceprint, second: Voiceprint) -> float | None:
        """Return the plain log-likelihood ratio that two voiceprints are of one person, if there is a calibration."""
        ratios = self._judge.plain_ratios(self._matcher.match({UNNAMED: first}, second))
        return None if ratios is None else float(ratios[0])

    def scores_among(self, voiceprints: Sequence[Voiceprint]) -> Floats:
        """Return the score of every pair: [voiceprints, voiceprints]."""
        return self._matcher.scores_among(voiceprints)

    def rank(self, enrolled: Gallery, test: Voiceprint) -> dict[str, Decision]:
        """Give the scores alone, in the order of `decide`; but a system that votes puts its members' choice first."""
        return self._judge.rank(self._matcher.match(enrolled, test))

    def limits(self, name: str, voiceprint: Voiceprint, enrolled: int) -> list[str]:
        """Say in sentences what this model cannot do for one speaker of a store in which so many are enrolled."""
        return self._judge.limits(name, voiceprint, enrolled)

    def _read(self, audio: Input, channel: int) -> _Read | Voiceprint:
        if not isinstance(audio, Voiceprint):
            return _Read(audio_name(audio), take_channels(audio, channel))
        if audio.origin:
            self._require_made(audio.model_id, audio.origin.title)
        return audio

    def _read_in_turn(self, recordings: Sequence[Input], channel: int) -> Iterator[_Read | Voiceprint]:
        """Threads must not do the reading, since one open file may be given twice."""
        return (self._read(audio, channel) for audio in recordings)

    def _require_made(self, model_id: str, name: str) -> None:
        if not self.made(model_id):
            raise BagvoxError(
                f"the voiceprint of {name} was made with another model ({model_id}, not {self.id}); "
                "use that model, or make the voiceprint again from its audio"
            )

    def _conversation(
        self, read: _Read | Voiceprint, channel: int, talker: Choice, count: int | None = None
    ) -> Conversation:
        if isinstance(read, Voiceprint):
            conversation = kept_conversation(read, channel, talker, count)
        elif talker != ALL:
            conversation = self.hear_talkers(read.name, read.audio, count)
        elif read.audio.mix.tracks > 1:  # the mix is of the first alone
            conversation = self.hear_talkers(read.name, read.audio, count=1)
        else:
            conversation = as_one_talker(read.name, read.audio, partial(self._voiceprint, read.name))
        return with_talker([conversation], talker)[0]

    def _keep(self, read: _Read | Voiceprint, channel: int, talker: Choice) -> Voiceprint:
        """Make the voiceprint that stands in for a recording."""
        conversation = self._conversation(read, channel, talker)
        if isinstance(read, Voiceprint):
            return read if talker is None else conversation.whole.voiceprint
        if talker not in (None, ALL):
            return conversation.whole.voiceprint

        mix = read.audio.mix
        everything = conversation.whole if talker == ALL else self._conversation(read, channel, ALL).whole
        if conversation.whole.sound.at(mix.rate) is mix.samples:  # then it need not be heard twice
            voiceprint = replace(conversation.whole.voiceprint, origin=everything.origin)
        else:
            voiceprint = everything.voiceprint
        if mix.tracks > 1:
            voiceprint = replace(voiceprint, vector=self._embed_mix(read.audio))
        return voiceprint if talker == ALL else replace(voiceprint, found=keep_talkers(conversation))

    def _kept_vector(self, voiceprint: Voiceprint) -> Floats | None:
        if voiceprint.vector is not None:
            return voiceprint.vector.copy()
        if self.has_network or voiceprint.seconds < MIN_SPEECH_FRAMES * self.frontends[0].frame_seconds:
            return None
        return vector_of(self.scorers, [piece for (piece,) in voiceprint.speech])

    def _embed_mix(self, audio: Channels) -> Floats | None:
        return embed_sound(self.scorers, Sound(audio.mix.samples, audio.mix.rate))

    def _voiceprint(self, name: str, sound: Sound) -> Voiceprint:
        analysis = self.hear(sound, name)
        pieces = unscaled_pieces(self.scorers, analysis.frames)
        vector = None  # a supervector is slow to make, and follows from the speech
        if analysis.is_revised:
            vector = embed_sound(self.scorers, sound)
        elif self.has_network and has_speech(analysis.frames):
            vector = vector_of(self.scorers, pieces)
        voiceprint = Voiceprint(
            speech=[[scaled(piece)] for piece in pieces],
            seconds=analysis.seconds,
            recordings=frozenset([hashlib.sha256(sound.at(sound.rate).data).hexdigest()]),
            profile=analysis.spectrogram.profile(),
            bandwidth=analysis.bandwidth,
            model_id=self.id,
            vector=vector,
        )
        return self.condensed(voiceprint)


@lru_cache(4)
def _opened_again(place: _Place, edition: str) -> Model:
    """Unpickle a model. A pool sends it with every task, and a worker opens it once."""
    model = Model.__new__(Model)
    model._open(place)
    if model._edition != edition:
        raise BagvoxError(f"{place.directory} has changed since this model was opened; open it again")
    return model
