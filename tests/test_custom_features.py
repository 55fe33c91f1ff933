"""A user's own kind of feature: the manual's toy, run as the manual says."""

import json

import numpy as np
import pytest
import scipy.linalg
from running import ENVIRONMENT, QUICK, ROOT, Recipe, bagvox, code_blocks, worked_on
from synthetic_audio import babble

from bagvox.errors import BagvoxError
from bagvox.features import windowed_frames
from bagvox.features.sound import Sound
from bagvox.settings.conf import Settings

TOY, TOY_SETTINGS = code_blocks("docs/developing.md", after="## Adding a kind of feature")[:2]
GMM_SETTINGS = "--ubm_lpcc.like=ubm\n--ubm_lpcc.frontend=lpcc\n--gmm_lpcc.like=gmm_baseline\n--gmm_lpcc.ubm=ubm_lpcc\n"
SYSTEMS = "vq,vq_lpcc,gmm_lpcc"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Gives a function that installs a kind of feature under a name, and reads the toy's settings for it."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(name, code, more=""):
        (tmp_path / f"bagvox_features_{name}.py").write_text(code)
        (tmp_path / "my.conf").write_text(f"{TOY_SETTINGS}--lpcc.features={name}\n{more}")
        return Settings(ROOT / "conf", tmp_path / "my.conf")

    return install


def test_the_toy_gives_the_cepstra_of_linear_prediction(settings):
    installed = settings("checked", TOY)
    extraction, sound = installed.extraction("lpcc"), Sound(babble(1), 16000)
    values, voiced = extraction(sound)
    cepstra, expected_voiced = installed.extraction("mfcc_vq")(sound)
    assert values.shape == (len(cepstra), 17)
    assert np.array_equal(values[:, 0], cepstra[:, 0])
    assert np.array_equal(voiced, expected_voiced)

    number = np.argmax(values[:, 0])
    frame = windowed_frames(sound.at(extraction.mfcc.rate), extraction.mfcc)[number]
    lags = np.correlate(frame, frame, "full")[len(frame) - 1 :]
    first, second = scipy.linalg.solve_toeplitz(lags[:16], lags[1:17])[:2]
    assert values[number, 1:3] == pytest.approx([first, second + first**2 / 2], abs=1e-2)


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [("short", "frames[1:]", "one a frame"), ("infinite", "frames + np.inf", "not finite")],
)
def test_faulty_features_are_named(settings, name, result, message):
    code = TOY.replace("np.fft.irfft(log_spectra)[:, lags + 1]", result)
    with pytest.raises(BagvoxError, match=message):
        settings(name, code).extraction("lpcc")(Sound(babble(1), 16000))


def test_slips_in_the_settings_are_named(settings):
    with pytest.raises(BagvoxError, match=r"is bagvox_features_plp\.py on the PYTHONPATH"):
        settings("slip", TOY, "--lpcc.features=plp")
    with pytest.raises(BagvoxError, match="has no option ordre"):
        settings("slip", TOY, "--lpcc.features.ordre=3").check()
    with pytest.raises(BagvoxError, match="mfcc_vq has cepstra"):
        settings("slip", TOY, "--mfcc_vq.features.order=3").check()


def test_the_toy_serves_its_own_systems_is_exported_and_is_made_again_when_edited(tmp_path, demo):
    recipe, corpus = Recipe(tmp_path / "recipe"), demo.root / "data/demo"
    module = tmp_path / "mine/bagvox_features_lpcc.py"
    module.parent.mkdir()
    module.write_text(TOY)
    env = ENVIRONMENT | {"PYTHONPATH": str(module.parent)}
    recipe.config(f"{QUICK}{TOY_SETTINGS}{GMM_SETTINGS}--model.system=vq_lpcc\n")
    recipe.run_kaldi(corpus, systems=SYSTEMS, env=env)
    results, scores = recipe.results("kaldi"), recipe.scores("kaldi", "vq_lpcc")
    assert recipe.scores("kaldi", "vq") == pytest.approx(demo.scores("demo", "vq"))
    assert np.load(recipe.root / "exp/kaldi/vq_lpcc/codebooks.npz")["codebooks"].shape[-1] == 16
    assert max(results["verification"][name]["eer"] for name in ("vq_lpcc", "gmm_lpcc")) < 25
    assert {"--lpcc.features=lpcc", "--lpcc.features.order=16"} <= set(results["settings"])

    store = ["--model", recipe.root / "exp/kaldi/model", "--speakers", tmp_path / "store", "synthetic001"]
    test = corpus / "audio/synthetic001-test02.wav"
    bagvox("enroll", *store, *sorted(corpus.glob("audio/synthetic001-enroll*")), env=env)
    answer = json.loads(bagvox("verify", *store, test, "--json", env=env, ok=None).stdout)
    assert answer["score"] == pytest.approx(scores["synthetic001", test.stem], abs=1e-5)
    assert "'lpcc' is not installed" in bagvox("verify", *store, test, ok=False).stderr

    assert not worked_on(recipe.run_kaldi(corpus, "--stop-stage", 6, systems=SYSTEMS, env=env))
    module.write_text(TOY.replace("-2 * np.log", "-np.log"))
    redone = worked_on(recipe.run_kaldi(corpus, "--stop-stage", 6, systems=SYSTEMS, env=env))
    assert {"data/kaldi/lpcc/test", "exp/kaldi/vq_lpcc"} <= redone
    assert not {"data/kaldi/mfcc_vq/test", "exp/kaldi/vq"} & redone
