"""The derived data directory, and systems that train on it."""

import json

import numpy as np
import pytest
import soundfile
from list_files import column
from running import QUICK, bagvox, call, worked_on
from synthetic_audio import babble

from bagvox.features.distortion import EFFECTS, DistortionOptions, distort
from bagvox.kaldi.datadir import read_data_dir


def augment(recipe, source, out, config="", *arguments, **options):
    script = recipe.root / "steps/augment_data.sh"
    return call(script, "--config", recipe.config(config), *arguments, source, out, **options)


def copies(directory):
    data = read_data_dir(directory)
    return {name: soundfile.read(path)[0] for name, path in data.wav.items() if "-copy" in name}


@pytest.mark.parametrize("rate", [8000, 11000, 16000, 44100])
def test_any_condition_keeps_the_length_and_the_level(rate):
    samples, options = babble(1), DistortionOptions(room_share=0.5, noise_share=0.5, channel_share=0.8)
    for seed in range(30):
        changed = distort(samples, rate, options, np.random.default_rng(seed))
        assert len(changed) == len(samples)
        assert changed.std() == pytest.approx(samples.std(), rel=1e-3) or np.abs(changed).max() > 31000
    unit = samples / samples.std()
    for effect in EFFECTS:
        assert max((effect(unit, rate, np.random.default_rng(seed)) - unit).std() for seed in range(10)) > 0.01


def test_the_directory_holds_the_originals_and_copies_that_do_not_depend_on_the_jobs(recipe, corpus, tmp_path):
    source = corpus / "background"
    names = column(source / "utt2spk")
    (source / "segments").write_text("".join(f"{name} {name} 0.2 2.2\n" for name in names))
    augment(recipe, source, tmp_path / "one", "", "--nj", 1)
    augment(recipe, source, tmp_path / "two", "", "--nj", 2)
    augment(recipe, source, tmp_path / "other", "", "--seed", 1)
    assert "72 utterances of 18 speakers" in bagvox("validate", tmp_path / "one").stdout
    data, one, two = read_data_dir(tmp_path / "one"), copies(tmp_path / "one"), copies(tmp_path / "two")
    assert set(names) < data.utt2spk.keys()
    assert len(set(data.spk2person.values())) == 6
    assert column(tmp_path / "one/utt2spk", 1) == sorted(column(tmp_path / "one/utt2spk", 1))
    for name, samples in one.items():
        speed = float(name[2:].partition("-")[0]) if name.startswith("sp") else 1
        assert len(samples) == pytest.approx(32000 / speed, abs=1)
        np.testing.assert_array_equal(samples, two[name])
    assert one.keys() != copies(tmp_path / "other").keys()
    assert "up to date" in augment(recipe, source, tmp_path / "one").stderr
    assert "was not written by bagvox" in augment(recipe, source, source, ok=False).stderr


def test_the_users_own_rooms_and_noises_are_the_ones_applied(recipe, corpus, tmp_path):
    for folder in ("rooms", "noises/hum"):
        (recipe.root / folder).mkdir(parents=True)
    soundfile.write(recipe.root / "rooms/echo.flac", np.r_[np.zeros(500), 0.8, np.zeros(799), 0.4], 16000)
    soundfile.write(recipe.root / "noises/hum/a.wav", 0.5 * np.sin(2 * np.pi * 1000 * np.arange(44100) / 44100), 44100)
    config = "--own.like=augmented\n--own.speeds=1\n--own.rooms=rooms\n--own.noises=noises\n--own.channel-share=0\n"
    config += "--own.room-share=1\n--own.noise-share=1\n--own.min-snr=10\n--own.max-snr=10\n"
    augment(recipe, corpus / "background", tmp_path / "out", config, "--augmentation", "own")
    original = soundfile.read(corpus / "audio/synthetic006-background00.wav")[0]
    copy, angle = copies(tmp_path / "out")["synthetic006-background00-copy1-1"], np.arange(len(original)) * np.pi / 8
    wet = np.convolve(original, np.r_[np.zeros(32), 1, np.zeros(799), 0.5])[: len(original)]
    parts = np.column_stack([wet / wet.std(), np.sqrt(2) * np.sin(angle), np.sqrt(2) * np.cos(angle)])
    weights = np.linalg.lstsq(parts, copy)[0]
    assert (copy - parts @ weights).std() < 0.01 * copy.std()
    assert 20 * np.log10(weights[0] / np.hypot(*weights[1:])) == pytest.approx(10, abs=0.1)

    (recipe.root / "rooms/echo.flac").unlink()
    refused = augment(recipe, corpus / "background", tmp_path / "out", config, "--augmentation", "own", ok=False)
    assert "holds no audio files" in refused.stderr


def test_max_hours_bounds_the_copies(recipe, corpus, tmp_path):
    augment(recipe, corpus / "background", tmp_path / "out", "--augmented.max-hours=0.01\n--augmented.speeds=1,1")
    assert 10 < sum(map(len, copies(tmp_path / "out").values())) / 16000 <= 36


def test_any_system_can_train_on_it_and_only_then_is_it_made(recipe, corpus):
    def frames():
        return json.loads((recipe.root / "exp/kaldi/ubm/model.json").read_text())["parts"]["male"]["frames"]

    recipe.run_kaldi(corpus, "--stop-stage", 6)
    assert not (recipe.root / "data/kaldi/augmented").exists()
    plain, scores = frames(), recipe.scores("kaldi", "vq")
    recipe.config(QUICK + "--vq.background=augmented\n--ubm.background=augmented\n--vq.norm=s")
    assert "data/kaldi/mfcc_vq/augmented" in worked_on(recipe.run_kaldi(corpus, "--stop-stage", 6))
    assert frames() > 3.5 * plain
    assert recipe.scores("kaldi", "vq") != scores
    recipe.config(QUICK + "--vq.background=augmentde")
    assert "did you mean augmented" in recipe.run_kaldi(corpus, ok=False).stderr


def test_a_silent_utterance_is_named_and_its_copies_are_not(recipe, corpus):
    soundfile.write(corpus / "audio/synthetic007-background01.wav", np.zeros(48000), 16000)
    recipe.config(QUICK + "--vq.background=augmented")
    said = recipe.run_kaldi(corpus, "--stop-stage", 1, systems="vq").stderr
    assert "Utterances without speech (1): synthetic007-background01." in said
