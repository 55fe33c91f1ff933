"""Kaldi's vectors in the recipe and in a step of their own, and our back ends beside Kaldi's."""

import shutil

import numpy as np
import pytest
from list_files import column, edit, read_vectors, write_vectors
from running import ROOT, Recipe, call, worked_on
from scipy.stats import multivariate_normal

from bagvox.api import eer
from bagvox.maths.bootstrap import draw_counts
from bagvox.maths.plda import Plda, Scatter, share_out, tally, train_plda

SIZE, LDA = 24, 16
FLOAT32 = {"atol": 5e-4, "rtol": 1e-5}  # Kaldi and we both round in the LDA, and the scores here reach thousands


def make_world(root, speakers=400, each=6):
    """As a Kaldi recipe leaves it. The evaluated people come from another domain, with more variance of its own."""
    rng = np.random.default_rng(0)
    between, within = rng.normal(size=(12, SIZE)), rng.normal(size=(SIZE, SIZE)) * np.linspace(0.2, 1.3, SIZE)[:, None]
    shift, channels = rng.normal(0, 3, SIZE), rng.normal(0, 1.5, (3, SIZE))
    voices = {f"{kind}{n:03}": 5 + rng.normal(size=12) @ between for kind in "bpu" for n in range(max(speakers, 200))}
    counts = {
        "background": {f"b{n:03}": each for n in range(speakers)},
        "enroll": {f"p{n:03}": 1 + n % 3 for n in range(60)},
        "test": {f"p{n:03}": 5 for n in range(60)},
        "unlabelled": {f"u{n:03}": 2 for n in range(200)},
    }
    for name, own in counts.items():
        owners = {f"{speaker}-{name}{n}": speaker for speaker, count in own.items() for n in range(count)}
        vectors = {key: voices[speaker] + rng.normal(size=SIZE) @ within for key, speaker in owners.items()}
        if name != "background":
            vectors = {key: vector + shift + rng.normal(size=3) @ channels for key, vector in vectors.items()}
        write_vectors(root / "exp" / name / "xvector.scp", vectors)
        folder = root / "data" / name
        folder.mkdir(parents=True)
        (folder / "utt2spk").write_text("".join(f"{key} {speaker}\n" for key, speaker in owners.items()))
        lines = (" ".join([speaker, *(key for key in owners if owners[key] == speaker)]) for speaker in own)
        (folder / "spk2utt").write_text("\n".join(lines) + "\n")
        edit(root / "exp" / name / "xvector.scp", lambda lines: [line.replace(f"{root}/", "") for line in lines])
        shutil.copy(root / "exp" / name / "xvector.scp", folder)
    tests = column(root / "data/test/utt2spk")
    rows = (
        f"{model} {test} {'' if test[:4] == model else 'non'}target\n" for model in counts["enroll"] for test in tests
    )
    (root / "data/trials").write_text("".join(rows))
    return root


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("world"))


def scores_in(path):
    return np.array(column(path, 2), float)


def error_rate(world, scores):
    return eer(scores, column(world / "data/trials", 2))


def our_scores(world, out, *options, system="vectors_plda", settings="", ok=True):
    out.with_suffix(".conf").write_text(f"--vectors_plda.lda-dim={LDA}\n{settings}")
    common = ["--config", out.with_suffix(".conf"), "--systems", system, "--enroll-data", world / "data/enroll"]
    places = [world / "exp/enroll", world / "exp/test", world / "data/trials", out]
    done = call(ROOT / "steps/score_vectors.sh", *common, *options, *places, ok=ok)
    return scores_in(out / "scores" / system) if ok else done.stderr


def training(world):
    return "--train-vectors", world / "exp/background", "--train-data", world / "data/background"


def reduced(source, mean, folder):
    """Kaldi's chain, up to the PLDA."""
    chain = f"ivector-subtract-global-mean {mean} {source} ark:- | transform-vec {folder}/transform.mat ark:- ark:-"
    return f"ark:{chain} | ivector-normalize-length ark:- ark:- |"


