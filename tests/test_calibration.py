"""Score normalisation, calibration and thresholds."""

import json
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
from formulas import random_gmm
from list_files import column
from llreval.cllr import cllr
from running import QUICK, ROOT, bagvox, call
from scipy.linalg import fractional_matrix_power
from sklearn.linear_model import LogisticRegression

from bagvox.evaluation.calibration import Calibration, fit_calibration
from bagvox.evaluation.calibration_figures import label
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.cross_validation import CrossValidation, Labelled
from bagvox.evaluation.people import find_people
from bagvox.evaluation.thresholds import Thresholds
from bagvox.features.frontend import FrameFrontEnd
from bagvox.maths.adaptation import map_adapt
from bagvox.recipe.cohorts import cohort_speakers
from bagvox.recogniser.calibration.cuts import Design
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.report.summary import calibration_remarks
from bagvox.research.coverage import WORLDS, simulated_trials
from bagvox.systems import Background
from bagvox.systems import supervector as kind
from bagvox.systems.comparison import Comparison
from bagvox.systems.normalisation import cohort_tests
from bagvox.trials.reading import read_scores
from bagvox.trials.trial_list import make_trials, write_scores

OPTIONS = EvaluationOptions(resamples=200)


def simulated(people, rng, world="a tenth of the people are goats"):
    trials = simulated_trials(people)
    return label(trials, find_people(trials, {}, {}), WORLDS[world].draw(trials, people, rng)[0])


