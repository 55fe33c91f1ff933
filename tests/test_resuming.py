"""A run redoes what is stale and nothing else."""

import shutil

import numpy as np
import pytest
from list_files import edit
from running import QUICK, TINY, worked_on

from bagvox.fingerprints import fingerprint


def test_running_again_does_no_work(demo):
    def times():
        return {path: path.stat().st_mtime_ns for path in demo.root.glob("[de]*/demo/**/*") if path.is_file()}

    before = times()
    again = demo.run()
    assert not worked_on(again)
    assert again.stdout == demo.first.stdout
    assert {path.name for path, time in times().items() if before.get(path) != time} <= {
        "options.json",
        "exp.lock",
        "data.lock",
    }


def test_a_change_redoes_just_what_depends_on_it(recipe, corpus):
    def redone(*arguments):
        found = worked_on(recipe.run_kaldi(corpus, "--stop-stage", 6, *arguments))
        return {name.replace("/kaldi", "") for name in found}

    assert len(redone()) == 13
    assert redone("--nj", 1) == set()
    recipe.config(QUICK + "--vq.codewords=8")
    assert redone() == {"exp/vq", "exp/scoring/vq", "exp"}
    recipe.config(QUICK + "--vq.codewords=8\n--gmm_baseline.relevance-factor=4")
    assert redone() == {"exp/scoring/gmm_bagging", "exp"}
    edit(corpus / "trials", lambda lines: lines[1:])
    assert redone() == {"data", "exp/scoring/vq", "exp/scoring/gmm_bagging", "exp"}

    before = recipe.scores("kaldi", "vq")
    shutil.copy2(corpus / "audio/synthetic001-test00.wav", corpus / "audio/synthetic000-test01.wav")
    scoring = {"exp/scoring/vq", "exp/scoring/gmm_bagging", "exp"}
    assert redone() == {"data", "data/mfcc_vq/test", "data/mfcc_gmm/test"} | scoring
    changed = {test for (model, test), score in recipe.scores("kaldi", "vq").items() if score != before[model, test]}
    assert changed == {"synthetic000-test01"}

    (recipe.root / "exp/kaldi/ubm/final.dubm").unlink()
    assert redone() == {"exp/ubm"}
    assert redone("--stage", 6, "--force", "true") == scoring


def test_stage_continues_the_latest_run_and_names_a_stale_stage(recipe, corpus):
    recipe.run_kaldi(corpus, "--stop-stage", 2, "--seed", 5)
    refused = recipe.run("--stage", 5, ok=False).stderr
    assert "Continuing the latest run, exp/kaldi" in refused
    assert "stage 4 (UBM) is missing or out of date" in refused
    assert "stage 2 (VQ)" in recipe.run("--stage", 3, "--seed", 6, ok=False).stderr
    done = recipe.run("--stage", 3)
    assert "Stage 2" not in done.stderr
    assert recipe.results("kaldi")["seed"] == 5
    assert "synthesising" in recipe.run("--stop-stage", 0, "--config", recipe.config(TINY, "tiny.conf")).stderr


def test_an_exp_refuses_another_corpus_but_forgets_a_mistyped_one(recipe, corpus, tmp_path):
    assert "not a directory" in recipe.run_kaldi(tmp_path / "typo", ok=False).stderr
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    other = shutil.copytree(corpus, tmp_path / "other")
    assert f"belongs to --corpus-dir {corpus}" in recipe.run_kaldi(other, ok=False).stderr
    assert "belongs to --corpus kaldi" in recipe.run("--corpus", "demo", "--exp", "exp/kaldi", ok=False).stderr


def test_the_command_line_beats_the_config_file(recipe, corpus):
    recipe.config(QUICK + "seed=3\nstop_stage=7\n")
    recipe.run_kaldi(corpus, systems="vq")
    assert recipe.results("kaldi")["seed"] == 3
    assert not (recipe.root / "exp/kaldi/report.html").exists()
    recipe.run_kaldi(corpus, "--seed", 4, systems="vq")
    assert recipe.results("kaldi")["seed"] == 4


def test_a_failed_job_shows_its_cause_and_its_log(recipe, corpus):
    recipe.config(QUICK + "--mfcc_gmm.mfcc.allow-downsample=false")
    said = recipe.run_kaldi(corpus, systems="gmm_baseline", ok=False).stderr
    assert "is at 16000 Hz, not 8000" in said
    assert "Stage 1 (features) failed" in said
    assert "16000 Hz" in (recipe.root / said.partition("see the log ")[2].splitlines()[0]).read_text()


def test_a_slip_is_forgotten_but_a_config_cannot_change_the_corpus(recipe, corpus, tmp_path):
    assert "needs --corpus too" in recipe.run("--corpus-dir", corpus, ok=False).stderr
    recipe.run("--stop-stage", 0, "--config", recipe.config(TINY, "tiny.conf"))
    recipe.run("--stop-stage", 0, "--config", recipe.config(f"corpus=kaldi\ncorpus_dir={corpus}"))
    recipe.config(f"corpus=kaldi\ncorpus_dir={shutil.copytree(corpus, tmp_path / 'other')}")
    assert "belongs to --corpus-dir" in recipe.run("--stage", 0, ok=False).stderr


def test_a_fingerprint_sees_all_of_an_array_and_refuses_what_it_cannot_see():
    zeros = np.zeros(10_000)
    variants = [zeros, np.eye(1, 10_000, 5000)[0], zeros.reshape(100, 100), zeros.astype(int)]
    assert len({fingerprint(each) for each in variants}) == 4
    assert fingerprint(zeros) == fingerprint(np.zeros(20_000)[::2])
    for opaque in (object(), {1, 2}, np.array([None])):
        with pytest.raises(TypeError):
            fingerprint(opaque)