@pytest.fixture
def theirs(world, kaldi, tmp_path, monkeypatch):
    """Trains Kaldi's back end, and gives a function that scores with Kaldi's programs."""
    monkeypatch.chdir(world)
    own, source = tmp_path / "kaldi", "scp:exp/background/xvector.scp"
    own.mkdir()
    kaldi("ivector-mean", source, own / "mean.vec")
    centred = f"ark:ivector-subtract-global-mean {source} ark:- |"
    kaldi("ivector-compute-lda", f"--dim={LDA}", centred, "ark:data/background/utt2spk", own / "transform.mat")
    kaldi("ivector-compute-plda", "ark:data/background/spk2utt", reduced(source, own / "mean.vec", own), own / "plda")
    enrolled = ["ark:data/enroll/spk2utt", "scp:exp/enroll/xvector.scp", f"ark:{tmp_path}/means"]
    kaldi("ivector-mean", *enrolled, f"ark:{tmp_path}/counts")

    def score(folder=own, mean=None, plda=None):
        sources = f"ark:{tmp_path}/means", "scp:exp/test/xvector.scp"
        sides = (reduced(source, mean or folder / "mean.vec", folder) for source in sources)
        options = ["--normalize-length=true", f"--num-utts=ark:{tmp_path}/counts", plda or folder / "plda"]
        kaldi("ivector-plda-scoring", *options, *sides, "cut -d ' ' -f 1,2 data/trials |", tmp_path / "scores")
        return scores_in(tmp_path / "scores")

    score.folder = own
    return score


@pytest.mark.parametrize("form", ["binary", "text"])
def test_with_kaldis_files_the_scores_are_kaldis(world, theirs, kaldi, tmp_path, form):
    folder = shutil.copytree(theirs.folder, tmp_path / form)
    if form == "text":
        kaldi("ivector-copy-plda", "--binary=false", theirs.folder / "plda", folder / "plda")
        kaldi("copy-matrix", "--binary=false", theirs.folder / "transform.mat", folder / "transform.mat")
    found = our_scores(world, tmp_path / "out", "--backend-dir", folder)
    np.testing.assert_allclose(found, theirs(folder), **FLOAT32)


def test_kaldi_reads_our_files_and_our_training_does_as_well(world, theirs, tmp_path):
    found = our_scores(world, tmp_path / "out", *training(world))
    np.testing.assert_allclose(found, theirs(tmp_path / "out/vectors_plda"), **FLOAT32)
    assert error_rate(world, found) < error_rate(world, theirs()) + 0.3


def test_adaptation_is_kaldis_and_helps(world, theirs, kaldi, tmp_path):
    source, mean, plda = "scp:exp/unlabelled/xvector.scp", tmp_path / "mean.vec", tmp_path / "adapted"
    kaldi("ivector-mean", source, mean)
    shares = "--within-covar-scale=0.75", "--between-covar-scale=0.25"
    kaldi("ivector-adapt-plda", *shares, theirs.folder / "plda", reduced(source, mean, theirs.folder), plda)
    found = our_scores(
        world, tmp_path / "out", "--backend-dir", theirs.folder, "--adapt-vectors", world / "exp/unlabelled"
    )
    np.testing.assert_allclose(found, theirs(mean=mean, plda=plda), **FLOAT32)
    assert error_rate(world, found) < error_rate(world, theirs()) - 1


def test_the_cosine_is_that_of_centred_means(world, tmp_path, monkeypatch):
    monkeypatch.chdir(world)
    background, enroll, test = (
        read_vectors(f"scp:exp/{name}/xvector.scp") for name in ("background", "enroll", "test")
    )
    centre, expected = np.mean([*background.values()], axis=0), []
    for model, name in zip(*(column(world / "data/trials", n)[:900] for n in (0, 1)), strict=True):
        one, other = np.mean([enroll[key] for key in enroll if key[:4] == model], axis=0) - centre, test[name] - centre
        expected.append(one @ other / np.linalg.norm(one) / np.linalg.norm(other))
    found = our_scores(world, tmp_path / "out", *training(world)[:2], system="vectors_cosine")
    np.testing.assert_allclose(found[:900], expected, atol=1e-5)


def test_a_ratio_is_that_of_the_joint_densities(rng):
    psi, enrolled, test = np.array([3, 1, 0.2]), rng.normal(size=(2, 3)), rng.normal(size=(1, 3))

    def together(vectors):
        covariance = np.kron(np.ones((len(vectors),) * 2), np.diag(psi)) + np.eye(vectors.size)
        return multivariate_normal(cov=covariance).logpdf(vectors.ravel())

    terms = Plda(np.zeros(3), np.eye(3), psi).ratio_terms(enrolled.mean(axis=0)[None], np.array([[2]]))
    assert terms[0] @ np.r_[test[0], test[0] ** 2, 1] == pytest.approx(
        together(np.r_[enrolled, test]) - together(enrolled) - together(test)
    )


