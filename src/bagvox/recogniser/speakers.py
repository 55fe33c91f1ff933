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
from bagvox.recogniser.model import Decision, Gallery, Model, PathLike
from bagvox.recogniser.store import SpeakerGoneError, open_store
from bagvox.recogniser.voiceprint import enough

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Identification:
    name: str | None  # None for "unknown", and where there is no decision
    accept: bool | None
    ranking: dict[str, Decision]  # every enrolled speaker, the best match first

    def __bool__(self) -> bool:
        """It is true only if somebody is named."""
        return self.name is not None

    @property
    def best_match(self) -> str:
        """The likeliest of those enrolled. It is unconfirmed, unless it is also the `name`."""
        return next(iter(self.ranking))


class Speakers:
    """A speaker store, and the model that it belongs to. `channel` counts from 1; by default channels are mixed."""

    def __init__(self, directory: PathLike, model: Model | None = None) -> None:
        """Without a model, the ready one is used. Listing and removing need none."""
        self.directory, self._given = Path(directory), model

    def enroll(self, name: str, *audio: AnyAudio, channel: int = MIX) -> float:
        """Add a speaker, or more speech to one, and return their seconds of speech. A recording counts once."""
        name = _clean(name)
        if not _can_be_shown(name) or not audio:
            raise BagvoxError(f"enrolling needs audio, and a name of printable text other than '{UNKNOWN}'")
        voiceprints = [self._model.voiceprint(each, channel) for each in audio]
        for each, voiceprint in zip(audio, voiceprints, strict=True):
            if not voiceprint.seconds:
                raise BagvoxError(f"{audio_name(each)} holds no speech; leave it out")
        with open_store(self.directory, self._model, write=True, create=True) as store:
            total = store.read(name) if name in store.listing() else voiceprints[0]
            for voiceprint in voiceprints:
                total = total if voiceprint.recordings <= total.recordings else total + voiceprint
            store.write(name, self._model.condensed(enough(total, f"the enrolment of {name}")))
            store.add_templates(self._model)
        return total.seconds

    def limits(self, name: str) -> list[str]:
        """What the model cannot do for this speaker or this store, in sentences. It is empty if all is well."""
        with open_store(self.directory, self._model) as store:
            listing = store.listing()
            voiceprint = store.read(self._known(name, listing))
        return self._model.limits(name, voiceprint, len(listing))

    def verify(self, name: str, audio: AnyAudio, false_accept: float | None = None, channel: int = MIX) -> Decision:
        """Is this the named speaker? `false_accept` is in percent, and by default the model's own."""
        with open_store(self.directory, self._model) as store:
            enrolled = dict(store.gallery(self._model, [self._known(name, store.listing())]))
        test = enough(self._model.voiceprint(audio, channel), audio_name(audio))
        return self._model.decide(enrolled, test, false_accept)[_clean(name)]

    def identify(
        self, audio: AnyAudio, false_accept: float | None = None, channel: int = MIX, closed_set: bool = False
    ) -> Identification:
        """Which enrolled speaker is this, if any? The risk is that of naming anyone for a stranger.

        With `closed_set`, the speaker is known to be one of those enrolled: the best is named, and no risk is stated.
        """
        if closed_set and false_accept is not None:
            raise BagvoxError("a closed set has no strangers, so it takes no false-accept rate; give one or the other")
        test = cache(lambda: enough(self._model.voiceprint(audio, channel), audio_name(audio)))
        if closed_set:
            ranking = self._with_all(lambda enrolled: self._model.rank(enrolled, test()))
            return Identification(next(iter(ranking)), True, ranking)
        # Naming the rate rules out the larger risk that a model from few people would otherwise state.
        rate = self._model.false_accept if false_accept is None else false_accept
        ranking = self._with_all(lambda enrolled: self._model.decide(enrolled, test(), rate))
        name, best = next(iter(ranking.items()))
        return Identification(name if best.accept else None, best.accept, ranking)

    def listing(self) -> dict[str, tuple[float, int]]:
        """Each speaker's seconds of speech and number of recordings."""
        with open_store(self.directory, None) as store:
            return store.listing()

    def remove(self, name: str) -> None:
        with open_store(self.directory, None, write=True) as store:
            store.remove(self._known(name, store.listing()))

    @cached_property
    def _model(self) -> Model:
        return self._given or Model()

    def _with_all(self, judge: Callable[[Gallery], dict[str, Decision]]) -> dict[str, Decision]:
        """Others may change the store meanwhile. If they remove a speaker who is still to be read, it starts again."""
        while True:
            with suppress(SpeakerGoneError), open_store(self.directory, self._model) as store:
                if not (enrolled := store.gallery(self._model, store.listing())):
                    raise BagvoxError(f"{self.directory} has no speakers; add one with bagvox enroll")
                store.release()
                return judge(enrolled)

    def _known(self, name: str, names: Collection[str]) -> str:
        if _clean(name) not in names:
            raise BagvoxError(
                f"{name!r} is not enrolled in {self.directory}" + (f"; {suggestion(name, names)}" if names else "")
            )
        return _clean(name)


def _can_be_shown(name: str) -> bool:
    """Any script's spaces and joiners may be in it, but nothing that moves or reorders the text around it."""
    kinds = [unicodedata.category(character) for character in name]
    seen = "".join(character for character, kind in zip(name, kinds, strict=True) if kind != "Cf").strip()
    moves = {"Cc", "Cs", "Zl", "Zp"}.intersection(kinds) or re.search("[\u202a-\u202e\u2066-\u2069]", name)
    return not moves and seen.lower() not in ("", UNKNOWN)


def _clean(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())
