"""The Python interface on arrays: it is the recipe's own code."""

import io
import pickle
import re
import sys

import numpy as np
import pytest
import soundfile
from list_files import column, speaker_of
from llreval.cllr import cllr as reference_cllr
from running import QUICK, call, code_blocks
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from synthetic_audio import write_speech

from bagvox import corpus
from bagvox.api import BaggingVQ, BagvoxError, GmmUbm, Model, Speakers, Trials, cllr, det_points, eer, mfcc, min_dcf
from bagvox.evaluation.identification import elect


def test_the_manuals_page_runs(tmp_path):
    for speaker, take in np.ndindex(9, 4):
        write_speech(tmp_path / f"voices/{speaker}/{take}.wav", speaker, 0, 4)
    code = "\n".join(code_blocks("docs/python.md", "python")[:2])
    said = call(sys.executable, "-c", code, cwd=tmp_path).stdout
    assert [int(rate) >= 90 for rate in re.findall(r"identify (\d+)%", said)] == [True, True]
    assert "['0']" in said
    assert [float(rate) < 15 for rate in re.findall(r"EER ([\d.]+)%", said)] == [True, True]


def recordings(demo, part, frontend):
    names = column(demo.root / f"data/demo/{part}/utt2spk")
    return [mfcc(demo.root / f"data/demo/audio/{name}.wav", frontend=frontend) for name in names], names


def assert_scores_are_the_runs(estimator, frontend, demo, scores, tolerance):
    (enrolled, names), (tested, tests), (background, _) = (
        recordings(demo, part, frontend) for part in ("enroll", "test", "background")
    )
    estimator.fit(enrolled, list(map(speaker_of, names)), background)
    expected = [[scores[model, test] for model in estimator.classes_] for test in tests]
    np.testing.assert_allclose(estimator.decision_function(tested), expected, atol=tolerance)
    return estimator.score(tested, list(map(speaker_of, tests)))


@pytest.mark.parametrize(("system", "replicates"), [("vq", 1), ("vq_bagging", 10)])
def test_bagging_vq_gives_the_recipes_scores_and_identifications(demo, system, replicates):
    rate = assert_scores_are_the_runs(BaggingVQ(32, replicates), "mfcc_vq", demo, demo.scores("demo", system), 1e-4)
    assert 100 * rate == pytest.approx(demo.results("demo")["identification"][system]["accuracy"])


def test_gmm_ubm_gives_the_recipes_scores(demo, recipe):
    settings = "--ubm.num-iters=16\n--ubm.by-sex=false\n--gmm_bagging.resample=frame"
    recipe.config(QUICK + settings)
    recipe.run_kaldi(demo.root / "data/demo", "--stop-stage", 6, systems="gmm_baseline,gmm_bagging")
    for system, estimator in {
        "gmm_baseline": GmmUbm(32),
        "gmm_bagging": GmmUbm(32, 10, adapt="wmv", resample="frame"),
    }.items():
        assert_scores_are_the_runs(estimator, "mfcc_gmm", demo, recipe.scores("kaldi", system), 2e-3)


@pytest.mark.parametrize(("estimator", "option"), [(BaggingVQ(), "codewords"), (GmmUbm(), "components")])
def test_scikit_learns_habits(rng, estimator, option):
    labels = [7, 3, 5] * 4
    frames = [rng.normal(label, 1, (rng.integers(90, 200), 4)) for label in labels]
    with pytest.raises(NotFittedError):
        estimator.predict(frames)
    search = GridSearchCV(estimator, {option: np.array([2, 4]), "replicates": [1, 3]}, cv=2).fit(frames, labels)
    assert search.cv_results_["mean_test_score"].tolist() == [1] * 4
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (best.predict(frames).tolist(), best.classes_.tolist()) == (labels, [3, 5, 7])
    assert clone(best).get_params() == estimator.get_params() | search.best_params_


