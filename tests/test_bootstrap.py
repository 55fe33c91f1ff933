"""These fail if the resampling is not real."""

import numpy as np
import pytest
from bagvox.maths.enrolment import Enrolment
from formulas import naive_map, random_gmm

from bagvox.features.frontend import FrontEnd
from bagvox.features.processing import Processing
from bagvox.maths.adaptation import map_adapt
from bagvox.maths.bootstrap import draw_counts, segment_numbers, unit_numbers


def test_a_draw_of_frames_leaves_out_37_percent():
    counts = draw_counts(5000, 10, 0, "a")
    assert (counts.sum(axis=1) == 5000).all()
    np.testing.assert_allclose((counts == 0).mean(axis=1), np.exp(-1), atol=0.02)


def test_draws_differ_by_replicate_speaker_and_seed():
    rows = [*draw_counts(50, 10, 0, "a"), *draw_counts(50, 10, 0, "b"), *draw_counts(50, 10, 1, "a")]
    assert len({row.tobytes() for row in rows}) == 30


def test_the_first_10_of_21_are_the_10():
    assert np.array_equal(draw_counts(12, 21, 3, "a")[:10], draw_counts(12, 10, 3, "a"))


@pytest.mark.parametrize(("seconds", "segments"), [(3, 12), (120, 12), (124, 12), (126, 13), (600, 60)])
def test_segments_are_equal_and_contiguous_and_drop_nothing(seconds, segments):
    numbers = segment_numbers(seconds * 100 + 1, 0.01)
    sizes = np.bincount(numbers)
    assert (len(sizes), sizes.sum()) == (segments, seconds * 100 + 1)
    assert np.ptp(sizes) <= 1
    assert (np.diff(numbers) >= 0).all()


def test_units_count_only_speech():
    voiced = [np.array([1, 0, 1], bool), np.zeros(4, bool), np.array([1, 1], bool)]
    assert unit_numbers("frame", voiced, 0.01).tolist() == [0, 1, 2, 3]
    assert unit_numbers("utterance", voiced, 0.01).tolist() == [0, 0, 1, 1]
    assert unit_numbers("none", voiced, 0.01).tolist() == [0, 0, 0, 0]


def speech(rng):
    return [(rng.normal(3, 2, (length, 5)).astype("f"), rng.random(length) < 0.8) for length in (130, 407, 90, 333)]


@pytest.mark.parametrize("count", [3, 15])
@pytest.mark.parametrize("unit", ["segment", "frame", "utterance"])
def test_a_replicate_is_naive_map_on_its_concatenated_draw(rng, unit, count):
    ubm, utterances = random_gmm(rng), speech(rng)
    cepstra, voiced = (np.concatenate(parts) for parts in zip(*utterances, strict=True))
    pieces = {
        "segment": [cepstra[n : n + 80][voiced[n : n + 80]] for n in range(0, 960, 80)],
        "frame": [frame[None] for frame in cepstra[voiced]],
        "utterance": [frames[mask] for frames, mask in utterances],
    }[unit]
    enrolment = Enrolment(ubm, FrontEnd(None, None, 5, Processing(keep_c0=True)), utterances)
    replicates = enrolment.replicates(unit, count, 7, "a")
    for index, counts in enumerate(draw_counts(len(pieces), count, 7, "a")):
        drawn = np.concatenate([piece for piece, times in zip(pieces, counts, strict=True) for _ in range(times)])
        ours, expected = map_adapt(ubm, replicates[index], "wmv", 16), naive_map(ubm, drawn, "wmv", 16)
        for name in ("weights", "means", "variances"):
            np.testing.assert_allclose(getattr(ours, name), getattr(expected, name), rtol=3e-4, atol=1e-5)
    assert np.abs(replicates[0] - replicates[1]).max() > 1


def test_restarting_processes_each_segment_alone(rng):
    cepstra, voiced = rng.normal(3, 2, (1200, 5)).astype("f"), np.ones(1200, bool)
    frontend = FrontEnd(None, None, 5, Processing(rasta=True, delta_order=1))
    whole, restarted = (
        Enrolment(random_gmm(rng), frontend, [(cepstra, voiced)], flag).frames for flag in (False, True)
    )
    assert np.array_equal(restarted[300:400], frontend.processing(cepstra[300:400], voiced[:100]))
    assert whole.shape == restarted.shape
    assert not np.allclose(whole[300:400], restarted[300:400], atol=0.01)
