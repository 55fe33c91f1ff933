from dataclasses import replace

import kaldi_native_fbank
import numpy as np
import pytest
import soundfile
from list_files import read_matrices, read_vectors
from running import ROOT
from scipy.signal import lfilter
from synthetic_audio import babble

from bagvox.audio.resample import resample
from bagvox.features.frontend import Extraction
from bagvox.features.mfcc import MfccOptions, mfcc
from bagvox.features.processing import Processing
from bagvox.features.sound import Sound
from bagvox.features.transforms import add_deltas, rasta
from bagvox.features.vad import VadOptions, detect_voice
from bagvox.kernels.spectra import Analyser
from bagvox.settings.conf import Settings
from bagvox.settings.options import build, read_options

CONFS = {
    "vq": (ROOT / "conf/mfcc_vq.conf").read_text(),
    "gmm": (ROOT / "conf/mfcc_gmm.conf").read_text(),
    "defaults": "",
    "sre10": "--sample-frequency=8000\n--high-freq=3700\n--num-ceps=20\n--snip-edges=false",
    "no_energy": "--use-energy=false\n--window-type=blackman\n--high-freq=-400\n--cepstral-lifter=0",
    "odd": "--raw-energy=false\n--remove-dc-offset=false\n--round-to-power-of-two=false\n--window-type=hanning",
}


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("name", CONFS)
def test_mfcc_agrees_with_kaldi_for_the_same_conf_file(kaldi, tmp_path, name, rate):
    conf = tmp_path / "mfcc.conf"
    conf.write_text(CONFS[name] + "\n--dither=0\n--allow-downsample=true\n--allow-upsample=true\n")
    samples = np.r_[babble(1.5), np.zeros(3000, "f"), babble(0.5, seed=1)[:-77]]
    soundfile.write(tmp_path / "a.wav", samples.astype(np.int16), rate)
    kaldi("compute-mfcc-feats", f"--config={conf}", f"scp:echo a {tmp_path}/a.wav |", f"ark:{tmp_path}/out")
    options = build(MfccOptions, read_options(conf), "mfcc")
    ours, theirs = mfcc(resample(samples, rate, options.rate), options), read_matrices(f"ark:{tmp_path}/out")["a"]
    # Upsampling leaves the top filters almost empty, where float32 rounding shows.
    np.testing.assert_allclose(ours, theirs, atol=0.1 if rate < options.rate else 0.01)


def test_mfcc_agrees_with_kaldi_native_fbank():
    options = kaldi_native_fbank.MfccOptions()
    options.frame_opts.dither = 0
    peer, samples = kaldi_native_fbank.OnlineMfcc(options), babble(3)
    peer.accept_waveform(16000, samples.tolist())
    peer.input_finished()
    theirs = [peer.get_frame(index) for index in range(peer.num_frames_ready)]
    np.testing.assert_allclose(mfcc(samples, MfccOptions(dither=0)), theirs, atol=0.005)


@pytest.mark.parametrize(
    ("samples", "snip", "frames"),
    [(0, True, 0), (399, True, 0), (400, True, 1), (560, True, 2), (79, False, 0), (80, False, 1), (401, False, 3)],
)
def test_frame_counts(rng, samples, snip, frames):
    assert mfcc(rng.normal(size=samples), MfccOptions(snip_edges=snip)).shape == (frames, 13)


def test_dither_is_real_and_repeatable():
    samples = babble(0.5)
    first, again, plain = (mfcc(samples, MfccOptions(dither=dither)) for dither in (1, 1, 0))
    assert np.array_equal(first, again)
    assert 0 < np.abs(first - plain).max() < 5


@pytest.mark.parametrize(("rate", "new_rate"), [(16000, 8000), (44100, 16000), (8000, 16000), (22051, 8000)])
def test_resampling_keeps_a_tone_and_its_timing(rate, new_rate):
    result = resample(np.sin(2 * np.pi * 440 * np.arange(rate) / rate), rate, new_rate)
    assert len(result) == new_rate
    np.testing.assert_allclose(
        result[50:-50], np.sin(2 * np.pi * 440 * np.arange(new_rate) / new_rate)[50:-50], atol=0.003
    )


def test_resampling_removes_what_would_alias():
    assert np.abs(resample(np.sin(2 * np.pi * 6500 * np.arange(16000) / 16000), 16000, 8000)[50:-50]).max() < 0.01


def test_rasta_is_the_published_filter_two_frames_early(rng):
    cepstra = rng.normal(size=(2500, 3)).astype("f")
    cepstra[:2] = 0  # the output starts at frame 0, so it has no memory of earlier outputs
    expected = lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], np.pad(cepstra, ((0, 2), (0, 0))), axis=0)[2:]
    np.testing.assert_allclose(rasta(cepstra), expected, atol=1e-4)


def test_deltas_of_a_parabola():
    time = np.arange(30.0)
    result = add_deltas(time[:, None] ** 2, order=2, window=2)
    np.testing.assert_allclose(result[4:-4], np.column_stack([time**2, 2 * time, 0 * time + 2])[4:-4], atol=1e-9)


