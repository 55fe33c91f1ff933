"""Thresholds among many: the store's evidence, the tails of a calibration, and the measures of unusual voices."""

import shutil
from statistics import NormalDist

import numpy as np
import pytest
import soundfile
from running import ROOT, bagvox
from synthetic_audio import babble

from bagvox.api import BagvoxError, BagvoxWarning, Model, Speakers
from bagvox.evaluation.calibration import Calibration
from bagvox.evaluation.thresholds import Thresholds
from bagvox.features.mfcc import MfccOptions
from bagvox.features.profile import Profile, Spectrogram
from bagvox.features.sound import Sound
from bagvox.recogniser.calibration.cuts import Design, Owners
from bagvox.recogniser.calibration.tails import Earlier, for_same_sex, with_earlier
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.guard import MEASURES, Deviations
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.ready import READY
from bagvox.recogniser.rule import TrialSide, Verdicts

BEST = ROOT / "tests/released/0.2.0/best/model"


def quantile(percent):
    return NormalDist().inv_cdf(1 - percent / 100)


def normal_point(supported, mean=0):
    """What a calibration would learn from strangers whose scores are normal, with a deviation of 1."""
    rates = np.geomspace(50, supported, 400).tolist()
    thresholds = Thresholds([mean + quantile(rate) for rate in rates], rates, supported)
    return GridPoint(Calibration([1], 0, -5, 5), thresholds, spread=1)


def table_of(point):
    return DurationTable([3], [3], lambda row, column: point)


def judged(scores):
    """One test of a usual recording against a store, at a risk of 1%."""
    usual = np.zeros((len(scores), len(MEASURES)))
    side = TrialSide(np.full(len(scores), 3.0), Deviations(usual, usual, 1, np.full(len(scores), 0.9)))
    return Verdicts.of_gallery(table_of(POINT), np.array(scores), side, side, 1 / len(scores))


POINT = normal_point(0.0005)


def test_the_ready_model_vouches_for_a_thousand_at_every_duration():
    table = DurationTable.from_dict(ModelDescription.read(READY).table)
    assert table.always_supported * 1000 <= 1
    seconds = np.array([1.0, 3, 30])
    assert (table.thresholds(seconds, seconds, 0.001) > table.thresholds(seconds, seconds, 0.02)).all()


@pytest.mark.parametrize("enrolled", [10, 50, 200])
@pytest.mark.parametrize("closeness", [0, 1, 2])
def test_strangers_are_not_named_however_close_the_stores_voices_lie(rng, enrolled, closeness):
    """With the calibration's threshold alone, the closest stores would name from 75 to 99% of them."""
    named = [judged(rng.normal(closeness, 1, enrolled)).accepted.any() for _ in range(600)]
    assert np.mean(named) <= 0.02


def test_an_ordinary_store_costs_members_little(rng):
    member = quantile(1 / 50) + 0.6
    assert np.mean([judged([member, *rng.normal(0, 1, 49)]).accepted[0] for _ in range(200)]) >= 0.9


def test_a_group_of_like_voices_shows_in_a_large_store(rng):
    named = [judged([*rng.normal(2, 1, 30), *rng.normal(0, 1, 300)]).accepted.any() for _ in range(400)]
    assert np.mean(named) <= 0.1


@pytest.mark.parametrize("others", [0, 1, 30])
@pytest.mark.parametrize("names", [2, 3])
def test_one_voice_under_several_names_is_not_taken_for_a_crowd(others, names):
    assert judged([*np.full(names, 6), *np.zeros(others)]).accepted.tolist() == [True] * names + [False] * others


@pytest.mark.parametrize("rate", [10, 4, 2])
def test_mixed_sexes_halve_the_rate_that_a_threshold_aims_at(rate):
    thresholds = for_same_sex(normal_point(supported=1), share=0.5).thresholds
    assert thresholds.supported == 1
    assert thresholds.at(rate) == pytest.approx(quantile(rate / 2), abs=0.03)


def test_the_share_of_trials_within_one_sex_is_counted_where_it_is_known():
    owners = Owners([["a"]] * 4, np.arange(4))
    design = Design(owners, owners, np.eye(4, dtype=int))
    assert design.with_sexes({}).same_sex_share == 0.5
    assert design.with_sexes(dict(enumerate("ffff"))).same_sex_share == 1
    assert design.with_sexes(dict(enumerate("ffmm"))).same_sex_share == 0.5


@pytest.mark.parametrize("mean", [-1, 0, 2])
def test_a_new_calibration_keeps_the_earlier_ones_rates_and_only_raises_their_thresholds(mean):
    earlier = Earlier(table_of(POINT), reserve=0)
    thresholds = with_earlier(normal_point(1, mean), 1, (3, 3), earlier).thresholds
    assert thresholds.supported == POINT.thresholds.supported
    assert thresholds.at(2) == pytest.approx(mean + quantile(2), abs=0.02)
    for rate in (0.1, 0.001):
        assert thresholds.at(rate) == pytest.approx(max(quantile(rate), mean + 1.1 * quantile(rate)), abs=0.08)


