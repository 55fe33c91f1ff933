"""What counts as speech, how high it reaches, and the sample rate of a corpus."""

import numpy as np
import pytest
import soundfile
import train_speech_detector
from list_files import column
from running import ROOT
from scipy.signal import butter, resample_poly, sosfilt
from synthetic_audio import babble

from bagvox.audio.bandwidth import bandwidth
from bagvox.audio.reading import read_audio
from bagvox.audio.resample import resample
from bagvox.audio.sources import MIX, Source
from bagvox.features import speech
from bagvox.features.sound import Sound
from bagvox.files import digest
from bagvox.settings.conf import Settings

TIME = np.arange(5 * 16000) / 16000
HISS = np.random.default_rng(0).normal(size=len(TIME))


def voiced(samples, version):
    extract = Settings(ROOT / "conf", given=f"cepstra_linear.vad.vad-detector-version={version}").extraction(
        "cepstra_linear"
    )
    return extract(Sound(np.rint(samples).astype("f"), 16000))[1]


def tone(hertz, harmonics=1):
    return sum(np.sin(2 * np.pi * k * hertz * TIME) / k for k in range(1, harmonics + 1))


NOT_SPEECH = {
    "zeros": 0 * TIME,
    "hiss": HISS,
    "hiss after zeros": HISS * (TIME > 0.3),
    "bursts of hiss": HISS * np.sin(3 * np.pi * TIME) ** 4,
    "a tone": tone(440),
    "beeps": tone(1000) * (TIME % 0.5 < 0.25),
    "dialling": (tone(697) + tone(1336)) * (TIME % 0.2 < 0.1),
    "hum": tone(50, 40),
    "a siren": np.sin(2 * np.pi * (800 * TIME + 60 * np.sin(4 * TIME))),
    "a tune": tone(220 * 2 ** (np.array([0, 4, 7, 5, 9])[(3 * TIME).astype(int) % 5] / 12), 8) * (1 - 3 * TIME % 1),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
@pytest.mark.parametrize("gain", [100, 8000])
@pytest.mark.parametrize("version", speech.DETECTORS)
def test_only_speech_is_speech(name, gain, version):
    assert not voiced(gain * NOT_SPEECH[name], version).any()


@pytest.mark.parametrize("version", speech.DETECTORS)
def test_speech_is_found_whatever_the_gain_the_rumble_or_the_neighbours(version):
    samples, rumble = babble(5), sosfilt(butter(4, 50, fs=16000, output="sos"), HISS)
    plain = voiced(samples, version)
    assert plain.mean() > 0.75
    assert (voiced(samples / 20, version) == plain).mean() > 0.97
    assert (voiced(samples + rumble[: len(samples)] * 5 * samples.std() / rumble.std(), version) == plain).mean() > 0.9
    for before in (9000 * tone(1000)[:8000], np.zeros(8000)):
        found = voiced(np.r_[before, samples], version)
        assert found[:50].sum() <= 3
        assert (found[50:] == plain).mean() > 0.95


def test_a_long_recording_in_blocks_gives_the_odds_of_one_piece(monkeypatch):
    samples = resample(babble(8), 16000, speech.RATE)
    whole = speech.speech_odds(samples, 1)
    monkeypatch.setattr(speech, "FRAMES_PER_BLOCK", 90)
    np.testing.assert_allclose(speech.speech_odds(samples, 1), whole, atol=1e-3)
    assert [len(speech.find_speech(samples[:count], 1)) for count in (0, 10, 160)] == [0, 0, 1]


def test_the_detectors_are_those_that_stored_models_were_made_with():
    """A change would move stored models' scores, so it needs a new version."""
    found = {version: (digest(weights)[:16], *odds) for version, (weights, *odds) in speech.DETECTORS.items()}
    assert found == {1: ("5d285be168e574b0", 4, 1.2), 2: ("bacc25bd31e0da90", 5, 2)}


def test_the_detectors_gradient_is_that_of_its_loss(rng):
    with np.load(speech.DETECTORS[speech.LATEST].weights) as stored:
        weights = {name: stored[name].astype("f") for name in stored.files}
    bands, labels = speech.band_levels(resample(babble(2), 16000, speech.RATE))[None], rng.random((1, 100)) < 0.5
    for name, gradient in train_speech_detector.gradients(bands, labels, weights)[1].items():
        step = 1e-3 * gradient / np.linalg.norm(gradient)
        up, down = (
            train_speech_detector.gradients(bands, labels, weights | {name: weights[name] + s})[0]
            for s in (step, -step)
        )
        assert (up - down) / 2e-3 == pytest.approx(np.linalg.norm(gradient), rel=0.05)


@pytest.mark.parametrize("gain", [1, 0.02])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_bandwidth_is_measured_at_any_sample_rate(gain, rate):
    samples = resample_poly(babble(4) * gain, rate, 16000)
    spectrum, hertz = np.fft.rfft(samples), np.fft.rfftfreq(len(samples), 1 / rate)
    assert bandwidth(np.rint(samples), rate) == rate // 2
    for edge in (3500, 4000, 5000, 5500):
        assert bandwidth(np.rint(np.fft.irfft(spectrum * (hertz < edge))), rate) == edge
    narrow = resample_poly(samples, 8000, rate)
    places = np.arange(len(samples)) * 8000 / rate
    assert bandwidth(np.rint(narrow), 8000) == 4000
    assert bandwidth(np.rint(np.interp(places, np.arange(len(narrow)), narrow)), rate) == 4000
    assert bandwidth(np.rint(narrow[places.astype(int)]), rate) == 4000


@pytest.mark.parametrize(("right", "expected"), [(-1, 1), (-0.8, 1), (0, 0.5), (0.5, 0.75)])
def test_channels_that_cancel_are_not_mixed(tmp_path, right, expected):
    samples = 20 * np.rint(babble(1) / 20)
    soundfile.write(tmp_path / "a.wav", np.column_stack([samples, right * samples]).round().astype("i2"), 16000)
    np.testing.assert_array_equal(read_audio(Source(str(tmp_path / "a.wav"), MIX)).samples, expected * samples)


def test_narrow_tests_lower_the_rate_and_are_named(recipe, corpus):
    for path in corpus.glob("audio/*-test*"):
        soundfile.write(path, resample_poly(resample_poly(soundfile.read(path)[0], 1, 2), 2, 1), 16000)
    said = recipe.run_kaldi(corpus, "--stop-stage", 1, systems="best").stderr
    assert "synthetic000-test00 (4000 Hz)" in said
    assert "all audio is processed at 8000 Hz" in said
    assert column(recipe.root / "data/kaldi/narrow_audio") == column(corpus / "test/utt2spk")
    assert "--sample-frequency=8000" in (recipe.root / "data/kaldi/cepstra_linear/enroll/conf/mfcc.conf").read_text()


def test_a_few_narrow_background_files_do_not(recipe, corpus):
    for path in sorted(corpus.glob("audio/*-background*"))[:3]:
        soundfile.write(path, resample_poly(soundfile.read(path)[0], 1, 2), 8000)
    said = recipe.run_kaldi(corpus, "--stop-stage", 1, systems="vq,best").stderr
    assert "synthetic006-background00 (4000 Hz)" in said
    assert "too few to lower the rate" in said
    assert "--sample-frequency=16000" in (recipe.root / "data/kaldi/mfcc_vq/background/conf/mfcc.conf").read_text()
