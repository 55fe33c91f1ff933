"""Slices of real speech. Whole-corpus figures are in docs/results.md."""

import shutil
import sys

import pytest
from support import call, edit


@pytest.fixture(scope="module")
def corpora(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("corpora")
    call(sys.executable, shared / "speech/make_corpora.py", out)
    yield out
    shutil.rmtree(out)


def test_vq_identifies_the_speakers_of_the_timit_shaped_tree(recipe, corpora):
    recipe.run("--corpus", "timit", "--corpus-dir", corpora / "TIMIT", "--systems", "main")
    results = recipe.results("timit")
    assert results["protocol"]["identification_tests"] == 310
    assert min(results["identification"][name]["accuracy"] for name in ("vq", "vq_bagging")) >= 93
    assert results["verification"]["best"]["verdict"] == "helps"


def test_all_systems_verify_across_chapters(recipe, corpora, tmp_path):
    women = shutil.copytree(corpora / "chapters", tmp_path / "women")
    sexes = dict(map(str.split, (women / "enroll/spk2gender").read_text().splitlines()))
    edit(women / "trials", lambda lines: [line for line in lines if sexes[line.split()[0]] == "f"])
    config = recipe.config("--ubm.num-gauss=256\n--ubm.num-iters=8")
    recipe.run("--corpus", "kaldi", "--corpus-dir", women, "--config", config, "--systems", "main")
    results = recipe.results("kaldi")
    eer = {name: entry["eer"] for name, entry in results["verification"].items()}
    assert results["protocol"]["people"] == 20
    assert max(eer.values()) < 25
    assert abs(eer["gmm_bootstrap"] - eer["gmm_baseline"]) < 1
    assert eer["best"] < 0.6 * eer["gmm_baseline"]
    assert all(
        entry["false_accept"] < results["calibration"]["best"]["supported"]
        for entry in results["model"]["held_out"].values()
    )