def test_people_who_are_too_few_for_a_rate_leave_the_earlier_reserve_in_place():
    thresholds = with_earlier(normal_point(20), 1, (3, 3), Earlier(table_of(POINT), reserve=0.9)).thresholds
    for rate in (10, 1):
        assert thresholds.at(rate) == pytest.approx(quantile(rate) + 0.9, abs=0.03)


def profile_of(samples):
    options = MfccOptions()
    return Spectrogram.of(Sound(samples, 16000), np.ones(len(samples) // 160 - 2, bool), options).profile()


@pytest.mark.parametrize(("hertz", "octaves"), [(110, 0), (200, 0), (318, 0.5), (450, 1)])
def test_pitch_is_measured_above_the_ordinary(rng, hertz, octaves):
    phase = np.cumsum(hertz * (1 + 0.03 * np.sin(np.arange(32000) / 900))) * 2 * np.pi / 16000
    buzz = sum(np.sin(number * phase) / number for number in range(1, 4000 // hertz))
    assert profile_of(3000 * buzz + rng.normal(0, 10, 32000)).pitch == pytest.approx(octaves, abs=0.05)


@pytest.mark.parametrize("hertz", [800, 1400, 3000])
def test_beeps_are_measured_and_speech_has_none(hertz):
    speech, time = babble(5), np.arange(80000) / 16000
    beeps = 5 * speech.std() * np.sin(2 * np.pi * hertz * time) * (time % 1 < 0.15)
    assert profile_of(speech).beep == 0
    assert profile_of(speech + beeps[: len(speech)]).beep > 0.5


def test_a_profile_from_an_older_store_has_all_but_the_pitch_and_the_beep():
    profile = profile_of(babble(3))
    older = Profile.unpacked(np.delete(profile.packed(), [3, 4]))
    assert np.isnan([older.pitch, older.beep]).all()
    np.testing.assert_allclose(older.levels, profile.levels, rtol=1e-4, atol=1e-5)
    assert older.crest == pytest.approx(profile.crest)


@pytest.fixture
def files(tmp_path):
    for seed in range(3):
        soundfile.write(tmp_path / f"{seed}.wav", babble(5, seed).astype("i2"), 16000)
    return [tmp_path / f"{seed}.wav" for seed in range(3)]


@pytest.mark.parametrize("model", [BEST, ROOT / "tests/released/0.1.0/model"])
def test_a_threshold_of_ones_own_decides_with_no_risk_stated(files, tmp_path, model):
    people = Speakers(tmp_path / "store", Model(model))
    people.enroll("Ada", files[0])
    score = people.verify("Ada", files[1]).score
    for threshold, accept in ((score - 0.01, True), (score + 0.01, False)):
        decision = people.verify("Ada", files[1], threshold=threshold)
        assert (decision.accept, decision.threshold, decision.false_accept) == (accept, threshold, None)
        assert people.identify(files[1], threshold=threshold).name == ("Ada" if accept else None)
    done = bagvox("compare", "--model", model, *files[:2], "--threshold", -1000)
    assert "-1000, your own; no risk is stated" in done.stdout
    for other in ({"false_accept": 1}, {"closed_set": True}):
        with pytest.raises(BagvoxError, match="takes no"):
            people.identify(files[1], threshold=0, **other)
    with pytest.raises(BagvoxError, match="finite"):
        people.identify(files[1], threshold=float("nan"))


def test_one_recording_under_two_names_is_pointed_out_twice(files, tmp_path):
    people = Speakers(tmp_path / "store", Model(BEST))
    people.enroll("Ada", files[0])
    with pytest.warns(BagvoxWarning, match="copy.wav is also enrolled as Ada"):
        people.enroll("Bea", shutil.copy(files[0], tmp_path / "copy.wav"))
    threshold = people.verify("Ada", files[0]).score - 1
    assert "More than one name passes: Ada, Bea" in people.identify(files[0], threshold=threshold).best.notes[-1]


def test_a_store_that_another_program_changes_is_read_again(files, tmp_path):
    model = Model(ROOT / "tests/released/0.2.0/neural_plda_bagging/model")
    reader, writer = Speakers(tmp_path / "store", model), Speakers(tmp_path / "store", Model(model.directory))

    def scores(people):
        ranking = people.identify(files[2], closed_set=True, talker="all").ranking
        return {name: decision.score for name, decision in ranking.items()}

    seen = []
    for change in (
        lambda: writer.enroll("Ada", files[0], talker="all"),
        lambda: writer.enroll("Ada", files[1], talker="all", force=True),
        lambda: writer.rename("Ada", "Bea"),
        lambda: writer.remove("Bea", files[0]),
    ):
        change()
        seen.append(scores(reader))
        assert seen[-1] == scores(Speakers(tmp_path / "store", model))
    assert all(seen.count(each) == 1 for each in seen)
