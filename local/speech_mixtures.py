"""Random mixtures of speech and other sounds, with a label for each frame, for train_speech_detector.py."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import binary_opening
from scipy.signal import lfilter, resample_poly
from synthetic_voices import RATE as VOICE_RATE
from synthetic_voices import Session, Voice

from bagvox.arrays import Bools, Floats
from bagvox.audio.resample import resample
from bagvox.features import sounds
from bagvox.features.distortion import DistortionOptions, distort
from bagvox.features.speech import RATE, STEP, band_levels

FRAMES = 200  # of a clip
HOP = round(STEP * RATE)  # samples of a frame
LENGTH = FRAMES * HOP  # samples of a clip
SPEECH_RANGE_DB = 35  # clean speech that is this near to its loud frames is labelled as speech
ROOM = DistortionOptions(room_share=0.4, noise_share=0, channel_share=0)
CHANNEL = DistortionOptions(room_share=0, noise_share=0, channel_share=0.5)
NORMAL_SPEED = 20  # speeds are in twentieths
SPEECH_SPEEDS = [16, 18, 20, 20, 20, 20, 20, 22, 24, 26, 28]  # the fastest stand for children
FAR_ROOM = DistortionOptions(room_share=0.8, noise_share=0, channel_share=0)
CORE_RANGE_DB = 15  # a recording is trimmed to where it stays this near to its loud frames
MARGIN = 8  # frames that are kept to each side of that
ENVELOPE_CEPSTRA = 18  # enough for the formants, and too few for the harmonics of a voice
WINDOW = np.sin(np.pi * (np.arange(2 * HOP, dtype=np.float32) + 0.5) / (2 * HOP))


class Speech(NamedTuple):
    """Samples, and which of their frames are speech."""

    samples: Floats
    labels: Bools


def barks(rng: np.random.Generator) -> Floats:
    """Synthesise a clip of hoarse bursts, or of longer cries, through one throat that opens and closes.

    Of all noises these are the nearest to syllables, and real ones are scarce.
    """
    is_cry = rng.random() < 0.2
    pitch = sounds.between(rng, 330, 600) if is_cry else sounds.between(rng, 150, 700)
    burst_seconds = sounds.between(rng, 0.4, 1.5) if is_cry else sounds.between(rng, 0.12, 0.45)
    gap_seconds = sounds.between(rng, 0.05, 0.8)
    pitch_arch = rng.uniform(0, 0.8)  # octaves by which the pitch rises and falls in a burst
    hoarseness = sounds.between(rng, 0.05, 0.5 if is_cry else 3)
    wobble = sounds.between(rng, 0.01, 0.15)  # octaves
    steepness = rng.uniform(0.7, 2)
    sources: list[Floats] = []
    swells: list[Floats] = []
    while sum(map(len, sources)) < LENGTH:
        progress = np.linspace(0, 1, round(RATE * burst_seconds * rng.lognormal(0, 0.25)))
        swell = np.abs(np.sin(np.pi * progress ** rng.uniform(0.3, 0.9)))
        wander = np.interp(progress, np.linspace(0, 1, 12), rng.normal(0, wobble, 12))
        cycles = np.cumsum(pitch * rng.lognormal(0, 0.1) * 2 ** (pitch_arch * (swell - 0.5) + wander)) / RATE
        source = cycles % 1 - 0.5 + hoarseness * rng.normal(0, 0.15, len(cycles))
        gap = np.zeros(round(RATE * gap_seconds * rng.lognormal(0, 0.8)))
        sources += [source * swell**steepness * rng.lognormal(0, 0.3), gap]
        swells += [swell, gap]
    bursts = np.concatenate(sources)[:LENGTH]
    opening = np.concatenate(swells)[:LENGTH] ** 2 * rng.random()
    through_open = sounds.filtered(bursts * opening, LENGTH, _draw_throat(rng))
    through_closed = sounds.filtered(bursts * (1 - opening), LENGTH, _draw_throat(rng))
    return np.asarray(through_open + through_closed)


def _draw_throat(rng: np.random.Generator) -> Floats:
    """Return the gain of three random resonances at each frequency of a clip's spectrum."""
    hertz = np.fft.rfftfreq(LENGTH, 1 / RATE)[:, None]
    centres = rng.uniform((300, 700, 1500), (1000, 1900, 3500))
    heights = rng.lognormal(0, 0.7, 3)
    widths = rng.uniform(80, 400, 3)
    resonances = heights / (1 + ((hertz - centres) / widths) ** 2)
    return np.asarray(resonances.sum(axis=1))