def scatter(speakers, draw=None, shares=1):
    times, counts = share_out(np.ones(len(speakers), int) if draw is None else draw), np.array([*map(len, speakers)])
    groups = np.array_split(np.arange(len(speakers)), shares)
    return Scatter.of([tally(np.concatenate([speakers[n] for n in own]), counts[own], times[own]) for own in groups])


def test_a_draw_tallied_in_shares_is_the_drawn_speakers_tallied_at_once(rng):
    speakers, draw = [rng.normal(n, 1, (1 + n % 4, 2)) for n in range(30)], rng.integers(4, size=30)
    ours, plain = scatter(speakers, draw, 7), scatter([speakers[n] for n in np.repeat(np.arange(30), draw)])
    for name in ("means", "counts", "within"):
        np.testing.assert_allclose(getattr(ours, name), getattr(plain, name), atol=1e-9)
    assert ours.speakers == np.count_nonzero(draw)
    assert np.count_nonzero(share_out(draw), axis=1).max() == 1  # nobody is both trained on and held out


def test_a_bagged_lda_keeps_no_more_dimensions_than_its_different_speakers_give(tmp_path):
    world = make_world(tmp_path / "world", 14, 12)
    plain = our_scores(world, tmp_path / "plain", *training(world))
    bagged = our_scores(world, tmp_path / "out", *training(world), system="vectors_plda_bagging")
    dimensions = np.load(tmp_path / "out/vectors_plda_bagging/member.1.npz")["dimension"]
    assert dimensions.tolist() == (np.count_nonzero(draw_counts(14, 10, 0, "background"), axis=1) - 1).tolist()
    assert error_rate(world, bagged) < error_rate(world, plain) + 1


def test_a_back_end_of_kaldis_i_vector_recipes_gives_their_scores(world, kaldi, tmp_path, monkeypatch):
    def normalised(name):
        return f"ivector-normalize-length scp:exp/{name}/xvector.scp ark:- |"

    monkeypatch.chdir(world)
    folder, means = tmp_path / "kaldi", tmp_path / "spk_ivector.scp"
    folder.mkdir()
    kaldi("ivector-mean", f"ark:{normalised('background')}", folder / "mean.vec")
    kaldi("ivector-compute-plda", "ark:data/background/spk2utt", f"ark:{normalised('background')}", folder / "plda")
    outputs = f"ark:| ivector-normalize-length ark:- ark,scp:{tmp_path}/ark,{means}", f"ark,t:{tmp_path}/num_utts.ark"
    kaldi("ivector-mean", "ark:data/enroll/spk2utt", f"ark:{normalised('enroll')}", *outputs)
    centred = f"ivector-subtract-global-mean {folder}/mean.vec ark:- ark:- | ivector-normalize-length ark:- ark:- |"
    sides = f"ark:copy-vector scp:{means} ark:- | {centred}", f"ark:{normalised('test')} {centred}"
    options = "--normalize-length=true", f"--num-utts=ark:{tmp_path}/num_utts.ark", folder / "plda"
    kaldi("ivector-plda-scoring", *options, *sides, "cut -d ' ' -f 1,2 data/trials |", tmp_path / "scores")

    expected = scores_in(tmp_path / "scores")
    np.testing.assert_allclose(our_scores(world, tmp_path / "out", "--backend-dir", folder), expected, **FLOAT32)
    published = tmp_path / "out/vectors_plda"
    shutil.copytree(published, tmp_path / "again", ignore=shutil.ignore_patterns("*.npz"))
    for backend_dir in (folder, published, tmp_path / "again"):
        places = means, "exp/test", "data/trials", tmp_path / "of_means"
        call(ROOT / "steps/score_vectors.sh", "--backend-dir", backend_dir, "--systems", "vectors_plda", *places)
        np.testing.assert_allclose(scores_in(tmp_path / "of_means/scores/vectors_plda"), expected, **FLOAT32)


