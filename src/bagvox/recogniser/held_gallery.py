"""The templates of a store, held in memory from one test to the next."""

from collections.abc import Mapping

from bagvox.recogniser.model import Model
from bagvox.recogniser.store import Store
from bagvox.recogniser.voiceprint import Template, Voiceprint


class HeldGallery:
    """A speaker is read again when their recordings have changed. Threads may share it."""

    def __init__(self) -> None:
        self._templates: dict[str, Template] = {}

    def read(self, store: Store, digests: Mapping[str, str], model: Model) -> dict[str, Template]:
        """Return these speakers' templates, given what `Store.digests` now says of them."""
        held = self._templates
        stale = [name for name in digests if name not in held or held[name].voiceprint.recordings_text != digests[name]]
        read = dict(store.gallery(stale))
        voiceprints = {name: speaker for name, speaker in read.items() if isinstance(speaker, Voiceprint)}
        held = held | {name: speaker for name, speaker in read.items() if isinstance(speaker, Template)}
        if voiceprints:
            held |= model.templates(voiceprints)
        templates = {name: held[name] for name in digests}
        self._templates = templates
        return templates
