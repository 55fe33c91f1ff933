"""A whole run on the tiny demo, checked against plain formulas."""

import json
import sys

import numpy as np
import pytest
from formulas import naive_distortion, naive_map, naive_ratio
from list_files import edit, read_matrices, read_vectors
from llreval.pav_rocch import PAV, ROCCH
from running import PAPER_SYSTEMS, QUICK, ROOT

from bagvox.features.processing import Processing
from bagvox.kaldi.dubm import read_dubm
from bagvox.maths.bootstrap import draw_counts
from bagvox.maths.mixture import Gmm
from bagvox.recipe import ubm_training
from bagvox.recipe.context import Context
from bagvox.recipe.jobs.dispatch import Jobs
from bagvox.settings.conf import Settings
from bagvox.steps import train_ubm

SPEAKER = "synthetic001"


def features(demo, frontend, part, processing):
    """Each utterance's processed speech frames, and its voice activity."""
    folder = demo.root / "data/demo" / frontend / part
    cepstra, vad = read_matrices(f"scp:{folder}/feats.scp"), read_vectors(f"scp:{folder}/vad.scp")
    return {name: (processing(cepstra[name], vad[name] > 0), vad[name] > 0) for name in cepstra}


def test_the_promised_files(demo):
    exp, trials = demo.root / "exp/demo", (demo.root / "data/demo/trials").read_text().splitlines()
    for name in ("vq/model.json", "vq_bagging/model.json", "ubm/final.dubm", "speakers/model.json", "det.pdf"):
        assert (exp / name).stat().st_size
    assert (exp / "det.png").read_bytes().startswith(b"\x89PNG")
    assert len(list((exp / "ubm/log").glob("train_ubm.*.log"))) == 2
    for system in PAPER_SYSTEMS:
        assert list(demo.scores("demo", system)) == [tuple(line.split()[:2]) for line in trials]
        assert f"\n{system} " in demo.first.stdout
    assert demo.first.stdout.endswith("exp/demo/report.html\n")


def test_every_output_says_that_it_is_synthetic(demo):
    exp = demo.root / "exp/demo"
    for text in (demo.first.stdout, (exp / "report.html").read_text(), (exp / "results.json").read_text()):
        assert "SYNTHETIC" in text
        assert "--corpus-dir" in text
    assert all("synthetic" in line for line in (exp / "scores/vq").read_text().splitlines())


def test_the_figures_are_those_of_the_score_files(demo):
    results = demo.results("demo")
    for system in PAPER_SYSTEMS:
        scores, entry = demo.scores("demo", system), results["verification"][system]
        labels = np.array([test.startswith(model) for model, test in scores], int)
        assert entry["eer"] == pytest.approx(100 * ROCCH(PAV(np.array([*scores.values()]), labels)).EER(), abs=1e-3)
        assert entry["eer_ci"][0] <= entry["eer"] < entry["eer_ci"][1]
    scores = demo.scores("demo", "gmm_baseline")
    winners = {test: model for model, test in sorted(scores, key=scores.get)}
    rate = 100 * np.mean([test.startswith(model) for test, model in winners.items()])
    assert results["identification"]["gmm_baseline"]["accuracy"] == pytest.approx(rate)
    assert (results["protocol"]["people"], results["protocol"]["chance"]) == (6, pytest.approx(100 / 6))


