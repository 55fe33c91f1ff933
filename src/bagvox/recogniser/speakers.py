"""Enrolling, verifying and identifying named speakers."""

import re
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from bagvox.audio.reading import AnyAudio, audio_name
from bagvox.audio.sources import MIX
from bagvox.errors import BagvoxError, suggestion
from bagvox.recogniser.deciding import Decision
from bagvox.recogniser.model import Model, PathLike
from bagvox.recogniser.store import EnrolledSpeech, SpeakerGoneError, open_store
from bagvox.recogniser.voiceprint import Gallery, Voiceprint, enough

UNKNOWN = "unknown"
CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")  # Unicode's controls, surrogates, and line and paragraph separators
INVISIBLE_CATEGORY = "Cf"  # joiners, and other marks that only affect formatting
DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Identification:
    """The answer to the question of which enrolled speaker a recording is of."""

    name: str | None  # None for "unknown", and where there is no decision
    accept: bool | None  # None where there is no decision
    ranking: dict[str, Decision]  # every enrolled speaker, the best match first

    def __bool__(self) -> bool:
        """An identification is true only if somebody is named."""
        return self.name is not None

    @property
    def best_match(self) -> str:
        """The likeliest of those enrolled. It is unconfirmed, unless it is also the `name`."""
        return next(iter(self.ranking))


class Speakers:
    """A speaker store, and the model that it belongs to. `channel` counts from 1; by default channels are mixed."""

    def __init__(self, directory: PathLike, model: Model | None = None) -> None:
        """Without a model, the ready one is used. Listing and removing need none."""
        self.directory = Path(directory)
        self._given_model = model

    def enroll(self, name: str, *audio: AnyAudio, channel: int = MIX) -> float:
        """Add a speaker, or more speech to one, and return their seconds of speech. A recording counts once."""
        name = _normalised(name)
        if not _is_usable_name(name) or not audio:
            raise BagvoxError(f"enrolling needs audio, and a name of printable text other than '{UNKNOWN}'")
        voiceprints = [self._model.voiceprint(recording, channel) for recording in audio]
        for recording, voiceprint in zip(audio, voiceprints, strict=True):
            if not voiceprint.seconds:
                raise BagvoxError(f"{audio_name(recording)} holds no speech; leave it out")
        with open_store(self.directory, self._model, write=True, create=True) as store:
            total = store.read(name) if name in store.names() else voiceprints[0]
            for voiceprint in voiceprints:
                if not voiceprint.recordings <= total.recordings:
                    total = total + voiceprint
            total = enough(total, f"the enrolment of {name}")
            store.write(name, self._model.condensed(total))
            store.add_templates()
        return total.seconds

    def limits(self, name: str) -> list[str]:
        """Say what the model cannot do for this speaker or this store, in sentences. There are none if all is well."""
        with open_store(self.directory, self._model) as store:
            names = store.names()
            voiceprint = store.read(self._enrolled_name(name, names))
        return self._model.limits(name, voiceprint, len(names))

    def verify(self, name: str, audio: AnyAudio, false_accept: float | None = None, channel: int = MIX) -> Decision:
        """Decide whether this is the named speaker. `false_accept` is in percent, and by default the model's own."""
        with open_store(self.directory, self._model) as store:
            name = self._enrolled_name(name, store.names())
            enrolled = dict(store.gallery([name]))
            store.release()
            store.renew_templates([name])
        return self._model.decide(enrolled, self._test_voiceprint(audio, channel), false_accept)[name]

    def identify(
        self, audio: AnyAudio, false_accept: float | None = None, channel: int = MIX, closed_set: bool = False
    ) -> Identification:
        """Decide which enrolled speaker this is, if any. The risk is that of naming anyone for a stranger.

        With `closed_set`, the speaker is known to be one of those enrolled: the best is named, and no risk is stated.
        """
        if closed_set and false_accept is not None:
            raise BagvoxError("a closed set has no strangers, so it takes no false-accept rate; give one or the other")

        @cache
        def test() -> Voiceprint:
            """The audio is analysed once, and only when the store has proved to be usable."""
            return self._test_voiceprint(audio, channel)

        if closed_set:
            ranking = self._judge_everyone(lambda enrolled: self._model.rank(enrolled, test()))
            return Identification(next(iter(ranking)), True, ranking)
        # Naming the rate rules out the larger risk that a model from few people would otherwise state.
        rate = self._model.false_accept if false_accept is None else false_accept
        ranking = self._judge_everyone(lambda enrolled: self._model.decide(enrolled, test(), rate))
        best_name, best = next(iter(ranking.items()))
        return Identification(best_name if best.accept else None, best.accept, ranking)

    def listing(self) -> dict[str, EnrolledSpeech]:
        """Return each speaker's seconds of speech and number of recordings."""
        with open_store(self.directory, None) as store:
            return store.listing()

    def remove(self, name: str) -> None:
        """Remove a speaker, and overwrite their voiceprint."""
        with open_store(self.directory, None, write=True) as store:
            store.remove(self._enrolled_name(name, store.names()))

    @cached_property
    def _model(self) -> Model:
        return self._given_model or Model()

    def _test_voiceprint(self, audio: AnyAudio, channel: int) -> Voiceprint:
        return enough(self._model.voiceprint(audio, channel), audio_name(audio))

    def _judge_everyone(self, judge: Callable[[Gallery], dict[str, Decision]]) -> dict[str, Decision]:
        """Call `judge` with all who are enrolled.

        Others may change the store meanwhile. If they remove a speaker who is still to be read, it starts again.
        """
        while True:
            with suppress(SpeakerGoneError), open_store(self.directory, self._model) as store:
                names = store.names()
                if not names:
                    raise BagvoxError(f"{self.directory} has no speakers; add one with bagvox enroll")
                store.release()
                store.renew_templates(names)
                return judge(store.gallery(names))

    def _enrolled_name(self, name: str, names: Collection[str]) -> str:
        """Return a name as the store spells it, or refuse one that is not among its names."""
        if _normalised(name) in names:
            return _normalised(name)
        message = f"{name!r} is not enrolled in {self.directory}"
        if names:
            message += f"; {suggestion(name, names)}"
        raise BagvoxError(message)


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
