"""Synthetic speech, in memory and in files."""

import av
import numpy as np
import soundfile
from synthetic_voices import Session, Voice

from bagvox.seeds import stream


def babble(seconds, seed=0):
    """Synthetic 16 kHz speech with whole-number samples."""
    rng = np.random.default_rng(seed)
    return np.rint(Session.draw(Voice.draw("f", rng), rng).speak(seconds, rng)).astype(np.float32)


def write_speech(path, speaker, session, seconds):
    """Write a recording of a numbered synthetic speaker on a numbered day."""
    voice = Voice.draw("fm"[speaker % 2], stream(0, speaker))
    samples = Session.draw(voice, stream(0, speaker, session)).speak(seconds, stream(0, speaker, session, path.name))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples.astype(np.int16), 16000)


def encode(path, samples, codec, container, rate=16000, title=None, **options):
    """Write one channel on the 16-bit scale with FFmpeg."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.int16), format="s16", layout="mono")
    frame.sample_rate = rate
    with av.open(str(path), "w", container, container_options=options) as file:
        if title:
            file.metadata["title"] = title
        track = file.add_stream(codec, rate=rate, layout="mono", bit_rate=64000)
        file.mux([*track.encode(frame), *track.encode(None)])
    return path


def add_whine(source, target, pitches=(0.5, 1, 2)):
    """Steady tones, each as loud as the speech. A pitch is in radians a sample."""
    samples = soundfile.read(source)[0]
    tones = sum(np.sin(pitch * np.arange(len(samples))) for pitch in pitches)
    soundfile.write(target, samples + samples.std() * tones, 16000)
    return target