def test_supervector_scores_match_the_formula(rng, monkeypatch):
    monkeypatch.setattr(kind, "MIN_COHORT", 1)
    ubm = random_gmm(rng, 6, 3)
    speech = [rng.normal(3 + rng.normal(size=3), 2, (80, 3)).astype("f") for _ in range(14)]
    pieces = [(each, np.ones(80, bool)) for each in speech]
    system = kind.KIND(name="", kind="", ubms=("",), relevance_factor=4, rank=99, norm="as", norm_top=3)
    scorer = system.scorer(system, FrameFrontEnd.as_given(3), asdict(ubm), 0)
    fitted = scorer.fit(Background([pieces[2 * n :][:2] for n in range(6)], 960))
    scorer = replace(scorer, state=scorer.state | fitted)
    ours = Comparison(scorer, scorer.cohort(), scorer.represent([pieces[13:]])).scores(
        [pieces[12:13]], [""], np.ones((1, 1), bool)
    )

    def supervector(frames):
        shift = map_adapt(ubm, ubm.statistics(frames)[0][0], "m", 4).means - ubm.means
        vector = (shift * np.sqrt(ubm.weights[:, None] / ubm.variances)).ravel()
        return vector / np.linalg.norm(vector)

    chunks = np.array([supervector(each) for each in speech[:12]])
    own = chunks.reshape(6, 2, -1).mean(axis=1).repeat(2, axis=0)
    rows = chunks - own + 0.5 * (6 / 250) ** 0.5 * (own - chunks.mean(0))  # within speakers, and a little between
    scatter = rows.T @ rows
    whitening = fractional_matrix_power(scatter + np.trace(scatter) / 12 * np.eye(18), -0.5).real
    cohort = [np.concatenate(speech[n : n + 2]) for n in range(0, 12, 2)]
    vectors = np.array([whitening @ (supervector(each) - chunks.mean(0)) for each in (*speech[12:], *cohort)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.sort(vectors[:2] @ vectors[2:].T)[:, -4:-1]  # the very nearest may be the speaker
    expected = np.mean((vectors[0] @ vectors[1] - nearest.mean(1)) / nearest.std(1))
    assert ours.item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("base", ["vq", "gmm_baseline"])
def test_each_norm_is_its_formula_on_the_cohorts_scores(demo, recipe, corpus, base):
    recipe.config(
        QUICK
        + "".join(
            f"--{n}_norm.like={base}\n--{n}_norm.norm={n}\n--{n}_norm.norm-top=4\n" for n in ("z", "t", "s", "as")
        )
    )
    recipe.run_kaldi(corpus, "--stop-stage", 6, systems=f"{base},z_norm,t_norm,s_norm,as_norm")
    raw = recipe.scores("kaldi", base)
    assert raw == demo.scores("demo", base)

    def plain_scores(name, enroll, test):
        """Of every pair, by the steps that know nothing of cohorts."""
        features, out = recipe.root / "data/kaldi" / ("mfcc_vq" if base == "vq" else "mfcc_gmm"), recipe.root / name
        pairs = [(m, t) for m in column(features / enroll / "spk2utt") for t in column(features / test / "utt2spk")]
        make_trials((*pair, None) for pair in pairs).write(out / "trials")
        start = features / "background" if base == "vq" else recipe.root / "exp/kaldi/ubm"
        first, second = ("train_vq", "score_vq") if base == "vq" else ("adapt_speakers", "score_gmm")
        call(ROOT / f"steps/{first}.sh", "--systems", base, start, features / enroll, out)
        call(ROOT / f"steps/{second}.sh", "--systems", base, out, features / test, out / "trials", out / "scoring")
        return np.array(pairs), np.load(out / "scoring" / base / "members.npy")[:, 0]

    sides = plain_scores("z", "enroll", "background"), plain_scores("t", "background", "test")
    for (model, test), score in raw.items():
        z, t = (np.sort(sides[n][1][sides[n][0][:, n] == name]) for n, name in enumerate((model, test)))
        by = [(score - each.mean()) / each.std() for each in (z, t, z[-4:], t[-4:])]
        ours = [recipe.scores("kaldi", f"{norm}_norm")[model, test] for norm in ("z", "t", "s", "as")]
        assert ours == pytest.approx([by[0], by[1], np.mean(by[:2]), np.mean(by[2:])], rel=1e-3, abs=1e-3)


def test_with_ample_data_it_is_logistic_regression(rng):
    targets = rng.random(40_000) < 0.3
    scores = (rng.normal(size=(40_000, 2)) + np.outer(targets, [1.5, 0.7])) * [1000, 0.01] + [5, -3]
    standard = (scores - scores.mean(0)) / scores.std(0)
    expected = LogisticRegression(C=1e6, class_weight="balanced").fit(standard, targets).decision_function(standard)
    ours = fit_calibration(scores, targets, 10**5, 10**6)(scores)
    assert cllr(ours[targets], ours[~targets]) == pytest.approx(cllr(expected[targets], expected[~targets]), abs=0.003)
    assert np.median(np.abs(ours - expected)) < 0.1


def test_ratios_never_claim_more_than_the_people_support(rng):
    targets = np.arange(400) < 100
    calibration = fit_calibration((rng.normal(size=400) + 20 * targets)[:, None], targets, 9, 36)
    assert calibration(np.array([[-1e5], [1e5]])) == pytest.approx([-np.log(10), np.log(37)])


def test_a_held_out_ratio_owes_nothing_to_either_of_its_people(rng):
    trials, validation = simulated(15, rng), CrossValidation(15, OPTIONS, 0)
    between = np.isin(trials.left, [3, 8]) & np.isin(trials.right, [3, 8]) & ~trials.targets
    their_others = (np.isin(trials.left, [3, 8]) | np.isin(trials.right, [3, 8])) & ~between
    spoilt = Labelled(
        np.where(their_others[:, None], -trials.scores, trials.scores), trials.targets, trials.left, trials.right
    )
    before, after = validation.held_out_ratios(trials), validation.held_out_ratios(spoilt)
    assert np.array_equal(before[between], after[between])
    assert not np.array_equal(before[~between & ~their_others], after[~between & ~their_others])


def test_the_figures_agree_with_llreval_and_the_threshold_with_a_count(rng):
    trials, validation = simulated(40, rng), CrossValidation(40, OPTIONS, 0)
    ratios, targets = validation.held_out_ratios(trials), trials.targets
    figures, decision = validation.figures(trials, ratios), validation.decision(trials, 1)
    assert figures["cllr"] == pytest.approx(cllr(ratios[targets], ratios[~targets]), abs=1e-5)
    assert figures["min_cllr"] < figures["cllr"] < figures["min_cllr"] + 0.05
    accepted = ratios > np.log(9.9)
    assert figures["act_dcf"] == pytest.approx((~accepted[targets]).mean() + 9.9 * accepted[~targets].mean(), abs=1e-5)
    accepted = trials.scores[:, 0] > decision["threshold"]
    assert (decision["false_accept"], decision["miss"]) == pytest.approx(
        (100 * accepted[~targets].mean(), 100 * (~accepted[targets]).mean()), abs=1e-5
    )
    assert 0.2 < decision["false_accept"] < decision["bound"] <= 1


def test_too_few_people_for_the_rate(rng):
    decision = CrossValidation(10, OPTIONS, 0).decision(simulated(10, rng), 1)
    assert (decision["threshold"], decision["supported"]) == (None, pytest.approx(100 * 3 / 45))
    assert CrossValidation(4, OPTIONS, 0).decision(simulated(4, rng), 50)["supported"] == 100


def test_thresholds_follow_the_durations_and_rise_beyond_the_grid():
    def cell(threshold):
        return GridPoint(Calibration([1], -threshold, -50, 50), Thresholds([threshold], [0.5], 0.5), 1)

    table = DurationTable([2, 8], [2, 8], lambda i, j: cell(1 + 2 * i + 2 * j))
    first, second = np.array([1.0, 2, 8, 4, 32]), np.array([1.0, 8, 2, 4, 8])
    assert table.thresholds(first, second, 1) == pytest.approx([1, 3, 3, 3, 7])
    one_way = DurationTable([2, 8], [2, 8], lambda i, j: cell(1 + 2 * i + j), symmetric=False)
    assert one_way.thresholds(first[1:3], second[1:3], 1) == pytest.approx([2, 3])
    assert table.ratios(np.full(5, 3.0), first, second) == pytest.approx([2, 0, 0, 0, -4])


def test_calibrate_fuses_outside_score_files(tmp_path, rng):
    trials = simulated_trials(30)
    trials.write(tmp_path / "trials")
    for name, scale in (("a", 100), ("b", -0.1)):
        write_scores(tmp_path / name, trials, scale * (rng.normal(size=len(trials)) + 2 * trials.targets))
    done = bagvox("calibrate", "trials", "a", "b", "--json", "--out", "held", "--tippett", "t", cwd=tmp_path)
    figures, ratios = json.loads(done.stdout)["calibration"], np.array(column(tmp_path / "held", 2), float)
    assert figures["a + b"]["cllr"] == pytest.approx(cllr(ratios[trials.targets], ratios[~trials.targets]), abs=1e-4)
    assert figures["a + b"]["cllr"] < figures["a"]["cllr"] - 0.15
    assert (tmp_path / "t.pdf").exists()

    (tmp_path / "new_a").write_text("m x 200\nm y 0\n")
    (tmp_path / "new_b").write_text("m y 0\nm x -0.2\n")
    said = bagvox(
        "calibrate",
        "trials",
        "a",
        "b",
        "--apply",
        "new_a",
        "new_b",
        "--out",
        "new",
        "--false-accept",
        "0.1%",
        cwd=tmp_path,
    )
    assert list(map(float, column(tmp_path / "new", 2))) == pytest.approx([3.9, -3], abs=0.6)
    assert "They support 0.7% or more" in said.stdout
    assert "overwrite" in bagvox("calibrate", "trials", "a", "--out", "a", cwd=tmp_path, ok=False).stderr


def test_silence_gets_the_lowest_ratio_whatever_the_weights():
    assert Calibration([1, -5], 0, -3, 6)(np.array([[-np.inf, -np.inf], [0, -np.inf]])).tolist() == [-3, -3]


def test_only_the_score_files_have_a_number_for_silence(tmp_path):
    trials, scores = make_trials(("m", test, None) for test in "abc"), np.array([-np.inf, -2e6, 0])
    write_scores(tmp_path / "scores", trials, scores)
    assert column(tmp_path / "scores", 2) == ["-1000000.000000", "-2000000.000000", "0.000000"]
    assert read_scores(tmp_path / "scores", trials).tolist() == scores.tolist()


def test_a_cap_keeps_as_many_as_it_allows():
    speakers = {f"{n:03}": [f"{n:03}-a"] for n in range(401)}
    background = SimpleNamespace(speakers=speakers, frames={f"{n}-a": 50 for n in speakers})
    assert len(cohort_speakers([background])) == len(set(cohort_tests(speakers.values()))) == 200
    trials = make_trials((model, test, model == test) for model in speakers for test in speakers)
    assert len(Design.of(trials, find_people(trials, {}, {}), speakers).models.utterances) == 250


@pytest.mark.parametrize(("c_miss", "p_target"), [(1, 0.001), (10, 0.01), (1, 0.999)])
@pytest.mark.parametrize("people", [6, 10, 40])
def test_perfectly_separated_scores_cost_nothing(rng, people, c_miss, p_target):
    trials = simulated(people, rng)
    perfect = replace(trials, scores=rng.normal(30 * trials.targets)[:, None])
    validation = CrossValidation(people, replace(OPTIONS, c_miss=(c_miss,), p_target=(p_target,)), 0)
    assert validation.figures(perfect, validation.held_out_ratios(perfect))["act_dcf"] == 0


def test_a_threshold_that_stands_in_for_capped_ratios_is_held_out_and_said(rng):
    trials = simulated(10, rng)
    useless = replace(trials, scores=rng.normal(size=trials.scores.shape))
    validation = CrossValidation(10, replace(OPTIONS, c_miss=(1,), p_target=(0.001,)), 0)
    figures = validation.figures(useless, validation.held_out_ratios(useless))
    assert figures["act_dcf"] >= 1
    assert "ratios are capped" in calibration_remarks({"a": figures | {"threshold": 0}})[0]


def test_the_threshold_is_the_same_without_intervals(rng):
    trials = simulated(40, rng)
    quick, usual = (
        CrossValidation(40, EvaluationOptions(resamples=count), 0).decision(trials, 1) for count in (0, 1000)
    )
    assert quick["threshold"] == usual["threshold"] is not None


def test_adaptive_s_norm_on_a_small_cohort_is_said_to_be_plain(recipe, corpus):
    recipe.config(QUICK + "--vq.norm=as\n--few.like=vq\n--few.norm-top=3")
    recipe.run_kaldi(corpus, systems="vq,few")
    (note,) = (note for note in recipe.results("kaldi")["notes"] if "plain S-norm" in note)
    assert "The cohort of vq has" in note