def test_gmm_scores_equal_naive_map_and_separately_scored_replicates(demo):
    processing, ubm = Processing(rasta=True, delta_order=1), read_dubm(demo.root / "exp/demo/ubm/final.dubm")
    own = [pair for name, pair in features(demo, "mfcc_gmm", "enroll", processing).items() if name.startswith(SPEAKER)]
    frames, voiced = (np.concatenate(parts) for parts in zip(*own, strict=True))
    segment = (np.arange(len(voiced)) * 12 // len(voiced))[voiced]
    draws = [frames.repeat(counts[segment], axis=0) for counts in draw_counts(12, 10, 0, SPEAKER)]
    mean = np.mean([naive_map(ubm, draw, "m", 16).means for draw in draws], axis=0)
    models = {
        "gmm_baseline": [naive_map(ubm, frames, "m", 16)],
        "gmm_baseline_full": [naive_map(ubm, frames, "wmv", 16)],
        "gmm_bootstrap": [Gmm(ubm.weights, mean, ubm.variances)],
        "gmm_bagging": [naive_map(ubm, draw, "wmv", 16) for draw in draws],
    }
    for test, (tested, _) in features(demo, "mfcc_gmm", "test", processing).items():
        for system, replicates in models.items():
            ratios = [naive_ratio(ubm, model, tested, 5) for model in replicates]
            assert len(set(ratios)) == len(ratios)
            assert demo.scores("demo", system)[SPEAKER, test] == pytest.approx(np.mean(ratios), abs=2e-4)


def test_vq_codebooks_fit_their_draws_and_give_the_scores(demo):
    enrolled = features(demo, "mfcc_vq", "enroll", Processing())
    frames = np.concatenate([frames for name, (frames, _) in enrolled.items() if name.startswith(SPEAKER)])
    stored = dict(np.load(demo.root / "exp/demo/vq_bagging/codebooks.npz"))
    codebooks = stored["codebooks"][1]
    assert codebooks.shape == (10, 32, 12)
    for codebook, counts in zip(codebooks, draw_counts(len(frames), 10, 0, SPEAKER), strict=True):
        assert 0.3 < (counts == 0).mean() < 0.44
        assert naive_distortion(frames, codebook, counts == 0) > 1.2 * naive_distortion(frames, codebook, counts)
    for test, (tested, _) in features(demo, "mfcc_vq", "test", Processing()).items():
        expected = naive_distortion(tested, stored["background"]) - np.mean(
            [naive_distortion(tested, c) for c in codebooks]
        )
        assert demo.scores("demo", "vq_bagging")[SPEAKER, test] == pytest.approx(expected, abs=0.01)


def test_kaldi_makes_our_features_from_our_data_directory(demo, kaldi, tmp_path):
    folder = demo.root / "data/demo/mfcc_gmm/enroll"
    kaldi("compute-mfcc-feats", f"--config={folder}/conf/mfcc.conf", f"scp:{folder}/wav.scp", f"ark:{tmp_path}/feats")
    kaldi("compute-vad", f"--config={folder}/conf/vad.conf", f"scp:{folder}/feats.scp", f"ark:{tmp_path}/vad")
    ours, theirs = read_matrices(f"scp:{folder}/feats.scp"), read_matrices(f"ark:{tmp_path}/feats")
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(list(ours.values()), list(theirs.values()), atol=0.01)
    assert np.array_equal(
        *([*read_vectors(each).values()] for each in (f"scp:{folder}/vad.scp", f"ark:{tmp_path}/vad"))
    )


def test_the_ubm_is_two_halves_or_pooled_and_shrinks_aloud(demo, recipe, corpus):
    parts = json.loads((demo.root / "exp/demo/ubm/model.json").read_text())["parts"]
    assert {name: part["components"] for name, part in parts.items()} == {"male": 16, "female": 16}
    edit(corpus / "background/spk2gender", lambda lines: lines[1:])
    recipe.config(
        QUICK + "--ubm.num-gauss=2048\n--best.ubms=ubm_linear\n--ubm_linear.num-gauss=8\n--ubm_linear.by-sex=true"
    )
    said = recipe.run_kaldi(corpus, systems="gmm_baseline,best").stdout
    assert "- The UBM is one pooled mixture" in said
    assert "- ubm_linear: The UBM is one pooled mixture" in said
    assert "ubm_linear: The UBM has" not in said
    assert "has 32 components, not 2048" in said
    assert read_dubm(recipe.root / "exp/kaldi/ubm/final.dubm").size == 32


def test_scores_depend_on_neither_jobs_nor_other_trials_nor_labels(demo, recipe, corpus, rng):
    kept = rng.permutation((corpus / "trials").read_text().splitlines())[:40]
    kept = [line for line in kept if "test00" not in line]  # so some tests are gone altogether
    swapped = {"target": "nontarget", "nontarget": "target"}
    edit(corpus / "trials", lambda _: [f"{m} {t} {swapped[label]}" for m, t, label in map(str.split, kept)])
    (corpus / "test/utt2person").unlink()
    recipe.run_kaldi(corpus, "--nj", 3, "--stop-stage", 6, systems="main")
    for system in [*PAPER_SYSTEMS, "best"]:
        scores = recipe.scores("kaldi", system)
        assert list(scores) == [tuple(line.split()[:2]) for line in kept]
        assert scores.items() <= demo.scores("demo", system).items()


def test_em_spread_over_many_jobs_gives_the_same_ubm(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(ubm_training, "MIN_SHARED_WORK", 0)
    monkeypatch.setenv("BAGVOX_PYTHON", sys.executable)
    context = Context(ROOT, Settings(ROOT / "conf", demo.root / "my.conf"), Jobs("run_local.sh", 3, ROOT))
    train_ubm.run(context, demo.root / "data/demo/mfcc_gmm/background", tmp_path, "ubm", 0)
    assert len(list(tmp_path.glob("log/acc.2.*.log"))) == 3
    assert (tmp_path / "final.dubm").read_bytes() == (demo.root / "exp/demo/ubm/final.dubm").read_bytes()


def test_segments_cut_the_audio(demo, recipe, corpus):
    names = [line.split()[0] for line in (corpus / "test/utt2spk").read_text().splitlines()]
    (corpus / "test/segments").write_text("".join(f"{name} {name} 0.5 1.73\n" for name in names))
    recipe.run_kaldi(corpus, "--stop-stage", 1, systems="vq")
    whole = read_matrices(f"scp:{demo.root}/data/demo/mfcc_vq/test/feats.scp")
    cut = read_matrices(f"scp:{recipe.root}/data/kaldi/mfcc_vq/test/feats.scp")
    np.testing.assert_allclose([cut[name] for name in names], [whole[name][50:171] for name in names], atol=1e-3)