@pytest.mark.parametrize(
    "processing",
    [
        Processing(rasta=True, delta_order=1),
        Processing(mean_norm="utterance"),
        Processing(mean_norm="sliding", cmn_window=50),
    ],
)
def test_a_fixed_channel_is_removed(rng, processing):
    cepstra, voiced = rng.normal(size=(200, 6)).astype("f"), rng.random(200) < 0.7
    np.testing.assert_allclose(processing(cepstra + np.arange(6), voiced), processing(cepstra, voiced), atol=1e-4)


def test_the_papers_dimensions():
    settings = Settings(ROOT / "conf")
    for name, dimension in (("mfcc_vq", 12), ("mfcc_gmm", 38)):
        cepstra, voiced = settings.extraction(name)(Sound(np.r_[babble(1), np.zeros(8000, "f")], 16000))
        assert voiced[:100].mean() > 0.7
        assert not voiced[102:].any()
        assert settings.processing(name)(cepstra, voiced).shape == (voiced.sum(), dimension)


def test_less_bandwidth_limits_the_mel_bank():
    options = MfccOptions(high_freq=7600)
    assert options.limited_to(8000) == replace(options, sample_frequency=8000, high_freq=4000)
    assert options.limited_to(48000) == options


@pytest.mark.parametrize("context", [0, 2])
@pytest.mark.parametrize("seconds", [1, 7])
def test_vad_deltas_and_sliding_mean_agree_with_kaldi(kaldi, tmp_path, context, seconds):
    soundfile.write(tmp_path / "a.wav", babble(seconds).astype(np.int16), 16000)
    raw, vad, deltas, normalised, out = (f"ark:{tmp_path}/{name}" for name in "abcde")
    kaldi("compute-mfcc-feats", f"scp:echo a {tmp_path}/a.wav |", raw)
    kaldi("compute-vad", "--vad-energy-threshold=9.5", f"--vad-frames-context={context}", raw, vad)
    kaldi("add-deltas", "--delta-window=3", "--delta-order=2", raw, deltas)
    kaldi("apply-cmvn-sliding", "--center=true", "--cmn-window=300", deltas, normalised)
    kaldi("select-voiced-frames", normalised, vad, out)
    cepstra = read_matrices(raw)["a"]
    voiced = detect_voice(cepstra[:, 0], VadOptions(vad_energy_threshold=9.5, vad_frames_context=context))
    assert 0 < voiced.mean() < 1
    assert np.array_equal(voiced, read_vectors(vad)["a"])
    processing = Processing(keep_c0=True, delta_order=2, delta_window=3, mean_norm="sliding")
    np.testing.assert_allclose(processing(cepstra, voiced), read_matrices(out)["a"], atol=1e-3)


def test_the_relative_vad_ignores_gain_and_steady_sound(rng):
    relative = build(VadOptions, read_options(ROOT / "conf/vad_relative.conf"), "vad")
    extract = Extraction(MfccOptions(dither=0, energy_floor=1), relative)
    samples = np.r_[babble(2), rng.normal(0, 20, 16000)]
    loud, quiet = (extract(Sound(samples * gain, 16000))[1] for gain in (1, 0.05))
    assert np.array_equal(loud, quiet)
    assert loud[:197].mean() > 0.7
    assert not loud[200:].any()
    for steady in (rng.normal(0, 3000, 48000), 9000 * np.sin(np.arange(48000) / 3), np.zeros(48000)):
        assert not extract(Sound(steady, 16000))[1].any()


def test_variance_normalisation_is_over_the_speech_frames(rng):
    cepstra, voiced = rng.normal(3, [1, 5, 9], (200, 3)).astype("f"), np.arange(200) % 3 > 0
    frames = Processing(keep_c0=True, mean_norm="utterance", variance_norm=True)(cepstra, voiced)
    speech = cepstra[voiced]
    np.testing.assert_allclose(frames, (speech - speech.mean(axis=0)) / speech.std(axis=0), atol=1e-5)


@pytest.mark.parametrize(("length", "size"), [(2, 2), (48, 64), (480, 512), (400, 400), (33, 33)])
def test_the_spectrum_kernel_matches_numpy(rng, length, size):
    samples, window, filters = (rng.uniform(0.1, 1, shape).astype("f") for shape in (2000, length, (size // 2 + 1, 3)))
    raw = np.lib.stride_tricks.sliding_window_view(samples.astype(float), length)[::37][:21]
    raw = raw - raw.mean(axis=1, keepdims=True)
    shaped = (raw - 0.9 * np.column_stack([raw[:, 0], raw[:, :-1]])) * window
    expected = np.column_stack([np.abs(np.fft.rfft(shaped, size)) ** 2 @ filters, (raw**2).sum(1), (shaped**2).sum(1)])
    np.testing.assert_allclose(Analyser(window, filters, size, True, 0.9)(samples, 37, 21), expected, rtol=1e-4)
