"""The one vector that stands for some speech: a network's embedding, or the supervectors of a system's parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.extractors.embeddings import Embeddings
from bagvox.extractors.network import NetworkExtractor
from bagvox.features.frames import MIN_SPEECH_FRAMES, Frames, Piece
from bagvox.features.sound import Sound
from bagvox.systems import Scorer
from bagvox.systems.supervector import SupervectorScorer

type Scorers = Sequence[Scorer[Any]]  # one for each part of a system


def makes_vectors(scorers: Scorers) -> bool:
    return isinstance(scorers[0].frontend, NetworkExtractor) or isinstance(scorers[0], SupervectorScorer)


def require_vectors(scorers: Scorers) -> None:
    """Refuse a system that makes no vectors."""
    if not makes_vectors(scorers):
        system = scorers[0].system
        raise BagvoxError(f"{system.name} is of the kind {system.kind}, which makes no vectors")


def embed_sound(scorers: Scorers, sound: Sound) -> Floats | None:
    """Return the vector of a sound, or None if it has no speech or the system makes no vectors."""
    if not makes_vectors(scorers):
        return None
    frames = [scorer.frontend.analyse(sound) for scorer in scorers]
    return vector_of(scorers, unscaled_pieces(scorers, frames)) if has_speech(frames) else None


def has_speech(frames_by_part: Sequence[Frames]) -> bool:
    """Tell whether there is enough for a vector."""
    return all(frames.voiced.sum() >= MIN_SPEECH_FRAMES for frames in frames_by_part)


def unscaled_pieces(scorers: Scorers, frames_by_part: Sequence[Frames]) -> list[Piece]:
    """Return what each part takes of its frames, but with a network's embeddings at the length that it gave them."""
    pieces: list[Piece] = []
    for scorer, frames in zip(scorers, frames_by_part, strict=True):
        frontend = scorer.frontend
        pieces.append(frontend.embed(frames) if isinstance(frontend, NetworkExtractor) else frontend.piece(frames))
    return pieces


def scaled(piece: Piece) -> Piece:
    """Return one of the `unscaled_pieces` as a system takes it."""
    return piece.at_unit_length() if isinstance(piece, Embeddings) else piece


def vector_of(scorers: Scorers, pieces: Sequence[Piece]) -> Floats:
    """Join the vectors of all parts, given their `unscaled_pieces`. Frames may have been condensed."""
    vectors = []
    for scorer, piece in zip(scorers, pieces, strict=True):
        if isinstance(piece, Embeddings):  # long speech has one for each of its segments
            vectors.append(np.average(piece.vectors, axis=0, weights=piece.seconds))
        else:
            vectors.append(scorer.represent([[piece]])[0]["vectors"])
    return np.concatenate(vectors, dtype=np.float32)