def labelled(clean_speech: Floats) -> Speech:
    """Label frames by their level after pre-emphasis, and trim the ends, where people click and fumble."""
    frames = clean_speech[: len(clean_speech) // HOP * HOP].reshape(-1, HOP)
    emphasised = frames[:, 1:] - 0.7 * frames[:, :-1]
    levels = 10 * np.log10(np.square(emphasised).mean(axis=1) + 1e-9)
    quiet, loud = np.quantile(levels[levels > -20], [0.04, 0.97])  # digital silence says nothing of the noise
    labels = binary_opening(levels > max(loud - SPEECH_RANGE_DB, quiet + 6), np.ones(2))
    core = np.flatnonzero(binary_opening(levels > loud - CORE_RANGE_DB, np.ones(4)))
    kept = slice(max(core[0] - MARGIN, 0), core[-1] + MARGIN) if len(core) else slice(None)
    return Speech(sounds.unit(frames[kept].ravel()), labels[kept])


def stretched(samples: Floats, length: int) -> Floats:
    """Bring samples to another length at the same pitch, by overlapping pieces where their waves agree."""
    reach = HOP // 3  # samples by which a piece may shift
    padded = np.pad(samples, (HOP + reach, 6 * HOP))
    fade = WINDOW**2
    result = np.zeros(length + 4 * HOP, np.float32)
    start = reach
    for place in range(0, length + HOP, HOP):
        earliest = min(place * len(samples) // length, len(samples))
        sequel = padded[start + HOP : start + 3 * HOP]
        start = earliest + int(np.correlate(padded[earliest : earliest + 2 * (HOP + reach)], sequel).argmax())
        result[place : place + 2 * HOP] += fade * padded[start : start + 2 * HOP]
    return result[HOP : HOP + length]


def raised(clip: Floats, rng: np.random.Generator) -> Floats:
    """Imitate shouting: a far higher pitch under much the same formants, and a flatter spectrum."""
    spectra = _spectra(clip)
    envelopes = _envelopes(spectra)
    speed = int(rng.integers(28, 54))
    source = stretched(_waveform(spectra / envelopes), LENGTH * speed // NORMAL_SPEED)
    source_spectra = _spectra(resample_poly(source, NORMAL_SPEED, speed))
    formant_bins = (np.arange(HOP + 1) / rng.uniform(1, 1.2)).astype(int)
    voice = source_spectra * envelopes[:, formant_bins]
    tilt = _envelopes(np.abs(voice).mean(axis=0, keepdims=True))
    hertz = sounds.frequencies(2 * HOP, RATE)
    low_cut = hertz**4 / (hertz**4 + sounds.between(rng, 100, 500) ** 4)
    return _waveform(voice * low_cut / tilt ** rng.uniform(0, 0.8))


def _spectra(clip: Floats) -> Floats:
    return np.asarray(fft.rfft(sliding_window_view(np.pad(clip, HOP), 2 * HOP)[::HOP] * WINDOW))


def _waveform(spectra: Floats) -> Floats:
    frames = fft.irfft(spectra) * WINDOW
    return np.asarray(frames[1:, :HOP] + frames[:-1, HOP:]).ravel()


def _envelopes(spectra: Floats) -> Floats:
    """Smooth the magnitudes of [frames, bins] over frequency."""
    cepstra = fft.dct(np.log(np.abs(spectra) + 1e-4), norm="ortho")[:, :ENVELOPE_CEPSTRA]
    return np.asarray(np.exp(fft.idct(cepstra, n=HOP + 1, norm="ortho")))


def room_tone(rng: np.random.Generator) -> Floats:
    """Draw a clip of what a distant microphone always hears: hiss over rumble, and at times thumps and breaths."""
    hertz = sounds.frequencies(LENGTH, RATE)
    tilt = (hertz + sounds.between(rng, 20, 300)) ** rng.uniform(-1.3, -0.2)
    gain = tilt * sounds.frequency_response(hertz, rng, spread_db=3)
    steady = sounds.unit(sounds.filtered(rng.standard_normal(LENGTH, np.float32), LENGTH, gain))
    if rng.random() < 0.5:
        return steady
    low_pass = 1 / (1 + (hertz / sounds.between(rng, 60, 800)) ** rng.uniform(1, 3))
    knots = rng.lognormal(0, rng.uniform(0.5, 1.5), rng.integers(8, 60))
    swell = np.interp(np.arange(LENGTH), np.linspace(0, LENGTH, len(knots)), knots)
    thumps = sounds.unit(sounds.filtered(rng.standard_normal(LENGTH, np.float32) * swell, LENGTH, low_pass))
    return sounds.unit(steady + thumps * sounds.between(rng, 0.5, 8))


def _fade(is_on: Bools) -> Floats:
    """Turn marks on frames into a gain for each sample, without clicks."""
    return np.interp(np.arange(LENGTH), (np.arange(FRAMES) + 0.5) * HOP, is_on).astype(np.float32)


class Mixer:
    """Draws labelled clips from recordings of clean speech and of other sounds."""

    def __init__(self, speech: list[Floats], other_sounds: list[Floats], rng: np.random.Generator) -> None:
        self._speech = [labelled(samples) for samples in speech]
        lengths = np.minimum([len(samples) for samples, _ in self._speech], LENGTH)
        self._speech_probabilities = lengths / lengths.sum()
        self._other_sounds = other_sounds
        self._rng = rng
        # The square root keeps long pieces of music from crowding out short noises.
        weights = np.sqrt([len(samples) for samples in other_sounds])
        self._sound_probabilities = weights / weights.sum()

    def clip(self) -> tuple[Floats, Bools]:
        """Return the network's input [frames, bands], and which of its frames are speech."""
        rng = self._rng
        kind = rng.random()
        if kind < 0.45:
            mixed = self._mix_without_speech()
            labels = np.zeros(FRAMES, bool)
        elif kind < 0.77:
            mixed, labels = self._mix_with_speech()
        else:
            mixed, labels = self._meeting()
        if rng.random() < 0.5:
            mixed = mixed + sounds.noise(RATE, rng)[:LENGTH] * 10 ** rng.uniform(-3, -1.2)
        mixed = distort(mixed.astype(np.float32), RATE, CHANNEL, rng) * 10 ** rng.uniform(1, 3.7)
        if rng.random() < 0.15:  # digital silence at one end
            direction = rng.choice([-1, 1])
            silent_frames = rng.integers(FRAMES * 3 // 4)
            is_silent = np.arange(FRAMES)[::direction] < silent_frames
            mixed = mixed * ~is_silent.repeat(HOP)
            labels = labels & ~is_silent
        return band_levels(np.rint(mixed)).astype(np.float16), labels

    def _mix_without_speech(self) -> Floats:
        """Return one sound, at times with a second and quieter one, and often in a humming room."""
        rng = self._rng
        sound = self._other_sound()
        if rng.random() < 0.3:
            sound = sound + self._other_sound() * rng.uniform(0, 0.5)
        if rng.random() < 0.45:
            is_on = self._turns() if rng.random() < 0.35 else np.ones(FRAMES, bool)
            sound = distort(sound * _fade(is_on), RATE, ROOM, rng)
            sound = sound + room_tone(rng) * 10 ** (-rng.uniform(0, 35) / 20)
        return sound

    def _mix_with_speech(self) -> Speech:
        """Return speech with pauses, perhaps in a room and among other sounds."""
        rng = self._rng
        speech, labels = self._clean_speech(raised_share=0.3)
        is_on = ~self._pauses()
        fade = _fade(is_on)
        mixed = distort(speech * fade, RATE, ROOM, rng)
        if rng.random() < 0.3:  # a beep, a bark or a jingle in the pauses, as loud as the speech or more
            mixed = mixed + self._other_sound() * (1 - fade) * 10 ** rng.uniform(-0.7, 0.8)
        if rng.random() < 0.5:
            mixed = mixed + self._other_sound() * 10 ** (-rng.uniform(5, 35) / 20)
        return Speech(mixed, labels & is_on)

    def _meeting(self) -> Speech:
        """Return up to three talkers, near and far, who may overlap or say only a word."""
        rng = self._rng
        talkers = rng.choice([1, 1, 2, 2, 3])
        levels_db = np.r_[0, rng.uniform(-25, 0, talkers - 1)]
        noise_db = levels_db.min() - rng.uniform(3, 28)
        mixed = room_tone(rng) * 10 ** (noise_db / 20)
        labels = np.zeros(FRAMES, bool)
        for level_db in levels_db:
            speech, is_speech = self._clean_speech(raised_share=0.03)
            is_on = self._turns() if rng.random() < 0.7 else ~self._pauses()
            if rng.random() < 0.4:  # a murmur, or a talker who faces away
                speech = sounds.unit(lfilter([1], [1, -rng.uniform(0.5, 0.95)], speech))
            mixed = mixed + distort(speech * _fade(is_on), RATE, FAR_ROOM, rng) * 10 ** (level_db / 20)
            labels |= is_speech & is_on
        if rng.random() < 0.4:  # papers, chairs and cups
            mixed = mixed + self._other_sound() * _fade(self._turns()) * 10 ** (rng.uniform(noise_db - 5, 3) / 20)
        return Speech(mixed, labels)

    def _clean_speech(self, raised_share: float) -> Speech:
        """Return a clip of one voice at unit level, perhaps drawled or raised."""
        rng = self._rng
        if rng.random() < 0.04:  # the demo's voices must pass too
            sex = "fm"[rng.integers(2)]
            session = Session.draw(Voice.draw(sex, rng), rng)
            recording = labelled(resample(session.speak(FRAMES * STEP + 0.5, rng), VOICE_RATE, RATE))
            return self._excerpt(recording, FRAMES)
        is_raised = rng.random() < raised_share
        speed = NORMAL_SPEED if is_raised else int(rng.choice(SPEECH_SPEEDS))
        frames = FRAMES * speed // NORMAL_SPEED
        spoken_frames = round(frames * rng.uniform(0.45, 1)) if rng.random() < 0.3 else frames
        recording = self._speech[rng.choice(len(self._speech), p=self._speech_probabilities)]
        samples, labels = self._excerpt(recording, spoken_frames)
        if spoken_frames < frames:
            samples = stretched(samples, frames * HOP)
        samples = resample_poly(samples, NORMAL_SPEED, speed)
        if is_raised:
            samples = raised(samples, rng)
        return Speech(sounds.unit(samples), labels[np.arange(FRAMES) * spoken_frames // FRAMES])

    def _excerpt(self, recording: Speech, frames: int) -> Speech:
        """Cut so many frames from a random place. A shorter recording is repeated, with gaps."""
        samples, labels = recording
        if len(labels) < frames:
            gap = int(self._rng.integers(50))
            samples = np.resize(np.pad(samples, (0, gap * HOP)), 2 * frames * HOP)
            labels = np.resize(np.pad(labels, (0, gap)), 2 * frames)
        start = self._rng.integers(len(labels) - frames + 1)
        return Speech(samples[start * HOP : (start + frames) * HOP], labels[start : start + frames])

    def _turns(self) -> Bools:
        """Mark the frames of one or two turns, each from a word to a sentence long."""
        is_on = np.zeros(FRAMES, bool)
        for _ in range(self._rng.integers(1, 3)):
            start = self._rng.integers(-10, FRAMES - 10)
            end = start + round(sounds.between(self._rng, 22, 170))
            is_on[max(start, 0) : end] = True
        return is_on

    def _pauses(self) -> Bools:
        """Mark the frames of up to four pauses, which may reach beyond either end of the clip."""
        is_pause = np.zeros(FRAMES, bool)
        for _ in range(self._rng.choice([0, 0, 1, 1, 2, 4])):
            start = self._rng.integers(-30, FRAMES)
            end = start + self._rng.integers(15, 90)
            is_pause[max(start, 0) : max(end, 0)] = True
        return is_pause

    def _other_sound(self) -> Floats:
        """Return a clip of noise, tones, barks or a recorded sound, perhaps in a room, at unit level."""
        rng = self._rng
        kind = rng.random()
        if kind < 0.15:
            sound = sounds.noise(RATE, rng)[:LENGTH]
        elif kind < 0.25:
            sound = sounds.tones(np.arange(LENGTH) / RATE, rng)
        elif kind < 0.48:
            sound = barks(rng)
        else:
            index = rng.choice(len(self._other_sounds), p=self._sound_probabilities)
            speed = int(rng.integers(12, 32))
            sound = self._cut(self._other_sounds[index], speed)
        return sounds.unit(distort(sound.astype(np.float32), RATE, ROOM, rng))

    def _cut(self, samples: Floats, speed: int) -> Floats:
        """Cut a clip from a random place, and play it at this speed. A shorter sound is repeated, with gaps."""
        needed = LENGTH * speed // NORMAL_SPEED
        if len(samples) < needed:
            gap = int(self._rng.integers(RATE))
            samples = np.resize(np.pad(samples, (0, gap)), 2 * needed)
        start = self._rng.integers(len(samples) - needed + 1)
        return np.asarray(resample_poly(samples[start : start + needed], NORMAL_SPEED, speed))
