"""Slices of real speech. Whole-corpus figures are in docs/results.md."""

import itertools
import os
import shutil
import sys

import numpy as np
import pytest
import soundfile
from accept_rates import accepted, two_longest
from running import Recipe, call

from bagvox.api import Model, adapt


@pytest.fixture(scope="module")
def corpora(shared, tmp_path_factory):
    if not os.environ.get("BAGVOX_TEST_CORPORA"):
        pytest.skip("runs the recipe on hours of speech; set BAGVOX_TEST_CORPORA=1 for that")
    out = tmp_path_factory.mktemp("corpora")
    call(sys.executable, shared / "speech/make_conditions.py", out)
    yield out
    shutil.rmtree(out)


def test_vq_identifies_the_speakers_of_the_timit_shaped_tree(recipe, corpora):
    recipe.run("--corpus", "timit", "--corpus-dir", corpora / "TIMIT", "--systems", "main")
    results = recipe.results("timit")
    assert results["protocol"]["identification_tests"] == 310
    assert min(results["identification"][name]["accuracy"] for name in ("vq", "vq_bagging")) >= 93
    assert results["verification"]["best"]["verdict"] == "helps"


@pytest.fixture(scope="module")
def chapters(corpora, tmp_path_factory):
    recipe = Recipe(tmp_path_factory.mktemp("chapters") / "recipe")
    config = recipe.config("--ubm.num-gauss=256\n--ubm.num-iters=8")
    recipe.run("--corpus", "kaldi", "--corpus-dir", corpora / "chapters", "--config", config, "--systems", "main")
    yield recipe
    shutil.rmtree(recipe.root)


@pytest.fixture(scope="module")
def model(chapters):
    return Model(chapters.root / "exp/kaldi/model")


def test_all_systems_verify_across_chapters(chapters):
    results = chapters.results("kaldi")
    eer = {name: entry["eer"] for name, entry in results["verification"].items()}
    assert results["protocol"]["people"] == 40
    assert max(eer.values()) < 25
    assert abs(eer["gmm_bootstrap"] - eer["gmm_baseline"]) < 1
    assert eer["best"] < 0.5 * eer["gmm_baseline"]
    held_out = [entry["false_accept"] for entry in results["model"]["held_out"].values()]
    assert len(held_out) == 4
    assert max(held_out) < 1


@pytest.mark.parametrize("row", ["clean", "hiss", "rain", "room", "11 kHz", "8 bits", "beep"])
def test_strangers_who_share_a_condition_are_not_accepted(model, corpora, shared, tmp_path, monkeypatch, row):
    monkeypatch.syspath_prepend(shared / "speech")
    import strangers

    treatment = {
        "clean": lambda speech: speech,
        "hiss": strangers.noisy(np.random.default_rng(0).normal(size=96000), 20),
        "rain": strangers.noisy(strangers.read(min(shared.glob("speech/noise/rain*"))), 10),
        "room": strangers.in_room(strangers.read(shared / "speech/rooms/TerrysTypingRoom.flac")),
        "11 kHz": lambda speech: strangers.through(11025, speech),
        "8 bits": lambda speech: np.round(speech * 128) / 128,
        "beep": lambda speech: np.r_[strangers.tone(1000, 0.5), speech],
    }[row]
    people = strangers.treat(strangers.readers(corpora / "other/dev-other"), treatment)
    files = [[tmp_path / f"{n}-{take}.wav" for take in (0, 1)] for n in range(len(people))]
    for path, samples in zip(itertools.chain(*files), itertools.chain(*people), strict=True):
        soundfile.write(path, np.clip(samples, -1, 0.999), 16000)
    false, true = accepted(model, files)
    assert false <= 2
    if row in ("clean", "beep"):  # in the others, the model may give no decision at all
        assert true >= 55


@pytest.mark.parametrize("folder", ["an4", "speechocean/adults", "speechocean/children"])
def test_nor_are_strangers_of_other_kinds(model, shared, folder):
    false, true = accepted(model, two_longest(shared / "speech" / folder))
    assert false <= 2
    assert true >= 15


def test_real_noises_are_refused(model, shared):
    noises = sorted(shared.glob("speech/noise/*.flac"))
    assert len(noises) == 29
    assert max(model.voiceprint(path).seconds for path in noises) < 1


def test_adapted_on_half_of_the_children_it_recognises_the_other_half(model, shared, tmp_path):
    children = shared / "speech/speechocean/children"
    for folder in sorted(children.iterdir())[::2]:
        shutil.copytree(folder, tmp_path / "voices" / folder.name)
    made = adapt(model, tmp_path / "voices", tmp_path / "model")
    false, true = accepted(made.model, two_longest(children)[1::2])
    assert false <= made.supported < 3.5
    assert true >= 30


@pytest.mark.parametrize("row", ["alone", "after the same prompt", "with the same host", "a television in the pauses"])
def test_best_notices_a_second_talker(model, corpora, shared, monkeypatch, row):
    monkeypatch.syspath_prepend(shared / "speech")
    import talkers

    monkeypatch.setattr(talkers, "rng", np.random.default_rng(0))
    third, *people = talkers.readers(corpora / "other/dev-other")[:16]
    files = [(talkers.SHARED[row](person[0], third[0]).clip(-1, 1), 16000) for person in people]
    several = sum(len(model.talkers(file)) > 1 for file in files)
    assert several <= 2 if row == "alone" else several >= 13
