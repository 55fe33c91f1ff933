"""Enrolling, verifying and identifying named speakers."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bagvox.audio.sources import MIX
from bagvox.errors import BagvoxError, BagvoxWarning, suggestion
from bagvox.files import readable
from bagvox.program import shown
from bagvox.recogniser import remarks
from bagvox.recogniser.answering import Identification, Ranking, identify_talkers
from bagvox.recogniser.conversation import ALL, Choice, Conversation
from bagvox.recogniser.deciding import Decision
from bagvox.recogniser.enrolment import Enrolment
from bagvox.recogniser.held_gallery import HeldGallery
from bagvox.recogniser.model import Input, Model, PathLike
from bagvox.recogniser.store import EnrolledRecording, EnrolledSpeech, SpeakerGoneError, Store, open_store
from bagvox.recogniser.support import require_one_rule
from bagvox.recogniser.voiceprint import MIN_SPEECH_SECONDS, Gallery, Template, TooLittleSpeechError, Voiceprint

UNKNOWN = "unknown"
USABLE_NAME = f"a name of printable text other than '{UNKNOWN}'"
CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")  # Unicode's controls, surrogates, and line and paragraph separators
INVISIBLE_CATEGORY = "Cf"  # joiners, and other marks that only affect formatting
DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Speakers:
    """A speaker store, and the model that it belongs to.

    `channel` counts from 1; by default, channels that differ are heard apart. `talker` chooses one of several by their
    number, and "all" takes a whole recording for one person.
    """

    def __init__(self, directory: PathLike, model: Model | None = None) -> None:
        """Without a model, the ready one is used. Listing, renaming and removing need none."""
        self.directory = Path(directory).absolute()
        self._given_model = model
        self._held = HeldGallery()

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as the places of its store and its model."""
        return Speakers, (self.directory, self._model_at_hand)

    def enroll(self, name: str, *audio: Input, channel: int = MIX, talker: Choice = None, force: bool = False) -> float:
        """Add a speaker, or more speech to one, and return their seconds of speech. A recording counts once.

        A plainly different voice is refused, unless `force` is given. Lesser doubts come as `BagvoxWarning`s, and so do
        the names of recordings that are passed over, and of others who are enrolled with the same voice.
        """
        name = _normalised(name)
        if not _is_usable_name(name) or not audio:
            raise BagvoxError(f"enrolling needs audio, and {USABLE_NAME}")
        enrolment = Enrolment(self._model, name, self._model.kept_conversations(audio, channel, talker), force)
        with open_store(self.directory, self._model, write=True, create=True) as store:
            added = enrolment.additions(store.read(name) if name in store.names() else None)
            store.add(name, added)
            store.add_templates()
            seconds = store.listing()[name].seconds
        for note in [*enrolment.notes, *self._doubles(name, added)]:
            warnings.warn(note, BagvoxWarning, stacklevel=2)
        return seconds

    def limits(self, name: str) -> list[str]:
        """Say what the model cannot do for this speaker or this store, in sentences. There are none if all is well."""
        with open_store(self.directory, self._model) as store:
            names = store.names()
            voiceprint = store.read(self._enrolled_name(name, names))
        return self._model.limits(name, voiceprint, len(names))

    def verify(
        self,
        name: str,
        audio: Input,
        false_accept: float | None = None,
        channel: int = MIX,
        talker: Choice = None,
        threshold: float | None = None,
    ) -> Decision:
        """Decide whether the named speaker talks here. `false_accept` is in percent, and by default the model's own.

        A `threshold` on the score takes the place of the model's rule, and no risk is stated.
        """
        with open_store(self.directory, self._model) as store:
            name = self._enrolled_name(name, store.names())
            enrolled = dict(store.gallery([name]))
            store.release()
            store.renew_templates([name])

        def decide(test: Voiceprint, talkers: int) -> Ranking:
            return self._model.decide(enrolled, test, false_accept, talkers, threshold)

        conversation = self._model.conversation(audio, channel, talker)
        return identify_talkers(conversation, decide, self._model.has_network).best

    def identify(
        self,
        audio: Input,
        false_accept: float | None = None,
        channel: int = MIX,
        closed_set: bool = False,
        talker: Choice = None,
        threshold: float | None = None,
    ) -> Identification:
        """Decide which enrolled speakers talk here, if any. The risk is that of naming anyone for any stranger.

        With `closed_set`, all who talk are known to be enrolled: the best matches are named, and no risk is stated.
        Nor is one with a `threshold` on the score, which takes the place of the model's rule.
        """
        require_one_rule(false_accept, threshold)
        if closed_set and (false_accept, threshold) != (None, None):
            raise BagvoxError("a closed set has no strangers, so it takes no false-accept rate and no threshold")
        if closed_set and talker is None and not self._model.has_network:
            talker = ALL  # it could not name several, and a mere suspicion of a second must not cost the answer

        @cache
        def conversation() -> Conversation:
            """The audio is analysed once, and only when the store has proved to be usable."""
            return self._model.conversation(audio, channel, talker)

        if closed_set:
            return self._judge_everyone(lambda enrolled: self._best_matches(enrolled, conversation()))
        return self._judge_everyone(lambda enrolled: self._identify(enrolled, conversation(), false_accept, threshold))

    def name_talkers(self, conversation: Conversation, false_accept: float | None) -> tuple[dict[int, str], list[str]]:
        """Return the names that can be given to the talkers, by their numbers, and notes on why others cannot."""
        try:
            answer = self._judge_everyone(lambda enrolled: self._identify(enrolled, conversation, false_accept))
        except TooLittleSpeechError as error:
            return {}, [f"No names: {error}."]
        answers = answer.talkers or {1: answer}
        notes = [note for talker in (answer, *answers.values()) for note in talker.best.notes]
        return {number: talker.name for number, talker in answers.items() if talker.name}, list(dict.fromkeys(notes))

    def listing(self, name: str | None = None) -> dict[str, EnrolledSpeech]:
        """Return the seconds of speech and the number of recordings of each speaker, or of just this one."""
        with open_store(self.directory, None) as store:
            listing = store.listing()
        if name is None:
            return listing
        name = self._enrolled_name(name, listing)
        return {name: listing[name]}

    def recordings(self, name: str) -> list[EnrolledRecording]:
        """Return the id, the file and the seconds of speech of each of a speaker's recordings, the oldest first."""
        with open_store(self.directory, None) as store:
            return store.recordings(self._enrolled_name(name, store.names()))

    def rename(self, old: str, new: str) -> None:
        """Give a speaker another name, which nobody else in the store may have."""
        new = _normalised(new)
        if not _is_usable_name(new):
            raise BagvoxError(f"renaming needs {USABLE_NAME}")
        with self._changing() as store:
            names = store.names()
            old = self._enrolled_name(old, names)
            if new in names:
                raise BagvoxError(f"{new!r} is already enrolled in {shown(self.directory)}, so nothing is renamed")
            store.rename(old, new)

    def remove(self, name: str, recording: PathLike | None = None) -> float:
        """Remove a speaker, or just one `recording`, by its id or its file. Return the seconds of speech that are left.

        What is removed is overwritten. With their last recording, the speaker goes too.
        """
        with self._changing() as store:
            name = self._enrolled_name(name, store.names())
            recordings = store.recordings(name)
            removed = None if recording is None else _find_recording(name, os.fspath(recording), recordings)
            if not removed or len(recordings) == 1:
                store.remove(name)
                return 0
            seconds = sum(kept.seconds for kept in recordings if kept != removed)
            if seconds < MIN_SPEECH_SECONDS:
                raise BagvoxError(
                    f"that would leave {name} {seconds:.2f} s of speech, and at least {MIN_SPEECH_SECONDS:g} s is "
                    f"needed; first enrol more, or remove {name} altogether"
                )
            store.remove_recording(name, removed.id)
            return seconds

    @contextmanager
    def _changing(self) -> Iterator[Store]:
        """Open the store for upkeep. Templates that this drops are made again now if the model is at hand."""
        with open_store(self.directory, None, write=True) as store:
            yield store
        if self._model_at_hand:
            # The change stands whatever happens here, as with a model that is not the store's.
            with suppress(BagvoxError), open_store(self.directory, self._model_at_hand, write=True) as store:
                store.add_templates()

    @property
    def _model_at_hand(self) -> Model | None:
        """The model, unless that is the ready one and has not been needed yet."""
        return self._given_model or vars(self).get("_model")

    @cached_property
    def _model(self) -> Model:
        return self._given_model or Model()

    def _doubles(self, name: str, added: Sequence[Voiceprint]) -> list[str]:
        """Say whether recordings that have just been enrolled, or their voice, are there under another name."""
        notes = []
        with suppress(SpeakerGoneError), open_store(self.directory, self._model) as store:
            others = store.digests()
            others.pop(name, None)
            if not added or not others:
                return []
            for voiceprint in added:
                holders = [other for other, digests in others.items() if voiceprint.recordings_text in digests]
                notes += remarks.on_known_recording(voiceprint.origin.title if voiceprint.origin else name, holders)
            store.release()
            gallery = self._gallery(store, others)
            # Where templates are too large to keep, every speaker would have to be trained again.
            if isinstance(gallery[next(iter(others))], Template):
                ranking = self._model.decide(gallery, store.read(name), self._model.false_accept)
                notes += remarks.on_known_voice(name, [other for other, match in ranking.items() if match.passes])
        return notes

    def _identify(
        self, enrolled: Gallery, conversation: Conversation, false_accept: float | None, threshold: float | None = None
    ) -> Identification:
        if false_accept is None and threshold is None:
            # Naming the rate rules out the larger risk that a model from few people would otherwise state.
            false_accept = self._model.false_accept

        def decide(test: Voiceprint, talkers: int) -> Ranking:
            return self._model.decide(enrolled, test, false_accept, talkers, threshold)

        return identify_talkers(conversation, decide, self._model.has_network)

    def _best_matches(self, enrolled: Gallery, conversation: Conversation) -> Identification:
        def rank(test: Voiceprint, talkers: int) -> Ranking:
            return self._model.rank(enrolled, test)

        return identify_talkers(conversation, rank, self._model.has_network, closed_set=True)

    def _judge_everyone(self, judge: Callable[[Gallery], Identification]) -> Identification:
        """Call `judge` with all who are enrolled.

        Others may change the store meanwhile. If they remove a speaker who is still to be read, it starts again.
        """
        while True:
            with suppress(SpeakerGoneError), open_store(self.directory, self._model) as store:
                names = store.digests()
                if not names:
                    raise BagvoxError(f"{shown(self.directory)} has no speakers; add one with bagvox enroll")
                store.release()
                store.renew_templates(names)
                return judge(self._gallery(store, names))

    def _gallery(self, store: Store, digests: Mapping[str, str]) -> Gallery:
        """A network's templates are small, and are held in memory. Others are read a few at a time."""
        return self._held.read(store, digests, self._model) if self._model.has_network else store.gallery(digests)

    def _enrolled_name(self, name: str, names: Collection[str]) -> str:
        """Return a name as the store spells it, or refuse one that is not among its names."""
        if _normalised(name) in names:
            return _normalised(name)
        message = f"{name!r} is not enrolled in {shown(self.directory)}"
        if names:
            message += f"; {suggestion(name, names)}"
        raise BagvoxError(message)


def _find_recording(name: str, wanted: str, recordings: Sequence[EnrolledRecording]) -> EnrolledRecording:
    """Return the one of a speaker's recordings that has this id, or else this file."""
    file = Path(readable(wanted))
    found = [recording for recording in recordings if recording.id == wanted]
    found = found or [recording for recording in recordings if recording.file and Path(recording.file) == file]
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(recording.id for recording in found)
        raise BagvoxError(f"{name} has {len(found)} recordings from {file}; choose one by its id: {ids}")
    known = [recording.file or recording.id for recording in recordings]
    raise BagvoxError(f"{name} has no recording {wanted!r}; {suggestion(wanted, known)}")


def _is_usable_name(name: str) -> bool:
    """A name may hold any script's spaces and joiners, but nothing that moves or reorders the text around it."""
    if DIRECTION_CONTROLS.search(name):
        return False
    if any(unicodedata.category(character) in CONTROL_CATEGORIES for character in name):
        return False
    visible = "".join(character for character in name if unicodedata.category(character) != INVISIBLE_CATEGORY)
    return visible.strip().lower() not in ("", UNKNOWN)


def _normalised(name: str) -> str:
    """Give one spelling to names that look the same."""
    return unicodedata.normalize("NFC", name.strip())