def test_speakers_means_with_their_counts_score_as_their_utterances_do(world, tmp_path, monkeypatch):
    monkeypatch.chdir(world)
    utterances = read_vectors("scp:exp/enroll/xvector.scp")
    speakers = {key[:4]: [vector for name, vector in utterances.items() if name[:4] == key[:4]] for key in utterances}
    write_vectors(tmp_path / "spk_xvector.scp", {name: np.mean(own, axis=0) for name, own in speakers.items()})
    (tmp_path / "num_utts.ark").write_text("".join(f"{name} {len(own)} \n" for name, own in speakers.items()))
    command = [ROOT / "steps/score_vectors.sh", *training(world), "--systems", "vectors_plda"]
    command += [
        f"--vectors_plda.lda-dim={LDA}",
        tmp_path / "spk_xvector.scp",
        "exp/test",
        "data/trials",
        tmp_path / "b",
    ]
    call(*command)
    expected = our_scores(world, tmp_path / "a", *training(world))
    np.testing.assert_allclose(scores_in(tmp_path / "b/scores/vectors_plda"), expected, **FLOAT32)
    edit(tmp_path / "num_utts.ark", lambda lines: lines[1:])
    assert "num_utts.ark: no line for p000" in call(*command, ok=False).stderr


def test_our_own_back_end_without_lda_is_not_taken_for_an_i_vector_recipes(world, tmp_path):
    trained = our_scores(world, tmp_path / "trained", *training(world), settings="--vectors_plda.lda-dim=0")
    folder = shutil.copytree(
        tmp_path / "trained/vectors_plda", tmp_path / "files", ignore=shutil.ignore_patterns("*.npz")
    )
    as_0_2_0_left_it = tmp_path / "trained/vectors_plda"
    (as_0_2_0_left_it / "transform.mat").unlink()
    for backend_dir in (folder, as_0_2_0_left_it):
        np.testing.assert_allclose(
            our_scores(world, tmp_path / "out", "--backend-dir", backend_dir), trained, **FLOAT32
        )


def test_training_finds_the_true_covariances(rng):
    mixing, psi = np.linalg.qr(rng.normal(size=(4, 4)))[0] * [0.4, 0.5, 0.6, 0.7], np.array([6, 3, 1, 0.5])
    speakers = [(rng.normal(0, psi**0.5) + rng.normal(size=(2 + n % 5, 4))) @ mixing for n in range(5000)]
    plda = train_plda(scatter(speakers))
    np.testing.assert_allclose(plda.psi, psi, rtol=0.08)
    np.testing.assert_allclose(np.abs(plda.transform @ mixing.T), np.eye(4), atol=0.07)


def test_the_variance_within_speakers_is_sound_from_few_vectors_and_exact_from_many(rng):
    noise = np.geomspace(0.01, 1, 40)
    few, many = (scatter([*rng.normal(0, noise, (count, 3, 40))]).within / (2 * count) for count in (10, 1000))
    assert np.linalg.eigvalsh(few).min() > noise.min() ** 2
    np.testing.assert_allclose(np.linalg.eigvalsh(many), noise**2, rtol=0.15)


@pytest.mark.parametrize("speakers", [15, 26])
def test_rounding_does_not_move_the_variance_within_speakers(rng, speakers):
    """With two vectors a speaker, four fifths of these speakers do not vary in every direction."""
    vectors = rng.normal(size=(2 * speakers, SIZE)) * np.linspace(0.2, 2, SIZE)
    rounded = vectors + rng.normal(0, 1e-7, vectors.shape)
    counts, times = np.full(speakers, 2), share_out(np.ones(speakers, int))
    first, second = (Scatter.of([tally(rows, counts, times)]).within for rows in (vectors, rounded))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_a_changed_back_end_is_noticed_and_a_wrong_one_is_named(world, tmp_path):
    trained = our_scores(world, tmp_path / "trained", *training(world))
    folder = shutil.copytree(tmp_path / "trained/vectors_plda", tmp_path / "files")
    np.testing.assert_allclose(our_scores(world, tmp_path / "out", "--backend-dir", folder), trained, **FLOAT32)
    whole = (folder / "plda").read_bytes()
    (folder / "plda").write_bytes(whole[:300])
    assert "not a whole Kaldi PLDA" in our_scores(world, tmp_path / "out", "--backend-dir", folder, ok=False)
    (folder / "plda").write_bytes(whole)
    (folder / "transform.mat").unlink()
    assert "is its transform.mat beside it" in our_scores(world, tmp_path / "out", "--backend-dir", folder, ok=False)
    assert "has no mean.vec or plda" in our_scores(world, tmp_path / "out", "--backend-dir", world, ok=False)
    assert "needs --train-vectors" in our_scores(world, tmp_path / "out", ok=False)
    assert "needs --train-data" in our_scores(world, tmp_path / "out", *training(world)[:2], ok=False)
    assert "does not take supplied" in our_scores(world, tmp_path / "out", system="vq", ok=False)