@pytest.mark.parametrize(
    ("options", "frames", "labels", "message"),
    [
        ({}, np.ones((2, 5)), [0, 1], "a list of arrays"),
        ({}, [np.ones((9, 2)), np.ones((9, 3))], [0, 1], "3 dimensions, not 2"),
        ({}, [np.ones((9, 2)), np.ones((0, 2))], [0, 1], "recording 1 has no frames"),
        ({}, [np.full((9, 2), np.nan)], [0], "NaN"),
        ({}, [np.ones((9, 2))], [0, 1], "1 recordings"),
        ({"codewords": 0}, [np.ones((9, 2))], [0], "between 1 and"),
        ({"codewords": 2.5}, [np.ones((9, 2))], [0], "a whole number"),
        ({"combine": "most"}, [np.ones((9, 2))], [0], "one of vote, mean"),
    ],
)
def test_bad_arrays_and_options_are_named(options, frames, labels, message):
    with pytest.raises(ValueError, match=message):
        BaggingVQ(**options).fit(frames, labels)


def test_a_majority_beats_the_mean_and_the_mean_breaks_a_tie():
    members = np.array([[[1, 1, 0, 0], [1, 1, 1, 0]], [[0, 0, 1, 9], [0, 0, 0, 99]]], float)
    assert elect(members).tolist() == [1, 0]


def test_the_figures_are_the_recipes(demo, rng):
    scores, labels = list(demo.scores("demo", "vq").values()), column(demo.root / "data/demo/trials", 2)
    reported, targets = demo.results("demo")["verification"]["vq"], np.array(labels) == "target"
    for form in (labels, targets, targets.astype(int), 2.0 * targets - 1):
        assert (eer(scores, form), min_dcf(scores, form)) == pytest.approx(
            (reported["eer"], reported["min_dcf"]), abs=1e-6
        )
    ratios = rng.normal(size=len(labels)) + 2 * targets
    assert cllr(ratios, labels) == pytest.approx(reference_cllr(ratios[targets], ratios[~targets]))
    assert np.array(det_points([1, 2, 3, 4], [0, 1, 0, 1])).tolist() == [[100, 50, 50, 0, 0], [0, 0, 50, 50, 100]]
    assert min_dcf([1, 2, 3, 4], [0, 1, 0, 1], p_target=0.5, c_miss=1) == 0.5
    for scores, labels in (([1, 2], [1, 1]), ([1, 2], [1, 2]), ([1, np.nan], [0, 1]), ([1, 2, 3], [0, 1])):
        with pytest.raises(ValueError, match=r"labels|NaN"):
            eer(scores, labels)


def test_audio_in_every_form_is_the_same(demo, tmp_path):
    first, path = sorted(demo.root.glob("data/demo/audio/synthetic000*"))[:2]
    model, (samples, rate) = Model(demo.root / "exp/demo/model"), soundfile.read(path)
    whole, stereo = soundfile.read(path, dtype="int16")[0], np.column_stack([samples, samples])
    expected, people = model.compare(first, path).score, Speakers(tmp_path, model)
    with path.open("rb") as file:
        arrays = (samples, samples.astype("f"), samples.tolist(), whole, whole.astype("i4") << 16, stereo, stereo.T)
        for audio in (str(path), file, io.BytesIO(path.read_bytes()), *((each, rate) for each in arrays)):
            assert np.array_equal(mfcc(audio), mfcc(samples, rate))
            assert model.compare(first, audio).score == expected
            people.enroll("Ada", audio)
    assert people.listing()["Ada"][1] == 1


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (np.zeros(9), r"a pair \(samples, rate\)"),
        ((16000, np.zeros(9)), r"a pair \(samples, rate\)"),
        (io.StringIO("text"), "opened with 'rb'"),
        (io.BytesIO(b"not audio"), "not readable as audio"),
        ((np.full(9, 9000.0), 16000), "from -1 to 1"),
        ((np.full(9, np.nan), 16000), "not numbers"),
        ((np.zeros(9, "u1"), 16000), "found uint8"),
        ((np.zeros(9), 16), "the rate is 16"),
    ],
)
def test_audio_that_would_be_misread_is_refused(audio, message):
    with pytest.raises(BagvoxError, match=message):
        mfcc(audio)


def test_trials_are_as_the_manual_says(tmp_path):
    trials = corpus.make_trials([("bo", "call-8", False), ("ada", "call-7", True)])
    trials.write(tmp_path / "trials")
    read = corpus.read_trials(tmp_path / "trials")
    assert isinstance(read, Trials)
    assert (corpus.Trials, len(read), read.models, read.targets.tolist()) == (Trials, 2, ["ada", "bo"], [False, True])
    assert list(read.subset(read.targets).pairs()) == [("ada", "call-7")]
