"""What a release stored still opens, and gives the same answers."""

import json
import os
import shutil
import sqlite3

import numpy as np
import pytest
import soundfile
from list_files import column
from running import ROOT, call
from synthetic_audio import babble, write_speech

from bagvox.api import BagvoxError, Model, Speakers, adapt
from bagvox.files import digest


def copy_of_release(version, tmp_path):
    """The models and stores that a release wrote, and the audio that it was given."""
    folder = shutil.copytree(ROOT / "tests/released" / version, tmp_path / "released")
    for seed in range(4):
        soundfile.write(folder / f"{seed}.wav", babble(5, seed).astype("i2"), 16000)
    return folder


@pytest.fixture
def released(tmp_path):
    return copy_of_release("0.1.0", tmp_path)


def test_members_from_another_model_are_refused(demo, released, tmp_path):
    new = shutil.copytree(demo.root / "exp/demo/model", tmp_path / "new")
    for model in (new, released / "model"):
        shutil.copy(model / "member.1.npz", model / "member.2.npz")
        with pytest.raises(BagvoxError, match="from another model"):
            Model(model)
        (model / "member.2.npz").unlink()
        with pytest.raises(BagvoxError, match="missing"):
            Model(model)


def test_a_released_model_and_store_give_their_scores_and_no_promise(released, rng):
    expected, people = (
        json.loads((released / "expected.json").read_text()),
        Speakers(released / "store", Model(released / "model")),
    )
    assert people.listing() == {name: tuple(entry) for name, entry in expected["listing"].items()}
    people.enroll("Bob", released / "3.wav")  # this makes it a store of the present version
    for name, score in expected["scores"].items():
        decision = people.verify(name, released / "3.wav")
        assert decision.score == pytest.approx(score, abs=1e-3)
        assert (decision.accept, decision.llr, decision.false_accept) == (None, None, None)
        assert "bagvox adapt" in decision.notes[-1]
    assert people.identify(released / "0.wav", closed_set=True).name == "Ada"
    soundfile.write(released / "hiss.wav", [0] * 4800 + list(rng.normal(0, 0.003, 80000)), 16000)
    with pytest.raises(BagvoxError, match=r"0\.00 s of speech"):
        people.verify("Ada", released / "hiss.wav")


def test_a_released_store_gets_decisions_from_an_adapted_model(released, tmp_path):
    for speaker in range(12):
        for session in (0, 1):
            write_speech(tmp_path / f"voices/{speaker}/{session}/a.wav", speaker, session, 8)
    people = Speakers(released / "store", adapt(Model(released / "model"), tmp_path / "voices", tmp_path / "new").model)
    soundfile.write(tmp_path / "part.wav", babble(5, 0)[8000:].astype("i2"), 16000)
    assert [people.verify(name, tmp_path / "part.wav").accept for name in ("Ada", "李白")] == [True, False]
    people.enroll("Ada", tmp_path / "part.wav")
    assert people.listing()["Ada"][1] == 2


def assert_same_answers(folder, name, model, same=("score", "spread", "llr", "threshold", "false_accept")):
    expected = json.loads((folder / "expected.json").read_text())[name]
    people = Speakers(folder / name / "store", model)
    assert people.listing() == {person: tuple(entry) for person, entry in expected["listing"].items()}
    for _ in ("as it was stored", "after a change"):
        for person, fields in expected["decisions"].items():
            decision = people.verify(person, folder / "3.wav")
            assert decision.accept == fields["accept"]
            for field in same:
                assert getattr(decision, field) == (fields[field] and pytest.approx(fields[field], rel=1e-3, abs=1e-3))
        people.enroll("Bob", folder / "3.wav")


@pytest.mark.parametrize("system", ["best", "vq_bagging", "gmm_bagging", "neural_plda_bagging"])
def test_the_models_and_stores_of_0_2_0_give_their_decisions(tmp_path, system):
    folder = copy_of_release("0.2.0", tmp_path)
    assert_same_answers(folder, system, Model(folder / system / "model"))


@pytest.mark.parametrize("with_an_old_onnxruntime", [False, True])
def test_a_store_of_0_2_0s_ready_model_gives_its_decisions(tmp_path, monkeypatch, with_an_old_onnxruntime):
    if not (network := os.environ.get("BAGVOX_TEST_NETWORK")):
        pytest.skip("needs the maintainers' copy of CAM++ in BAGVOX_TEST_NETWORK")
    monkeypatch.setenv("BAGVOX_PRETRAINED", network)
    folder = copy_of_release("0.2.0", tmp_path)
    if with_an_old_onnxruntime:  # the network was then not recognised, and went by its file
        database = sqlite3.connect(folder / "ready/store/speakers.db", isolation_level=None)
        database.execute("UPDATE model SET id = ?", [f"{digest(Model().network_file)[:12]}-povey"])
        database.close()
    assert_same_answers(folder, "ready", Model(), same=("score", "spread", "false_accept"))  # its calibration is new


def test_a_model_opens_with_its_own_network_though_another_onnxruntime_took_its_probe(tmp_path):
    model = copy_of_release("0.2.0", tmp_path) / "neural_plda_bagging/model"
    description = json.loads((model / "model.json").read_text())
    description["probe"] = [1.014 * value for value in description["probe"]]
    (model / "model.json").write_text(json.dumps(description))
    assert Model(model).id == description["space_id"]


def test_the_steps_models_of_0_2_0_are_scored_and_then_replaced(tmp_path):
    def step(line, ok=True):
        script, *arguments = line.split()
        return call(ROOT / f"steps/{script}.sh", "--config", "my.conf", *arguments, cwd=folder, ok=ok)

    folder = copy_of_release("0.2.0", tmp_path) / "folders"
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("".join(f"s{n} {folder.parent}/{n}.wav\n" for n in range(4)))
    (folder / "data/utt2spk").write_text("".join(f"s{n} s{n}\n" for n in range(4)))
    step("make_mfcc --frontend mfcc_vq data vq")
    step("make_mfcc data gmm")
    step("score_vq --systems vq_bagging . vq trials scoring")
    step("adapt_speakers --systems gmm_bagging ubm gmm again")
    for speakers in ("speakers", "again"):
        step(f"score_gmm --systems gmm_bagging {speakers} gmm trials scoring")
        step("combine_scores --systems vq_bagging,gmm_bagging scoring trials .")
        for system in ("vq_bagging", "gmm_bagging"):
            ours, theirs = (np.array(column(folder / side / system, 2), float) for side in ("scores", "expected"))
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)
    said = step("train_vq --systems vq_bagging vq vq .").stderr
    assert "enrolling 4 speakers" in said
    assert "by hand" not in said