def test_scores_can_be_normalised_and_trials_can_pair_utterances(world, tmp_path):
    normalised = our_scores(world, tmp_path / "out", *training(world), settings="--vectors_plda.norm=s")
    assert 0.5 < normalised[np.array(column(world / "data/trials", 2)) == "nontarget"].std() < 1.5
    (tmp_path / "pairs").write_text("p000-test0 p001-test1\np001-test1 p000-test0\n")
    sides = [world / "exp/test/xvector.scp"] * 2
    call(ROOT / "steps/score_vectors.sh", *training(world), *sides, tmp_path / "pairs", tmp_path / "paired")
    there, back = scores_in(tmp_path / "paired/scores/vectors_plda")
    assert there == pytest.approx(back, abs=1e-4)


def run_recipe(recipe, world, *options, **more):
    config = recipe.config("--evaluation.resamples=100")
    return recipe.run("--corpus", "kaldi", "--corpus-dir", world / "data", "--config", config, *options, **more)


def test_the_recipe_runs_on_vectors_alone(world, tmp_path):
    recipe = Recipe(tmp_path / "recipe")
    done = run_recipe(recipe, world)
    figures = recipe.results("kaldi")["verification"]
    assert list(figures) == ["vectors_cosine", "vectors_plda", "vectors_plda_bagging"]
    alone = our_scores(world, tmp_path / "out", *training(world), settings="--vectors_plda.lda-dim=200")
    assert np.array_equal(scores_in(recipe.root / "exp/kaldi/scores/vectors_plda"), alone)
    assert figures["vectors_plda"]["eer"] == pytest.approx(error_rate(world, alone), abs=1e-4)
    assert figures["vectors_plda_bagging"]["baseline"] == "vectors_plda"
    assert "Bagging PLDA on the supplied vectors: " in (recipe.root / "exp/kaldi/report.html").read_text()
    assert np.load(recipe.root / "exp/kaldi/scoring/vectors_plda_bagging/members.npy").std(axis=1).min() > 0
    assert "too few speakers" not in done.stdout
    assert not worked_on(recipe.run("--stage", 0))
    assert "vectors only" in run_recipe(recipe, world, "--systems", "vq", ok=False).stderr


@pytest.mark.parametrize(
    ("speakers", "each", "said"),
    [(10, 3, "too few speakers to train PLDA well: 10 of its 10"), (50, 1, "PLDA need at least 3 background speakers")],
)
def test_too_few_speakers_for_a_plda_are_said(recipe, tmp_path, speakers, each, said):
    assert said in " ".join(run_recipe(recipe, make_world(tmp_path / "world", speakers, each)).stdout.split())


def test_bagging_survives_draws_that_lack_the_one_speaker_with_several_vectors(tmp_path):
    world = make_world(tmp_path / "world", 4)
    edit(world / "data/background/utt2spk", lambda lines: [*lines[:6], *lines[6::6]])
    assert np.isfinite(our_scores(world, tmp_path / "out", *training(world), system="vectors_plda_bagging")).all()


def test_stage_0_names_faulty_vectors(recipe, tmp_path):
    world = make_world(tmp_path / "world", 10)
    write_vectors(world / "odd.scp", {"p000-test0": np.ones(7), "p000-test1": np.full(SIZE, np.nan)})
    edit(world / "data/test/xvector.scp", lambda lines: [*(world / "odd.scp").read_text().splitlines(), *lines[3:]])
    said = run_recipe(recipe, world, ok=False).stderr
    for fault in ("has 7 columns and most have 24", "not finite", "no line for p000-test2"):
        assert fault in said


def test_vectors_join_the_systems_on_audio(recipe, corpus, rng):
    for name in ("background", "enroll", "test"):
        vectors = {key: rng.normal(size=5) for key in column(corpus / name / "utt2spk")}
        write_vectors(corpus / name / "ivector.scp", vectors)
    recipe.run_kaldi(corpus, systems="vq,vectors_cosine,vectors_plda")
    assert list(recipe.results("kaldi")["verification"]) == ["vq", "vectors_cosine", "vectors_plda"]
    (corpus / "test/ivector.scp").unlink()
    done = recipe.run_kaldi(corpus, systems="vq,vectors_plda")
    assert "vectors are not used, since test has no xvector.scp" in done.stderr
    assert list(recipe.results("kaldi")["verification"]) == ["vq"]
