"""Nothing of the user's is lost, nothing stale passes for new, and what a release stored still opens."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from list_files import column, edit
from running import QUICK, ROOT, bagvox, call
from synthetic_audio import babble, write_speech

from bagvox.api import BagvoxError, Model, Speakers, adapt

SMALL = QUICK + "--best.ubms=ubm_linear\n--ubm_linear.num-gauss=16\n"


def test_without_labels_it_scores_and_new_runs_strand_no_store_and_no_file(recipe, corpus):
    edit(corpus / "trials", lambda lines: [line.rpartition(" ")[0] for line in lines])
    recipe.config(SMALL)
    recipe.run_kaldi(corpus, "--seed", 1, systems="best")
    model, audio = recipe.root / "exp/kaldi/model", sorted(corpus.glob("audio/synthetic000*"))
    Speakers(model / "people", Model(model)).enroll("Ada", *audio[:3])
    (model / "notes.txt").write_text("mine")
    before = Speakers(model / "people", Model(model)).verify("Ada", audio[3])
    assert (before.llr, before.accept) == (None, None)
    assert bagvox("compare", "--model", model, *audio[:2], ok=False).returncode == 3

    recipe.run_kaldi(corpus, "--seed", 0, systems="best")
    with pytest.raises(BagvoxError, match="use --model") as refusal:
        Speakers(model / "people", Model(model)).verify("Ada", audio[3])
    kept = recipe.root / re.search(r"use --model (\S+),", str(refusal.value))[1]
    assert Speakers(model / "people", Model(kept)).verify("Ada", audio[3]) == before
    (kept / "notes.txt").write_text("mine too")

    for seed in (1, 0):
        recipe.run_kaldi(corpus, "--seed", seed, systems="best")
    assert Speakers(model / "people", Model(kept)).verify("Ada", audio[3]) == before
    assert [(folder / "notes.txt").read_text() for folder in (model, kept)] == ["mine", "mine too"]
    assert len(list(kept.parent.iterdir())) == 2


def test_a_model_that_the_run_did_not_make_is_pointed_out(recipe, corpus):
    recipe.config(SMALL)
    assert "left from an earlier run" not in recipe.run_kaldi(corpus, systems="vq,best").stdout
    edit(corpus / "trials", lambda lines: lines[1:])
    assert "'model' is left from an earlier run" in recipe.run_kaldi(corpus, systems="vq").stdout
    assert "left from an earlier run" in (recipe.root / "exp/kaldi/report.html").read_text()
    assert "left from an earlier run" not in recipe.run_kaldi(corpus, systems="vq,best").stdout


def test_a_log_folder_keeps_what_is_not_a_jobs_log(recipe, corpus):
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    (notes := recipe.root / "data/kaldi/log/inspect.mine.log").write_text("mine")
    recipe.run_kaldi(corpus, "--stop-stage", 0, "--force", "true")
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", ["trials", "scores", "spk2person", "utt2person", "new", "link"])
def test_an_output_may_not_be_an_input(demo, tmp_path, name):
    data, scores = demo.root / "data/demo", demo.root / "exp/demo/scores/vq"
    sources = [data / "trials", scores, data / "enroll/spk2person", data / "test/utt2person", scores]
    for source, copy in zip(sources, ("trials", "scores", "spk2person", "utt2person", "new"), strict=True):
        shutil.copy(source, tmp_path / copy)
    (tmp_path / "link").hardlink_to(tmp_path / "scores")
    (tmp_path / "plot.pdf").symlink_to(name)
    before = (tmp_path / name).read_bytes()
    given = ["trials", "scores", "--spk2person", "spk2person", "--utt2person", "utt2person"]
    commands = [
        ["calibrate", *given, "--apply", "new", "--out", name],
        ["calibrate", *given, "--apply", "new", "--out", "fine", "--tippett", "plot"],
        ["evaluate", *given[:2], "new", *given[2:], "--det", "plot.png"],
    ]
    for command in commands:
        assert "would overwrite the input" in bagvox(*command, cwd=tmp_path, ok=False).stderr
    assert (tmp_path / name).read_bytes() == before


@pytest.fixture
def released(tmp_path):
    """The model and the store that 0.1.0 wrote, and the audio that it was given."""
    folder = shutil.copytree(ROOT / "tests/released/0.1.0", tmp_path / "released")
    for seed in range(4):
        soundfile.write(folder / f"{seed}.wav", babble(5, seed).astype("i2"), 16000)
    return folder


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


def test_the_released_steps_models_are_scored_and_then_replaced(released):
    def step(line):
        script, *arguments = line.split()
        return call(ROOT / f"steps/{script}.sh", "--config", "my.conf", *arguments, cwd=folder)

    folder = released / "folders"
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("".join(f"s{n} {released}/{n}.wav\n" for n in range(4)))
    (folder / "data/utt2spk").write_text("".join(f"s{n} s{n}\n" for n in range(4)))
    step("make_mfcc --frontend mfcc_vq data vq")
    step("make_mfcc data gmm")
    step("score_vq --systems vq_bagging . vq trials scoring")
    step("score_gmm --systems gmm_bagging speakers gmm trials scoring")
    step("combine_scores --systems vq_bagging,gmm_bagging scoring trials .")
    for system in ("vq_bagging", "gmm_bagging"):
        ours, theirs = (np.array(column(folder / side / system, 2), float) for side in ("scores", "expected"))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)
    assert "by hand" not in step("train_vq --systems vq_bagging vq vq .").stderr
    assert json.loads((folder / "vq_bagging/model.json").read_text())["format_version"] == 2
