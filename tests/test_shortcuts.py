"""The scorers' shortcuts for large work change no score."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from formulas import random_gmm
from running import ROOT

from bagvox.extractors.embeddings import Embeddings
from bagvox.extractors.supplied import SuppliedVectors
from bagvox.features.frontend import FrameFrontEnd
from bagvox.recipe.sharing import replicates_needed
from bagvox.settings.conf import Settings
from bagvox.systems import gmm, vectors


@pytest.mark.parametrize("name", ["vectors_cosine", "vectors_plda_bagging"])
def test_a_few_pairs_score_as_all_pairs_do(rng, monkeypatch, name):
    (system,) = Settings(ROOT / "conf").systems([name])
    speakers = [rng.normal(rng.normal(size=6), 1, (1 + n % 3, 6)) for n in range(40)]
    speech = [[Embeddings.of_segments(rows, np.ones(len(rows)))] for rows in speakers]
    scorer = system.scorer(system, SuppliedVectors.of_size(6), {}, 0)
    scorer, wanted = replace(scorer, state=scorer.fit(vectors.Background(speech, 800))), rng.random((40, 40)) < 0.1
    sides = scorer.enrol(speech, [""] * 40), scorer.represent(speech)
    whole = scorer.score(*sides, np.ones_like(wanted))
    monkeypatch.setattr(vectors, "SPARSE", 1)
    np.testing.assert_allclose(scorer.score(*sides, wanted)[wanted], whole[wanted], atol=1e-12)


def test_a_mixture_that_is_stored_as_speech_scores_the_same(rng, monkeypatch):
    names = ["gmm_baseline", "gmm_segmented", "gmm_bootstrap", "gmm_bagging_frame", "gmm_bagging_utterance"]
    systems, ubm = Settings(ROOT / "conf").systems(names), asdict(random_gmm(rng, 64))
    speech = [[(rng.normal(3, 2, (n, 5)).astype("f"), rng.random(n) < 0.8) for n in (130, 90, 200)] for _ in "ab"]

    def scores():
        enroller = gmm.GmmScorer(systems[0], FrameFrontEnd.as_given(5), ubm, 0, replicates_needed(systems))
        models = enroller.enrol(speech, "ab")
        scorers = (each.scorer(each, FrameFrontEnd.as_given(5), ubm, 0) for each in systems)
        return set(models[0]), [each.score(models, each.represent(speech), np.ones((2, 2), bool)) for each in scorers]

    kept, expected = scores()
    monkeypatch.setattr(gmm, "MOST_BYTES", 0)
    small, found = scores()
    assert "segment.statistics" in kept - small
    assert "none.statistics" in small
    assert all(map(np.array_equal, found, expected, strict=True))
