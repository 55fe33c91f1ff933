"""What every kind of system must do, the manual's toy among them."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from formulas import random_gmm
from running import ENVIRONMENT, QUICK, ROOT, Recipe, bagvox, call, code_blocks
from synthetic_audio import add_whine
from toy_networks import toy_network

from bagvox.api import Model, Speakers
from bagvox.extractors.embeddings import Embeddings
from bagvox.features.frames import Frames
from bagvox.features.frontend import FrameFrontEnd
from bagvox.settings.conf import Settings
from bagvox.systems import Background, own_kinds

TOY, TOY_SETTINGS = code_blocks("docs/developing.md", after="## Adding a kind")[:2]
SETTINGS = f"""{QUICK}{TOY_SETTINGS}
--ubm_linear.num-gauss=16
--my-best.like=best
--my-best.ubms=ubm_linear,ubm_short,ubm_mel
--my-best.combine=median
--vq_normed.like=vq_bagging
--vq_normed.norm=s
--gmm_normed.like=gmm_bootstrap
--gmm_normed.norm=t
--embedding.network.source=toy.onnx
--neural_plda_bagging.norm=s
"""
SYSTEMS = [
    "vq_bagging",
    "gmm_bagging",
    "my-best",
    "toy",
    "vq_normed",
    "gmm_normed",
    "neural",
    "neural_bagging",
    "neural_plda_bagging",
]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """A recipe with the toy kind added as one file."""
    made = Recipe(tmp_path_factory.mktemp("kinds") / "recipe")
    (made.root / "kinds").mkdir()
    (made.root / "kinds/bagvox_kind_centroid.py").write_text(TOY)
    toy_network(made.root / "toy.onnx")
    made.env = ENVIRONMENT | {"PYTHONPATH": str(made.root / "kinds")}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(made.root / "kinds")
        made.settings = Settings(ROOT / "conf", made.config(SETTINGS))
        yield made


@pytest.fixture(scope="module")
def export(kinds, demo):
    """Scores all the systems once. Gives a function that exports one of them, with any further settings."""

    def exported(name, *settings):
        options = ["--config", "my.conf", "--systems", ",".join(SYSTEMS), f"--model.system={name}", *settings]
        call("steps/export_model.sh", *options, "data/kaldi", "exp/kaldi", cwd=kinds.root, env=kinds.env)
        return kinds.root / "exp/kaldi/model"

    kinds.run_kaldi(demo.root / "data/demo", "--model.system=toy", systems=",".join(SYSTEMS), env=kinds.env)
    assert len(kinds.results("kaldi")["verification"]) == len(SYSTEMS)
    return exported


def test_every_kind_is_tried_here(kinds):
    assert {system.kind for system in kinds.settings.systems(SYSTEMS)} == {*own_kinds(), "centroid"}


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_scorer_keeps_the_contract(kinds, rng, name):
    (system,), ubm = kinds.settings.systems([name]), random_gmm(rng, 16, 5)

    def speaker():
        means = ubm.means + rng.normal(0, 0.7, ubm.means.shape) + rng.normal(0, 0.5, 5)
        frames = ((rng.normal(means[rng.integers(16, size=n)])).astype("f") for n in (300, 411, 350))
        if traits.takes_embeddings:
            return [Embeddings.of_segments(rows.mean(axis=0, dtype=float)[None], np.r_[len(rows)]) for rows in frames]
        return [Frames(rows, rng.random(len(rows)) < 0.9) for rows in frames]

    traits = system.traits
    frontend = FrameFrontEnd.as_given(5)
    if traits.takes_embeddings:
        frontend = replace(kinds.settings.frontend("embedding").extractor(), columns=5)
    unfitted = system.scorer(system, frontend, asdict(ubm) if system.parts()[0].ubm else {}, 0)
    fitted = unfitted.fit(Background([speaker() for _ in range(8)], 7600))
    scorer, people, names = replace(unfitted, state={**unfitted.state, **fitted}), [speaker() for _ in "abcd"], "abcd"
    enrolments, tests, everything = [own[:2] for own in people], [own[2:] for own in people], np.ones((4, 4), bool)

    def scores(enrolments, names, tests, wanted, enroller=scorer):
        return scorer.score(enroller.enrol(enrolments, names), scorer.represent(tests), wanted)

    together = scores(enrolments, names, tests, everything)
    assert together.shape == (4, 4, system.members)
    assert system.combined(together).argmax(axis=0).tolist() == [0, 1, 2, 3]
    alone = scores(enrolments[2:3], "c", tests[1:2], everything[:1, :1])
    np.testing.assert_allclose(alone[0, 0], together[2, 1], rtol=1e-10)
    some = np.tri(4, k=-1, dtype=bool)
    np.testing.assert_allclose(scores(enrolments, names, tests, some)[some], together[some], rtol=1e-10)
    added = [scorer.condense([*scorer.condense(own[:1]), *scorer.condense(own[1:])]) for own in enrolments]
    np.testing.assert_allclose(scores(added, names, [*map(scorer.condense, tests)], everything), together, rtol=1e-10)
    if traits.symmetric:
        np.testing.assert_allclose(scores(tests, names, enrolments, everything), together.swapaxes(0, 1), rtol=1e-10)
    if traits.enrols_unfitted:
        assert np.array_equal(scores(enrolments, names, tests, everything, unfitted), together)
    if not traits.takes_embeddings:  # a network's is tried on children, in test_real_network.py
        one_sound = [(ubm.means[0].astype("f") + tests[0][0][0] / 9, tests[0][0][1])]
        assert scorer.distance_from_background(one_sound) > scorer.distance_from_background(tests[0]) > 0


@pytest.mark.parametrize("name", SYSTEMS)
def test_any_system_is_exported_with_the_recipes_scores_and_the_guards(kinds, export, demo, tmp_path, name):
    folder, audio, scores = export(name), demo.root / "data/demo/audio", kinds.scores("kaldi", name.replace("-", "_"))
    people = Speakers(tmp_path / "store", Model(folder))
    for speaker in ("synthetic001", "synthetic004"):
        for enrolment in sorted(audio.glob(f"{speaker}-enroll*")):
            people.enroll(speaker, enrolment)
    for test in ("synthetic001-test02", "synthetic003-test00"):
        for speaker, decision in people.identify(audio / f"{test}.wav", 90).ranking.items():
            assert decision.score == pytest.approx(scores[speaker, test], abs=2e-6, rel=1e-5)
    assert people.identify(audio / "synthetic004-test01.wav", closed_set=True).name == "synthetic004"
    enrolled = {"codebooks", "vectors", "mean" if name == "toy" else "counts"}
    assert not enrolled & set(np.load(folder / "member.1.npz"))

    if name.startswith("neural"):  # a whine does not trouble a network
        return
    add_whine(audio / "synthetic001-test00.wav", tmp_path / "whine.wav", (0.5, 0.8, 1.1))
    store = ["--model", folder, "--speakers", tmp_path / "store", "synthetic001"]
    answer = json.loads(bagvox("verify", *store, tmp_path / "whine.wav", "--json", env=kinds.env, ok=False).stdout)
    assert (answer["accept"], answer["llr"]) == (None, None)
    assert "is unlike the recordings" in " ".join(answer["notes"])
    if name == "toy":
        assert "kind 'centroid', which is not installed" in bagvox("verify", *store, "a.wav", ok=False).stderr


def test_the_calibration_combines_members_as_the_system_does(export):
    def thresholds(combine):
        model = Model(export("my-best", f"--my-best.combine={combine}"))
        return model.description.table["cells"][0][0]["thresholds"]["scores"]

    assert thresholds("median") != thresholds("mean")


def test_a_cohort_is_enrolled_before_the_scoring_stage(kinds, demo):
    places = ["--exp", "exp/early", "--data", "data/early", "--stop-stage", 3]
    kinds.run_kaldi(demo.root / "data/demo", *places, systems="vq_normed", env=kinds.env)
    cohort = json.loads((kinds.root / "exp/early/cohort/vq_normed/model.json").read_text())["speakers"]
    assert cohort == [f"synthetic{n:03}" for n in range(6, 12)]


def test_slips_with_a_new_kind_are_named(kinds, demo):
    def error(*options):
        places = ["--exp", "exp/slips", "--data", "data/slips"]
        return kinds.run_kaldi(
            demo.root / "data/demo", *places, *options, systems="toy", env=kinds.env, ok=False
        ).stderr

    (kinds.root / "kinds/bagvox_kind_unfinished.py").write_text(TOY.replace("KIND =", "OTHER ="))
    assert "must end with a line 'KIND = '" in error("--toy.kind=unfinished")
    assert "combine must be mean, median or vote" in error("--toy.combine=medain")
    assert "must be [models, tests, members]" in error("--toy.replicates=3", "--toy.norm=none")
