"""Pretrained networks, with a toy one. test_real_network.py has CAM++."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import termios
import threading

import kaldi_native_fbank
import kaldi_native_io
import numpy as np
import onnx
import pytest
import soundfile
from list_files import column, read_vectors
from running import ENVIRONMENT, QUICK, ROOT, Recipe, bagvox, call, worked_on
from synthetic_audio import babble, write_speech
from toy_networks import AS_SHERPA, EVERY_FRAME, our_embeddings, sherpa_embedding, toy_embedding, toy_network

from bagvox.api import BagvoxError, Model, Speakers, adapt
from bagvox.extractors import pretrained
from bagvox.features.sound import Sound
from bagvox.settings.conf import Settings


@pytest.mark.parametrize(
    ("framework", "prefix", "window", "scale"),
    [("3d-speaker", "", "povey", 1 / 32768), ("wespeaker", "", "hamming", 1), ("", "WeSpeaker:", "hamming", 1)],
)
def test_the_network_hears_the_mel_bank_that_it_was_trained_on(tmp_path, framework, prefix, window, scale):
    samples, options = np.r_[np.zeros(3000, "f"), babble(3)], kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(16000, samples * scale)
    expected = toy_embedding(np.array([bank.get_frame(n) for n in range(bank.num_frames_ready)]))
    source = f"{prefix}{toy_network(tmp_path / 'toy.onnx', framework)}"
    np.testing.assert_allclose(our_embeddings(tmp_path, source, samples, EVERY_FRAME), [expected], atol=1e-3)


def test_with_sherpas_settings_the_vectors_are_its_own(tmp_path):
    network, samples = toy_network(tmp_path / "toy.onnx"), babble(3)
    expected = sherpa_embedding(network, samples / 32768)
    np.testing.assert_allclose(our_embeddings(tmp_path, network, samples, AS_SHERPA), [expected], atol=1e-3)
    assert np.abs(our_embeddings(tmp_path, network, samples, EVERY_FRAME) - expected).max() > 0.01


def test_long_speech_is_cut_and_long_pauses_are_not_heard(tmp_path, rng):
    network, samples = toy_network(tmp_path / "toy.onnx"), babble(10)[:144000]
    pieces = our_embeddings(tmp_path, network, samples, f"{EVERY_FRAME}--embedding.network.max-seconds=4")
    assert len(pieces) == 3
    np.testing.assert_allclose(pieces[:1], our_embeddings(tmp_path, network, samples[:48240], EVERY_FRAME), atol=1e-4)
    hiss = rng.normal(0, 30, 16000 * 60).astype("f")
    short, long = (our_embeddings(tmp_path, network, np.r_[samples, hiss[: 16000 * n]]) for n in (4, 60))
    np.testing.assert_allclose(long, short, atol=1e-4)
    assert not len(our_embeddings(tmp_path, network, np.zeros(16000, "f")))


def test_a_network_that_cannot_be_used_is_refused_before_any_work(recipe):
    toy_network(recipe.root / "bare.onnx", "")
    toy_network(recipe.root / "nemo.onnx", "nemo")
    for options, message in (
        (["--pretrained", "bare.onnx"], f"name it as 3d-speaker:{recipe.root}/bare.onnx or wespeaker:"),
        (["--pretrained", "nemo.onnx"], "is from nemo"),
        (["--pretrained", "cmd.sh"], "not a whole ONNX network"),
        (["--pretrained", "camplus"], "no such network file"),
        (["--pretrained", "campplus"], "set BAGVOX_PRETRAINED"),
        (["--systems", "neural"], "give --pretrained campplus"),
        (["--config", recipe.config("--vq.frontend=embedding")], "cannot take the vectors of embedding"),
    ):
        assert message in recipe.run(*options, ok=False).stderr
    assert not (recipe.root / "data").exists()


@pytest.fixture(scope="module")
def finished(demo, tmp_path_factory):
    recipe = Recipe(tmp_path_factory.mktemp("neural") / "recipe")
    toy_network(recipe.root / "my net.onnx", "")
    systems = "vq,neural,neural_bagging,neural_plda,neural_plda_bagging"
    recipe.run_kaldi(demo.root / "data/demo", "--pretrained", "3d-speaker:my net.onnx", systems=systems)
    return recipe


def test_the_run_reports_and_exports_the_network(finished, tmp_path):
    results, page = finished.results("kaldi"), (finished.root / "exp/kaldi/report.html").read_text()
    assert results["headline"] == ["vq", "neural"]
    assert results["model"]["system"] == "neural"
    assert results["verification"]["neural"]["eer"] < 25
    assert "enrolment segments: " in page
    assert "Bagging PLDA on a network" in page
    assert str(finished.root) not in page + (finished.root / "exp/kaldi/model/model.json").read_text()
    assert not worked_on(finished.run("--stage", 0))

    config = finished.config("\n".join(results["settings"]), "again.conf")
    again, source = Settings(ROOT / "conf", config), f"3d-speaker:{finished.root}/my net.onnx"
    assert (
        again.frontend("embedding").extractor()
        == Settings(ROOT / "conf", None, source).frontend("embedding").extractor()
    )

    moved = shutil.copytree(finished.root / "exp/kaldi/model", tmp_path / "moved")
    assert Model(moved).network_file == moved / "network.onnx"
    toy_network(moved / "network.onnx", seed=1)
    with pytest.raises(BagvoxError, match="from another model"):
        Model(moved)


def test_the_recipe_stores_the_vectors_of_embed_as_kaldi_does(finished, kaldi, tmp_path):
    stored = finished.root / "data/kaldi/embedding/test"
    assert not (stored / "feats.scp").exists()
    bagvox("embed", "--model", finished.root / "exp/kaldi/model", finished.root / "data/kaldi/test", tmp_path / "out")
    kaldi("copy-vector", f"scp:{stored}/xvector.scp", f"ark:{tmp_path}/copied")
    copied = read_vectors(f"ark:{tmp_path}/copied")
    expected = read_vectors(f"scp:{tmp_path}/out/xvector.scp")
    assert list(copied) == list(expected) == column(stored / "utt2spk")
    np.testing.assert_allclose([*copied.values()], [*expected.values()], atol=1e-6)


def test_embeddings_as_version_0_2_stored_them_score_the_same(finished, tmp_path):
    """It had a row for each segment in feats.scp: the vector at unit length, its seconds, and a 1."""
    for name in ("background", "enroll", "test"):
        folder = shutil.copytree(finished.root / "data/kaldi/embedding" / name, tmp_path / "data/embedding" / name)
        seconds = read_vectors(f"scp:{folder}/segment_seconds.scp")
        with kaldi_native_io.FloatMatrixWriter(f"ark,scp:{folder}/rows.ark,{folder}/feats.scp") as writer:
            for utterance, rows in kaldi_native_io.SequentialFloatMatrixReader(f"scp:{folder}/segment_xvector.scp"):
                vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True)
                writer.write(utterance, np.column_stack([vectors, seconds[utterance], np.ones(len(rows), "f")]))
        (folder / "frame_vad.scp").rename(folder / "vad.scp")
        for path in [*folder.glob("segment_*.scp"), folder / "xvector.scp"]:
            path.unlink()
    options = ["--pretrained", "3d-speaker:my net.onnx", "--systems", "neural", tmp_path / "data", tmp_path / "exp"]
    call("steps/enroll.sh", *options, cwd=finished.root)
    call("steps/score.sh", *options, "data/kaldi/trials", tmp_path / "exp/scoring", cwd=finished.root)
    old, new = (np.load(exp / "scoring/neural/members.npy") for exp in (tmp_path / "exp", finished.root / "exp/kaldi"))
    np.testing.assert_allclose(old[:, 0], new[:, 0], atol=1e-5)


def test_any_stretch_is_embedded_as_that_part_of_the_audio_is(tmp_path):
    network, samples = toy_network(tmp_path / "toy.onnx"), babble(6)
    (tmp_path / "my.conf").write_text(EVERY_FRAME)
    extractor = Settings(ROOT / "conf", tmp_path / "my.conf", str(network)).frontend("embedding").extractor()
    stretch = extractor.embed(extractor.analyse(Sound(samples, 16000)).stretch(100, 300))
    assert stretch.seconds == pytest.approx([2])
    np.testing.assert_allclose(
        stretch.vectors, our_embeddings(tmp_path, network, samples[16000:48240], EVERY_FRAME), atol=1e-4
    )


def test_another_network_under_the_same_name_redoes_the_work_and_keeps_the_old_model(recipe, corpus):
    audio, places = min(corpus.glob("audio/*.wav")), ("--pretrained", "toy.onnx", "--stop-stage", 7)
    toy_network(recipe.root / "toy.onnx")
    recipe.config(QUICK)
    recipe.run_kaldi(corpus, *places, systems="neural")
    before, first = recipe.scores("kaldi", "neural"), Model(recipe.root / "exp/kaldi/model")
    Speakers(recipe.root / "store", first).enroll("Ada", audio)
    toy_network(recipe.root / "toy.onnx", seed=1)
    recipe.run_kaldi(corpus, *places, systems="neural")
    assert recipe.scores("kaldi", "neural") != before
    kept = Model(recipe.root / "exp/kaldi/earlier_models" / first.id)
    assert Speakers(recipe.root / "store", kept).verify("Ada", audio).score == pytest.approx(1)


def test_embed_writes_the_vectors_that_the_recipe_scores(finished, corpus, tmp_path):
    model, silent = finished.root / "exp/kaldi/model", column(corpus / "test/wav.scp", 1)[-1]
    soundfile.write(silent, np.zeros(16000), 16000)
    assert "lack of speech (1)" in bagvox("embed", "--model", model, corpus / "test", tmp_path / "out").stdout
    vectors = read_vectors(f"scp:{tmp_path}/out/xvector.scp")
    assert list(vectors) == column(corpus / "test/utt2spk")[:-1]
    (first, one), (second, other) = list(vectors.items())[:2]
    score = Model(model).compare(corpus / f"audio/{first}.wav", corpus / f"audio/{second}.wav").score
    assert one @ other / np.linalg.norm(one) / np.linalg.norm(other) == pytest.approx(score, abs=1e-5)
    (tmp_path / "xvector.scp").write_text("mine")
    assert "not written by bagvox" in bagvox("embed", "--model", model, corpus / "test", tmp_path, ok=False).stderr
    assert (tmp_path / "xvector.scp").read_text() == "mine"


def test_kaldi_reads_the_vectors_of_embed(demo, kaldi, tmp_path):
    enroll, out = demo.root / "data/demo/enroll", tmp_path / "out"
    bagvox("embed", "--model", demo.root / "exp/demo/model", enroll, out)
    kaldi("ivector-mean", f"ark:{enroll}/spk2utt", f"scp:{out}/xvector.scp", f"ark:{out}/means", f"ark,t:{out}/counts")
    theirs, ours = read_vectors(f"ark:{out}/means"), read_vectors(f"scp:{out}/spk_xvector.scp")
    assert len(ours) == 6
    np.testing.assert_allclose([*ours.values()], [*theirs.values()], atol=1e-6)
    assert (out / "num_utts.ark").read_text().split() == (out / "counts").read_text().split()


def test_with_another_network_the_ready_model_gives_scores_until_it_is_adapted(tmp_path, monkeypatch):
    for speaker, take in np.ndindex(10, 2):
        write_speech(tmp_path / f"voices/{speaker}/{take}.wav", speaker, take, 5)
    monkeypatch.setenv("BAGVOX_PRETRAINED", str(toy_network(tmp_path / "toy.onnx")))
    first, second = sorted(tmp_path.glob("voices/0/*"))
    people = Speakers(tmp_path / "store")
    people.enroll("Ada", first)
    bare = people.verify("Ada", second)
    assert (bare.accept, bare.llr) == (None, None)
    assert "names another network" in bare.notes[0]
    made = adapt(Model(), tmp_path / "voices", tmp_path / "adapted")

    monkeypatch.setenv("BAGVOX_PRETRAINED", str(toy_network(tmp_path / "other.onnx", seed=1)))
    with pytest.raises(BagvoxError, match=r"another model .* leave --model out"):
        Speakers(tmp_path / "store").verify("Ada", second)
    decided = Speakers(tmp_path / "store", Model(made.model.directory)).verify("Ada", second)
    assert decided.score == bare.score
    assert decided.llr is not None


def test_the_ready_model_is_small_and_holds_no_one_voice():
    (folder,) = ROOT.glob("src/bagvox/recogniser/ready_models/*/")
    description, arrays = json.loads((folder / "model.json").read_text()), np.load(folder / "member.1.npz")
    assert description["space_id"] == "campplus"  # users' stores hold it
    assert description["supported"] <= 0.001
    assert "CC BY 4.0" in description["corpus"]
    assert arrays.files == ["centre", "usual_mean", "usual_whitening", "crowding"]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 400_000


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the hub on this machine, which has the toy network under CAM++'s name."""
    contents, asked = toy_network(tmp_path / "toy.onnx").read_bytes(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            found = self.path == f"/{pretrained.REPOSITORY}/resolve/{pretrained.REVISION}/{pretrained.FILE}"
            self.send_response(200 if found else 404)
            for name, value in (("X-Repo-Commit", pretrained.REVISION), ("ETag", '"toy"')):
                self.send_header(name, value)
            self.send_header("Content-Length", len(contents) if found else 0)
            self.end_headers()
            return found

        def do_GET(self):
            if self.do_HEAD():
                self.wfile.write(contents)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.asked, server.sha256 = asked, hashlib.sha256(contents).hexdigest()
        server.env = ENVIRONMENT | {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        server.env |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
        server.env |= {"HF_HUB_ETAG_TIMEOUT": "30", "HF_HUB_DOWNLOAD_TIMEOUT": "30"}  # whatever this user has set
        yield server
        server.shutdown()


def test_the_network_is_downloaded_once_and_checked(hub, tmp_path):
    write_speech(audio := tmp_path / "a.wav", 0, 0, 3)
    trusting = f"import bagvox.extractors.pretrained as p, bagvox.commands as c; p.SHA256 = '{hub.sha256}'; c.main()"
    command, (screen, terminal) = [sys.executable, "-c", trusting, "compare", audio, audio], os.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    first = subprocess.run(command, env=hub.env, stdout=subprocess.PIPE, stderr=terminal, text=True, timeout=300)
    os.close(terminal)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    assert first.returncode == 3
    assert "Apache 2.0" in shown
    assert "100%" in shown
    hub.asked.clear()
    again = call(*command, env=hub.env, ok=None)
    assert (again.stdout, again.stderr, hub.asked) == (first.stdout, "", [])
    assert "lacks the SHA-256 of CAM++" in bagvox("compare", audio, audio, env=hub.env, ok=False).stderr


def test_without_a_download_the_error_says_how_to_fetch_it(tmp_path):
    done = bagvox("compare", "a.wav", "b.wav", ok=False)
    assert done.returncode == 2
    for needed in (f"resolve/{pretrained.REVISION}/{pretrained.FILE}", "BAGVOX_PRETRAINED", pretrained.SHA256):
        assert needed in done.stderr


def with_external_weights(folder, seed):
    folder.mkdir(exist_ok=True)
    model = onnx.load(toy_network(folder / "net.onnx", seed=seed))
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="weights")
    return folder / "net.onnx"


def test_weights_in_a_file_of_their_own_are_found_watched_and_exported(recipe, corpus, finished, tmp_path):
    recipe.config(QUICK)
    options = "--pretrained", with_external_weights(tmp_path / "net", 1), "--stop-stage", 7
    recipe.run_kaldi(corpus, *options, systems="neural")
    with_external_weights(tmp_path / "net", 0)
    (tmp_path / "net/weights").rename(tmp_path / "blob").chmod(0o600)
    (tmp_path / "net/weights").symlink_to(tmp_path / "blob")
    recipe.run_kaldi(corpus, *options, systems="neural")
    assert not (recipe.root / "exp/kaldi/model/network.onnx").stat().st_mode & 0o077
    assert recipe.scores("kaldi", "neural") == finished.scores("kaldi", "neural")

    (tmp_path / "net/weights").unlink()
    audio = sorted(corpus.glob("audio/*.wav"))[:2]
    ours, theirs = (Model(run.root / "exp/kaldi/model").compare(*audio).score for run in (recipe, finished))
    assert ours == theirs
    assert "keeps its weights in another file" in recipe.run_kaldi(corpus, ok=False).stderr


def test_a_sample_rate_that_is_assumed_is_said_and_can_be_given(finished, tmp_path, monkeypatch):
    assert any("my net.onnx does not state its sample rate" in note for note in finished.results("kaldi")["notes"])
    network = toy_network(tmp_path / "bare.onnx", "")
    settings = Settings(ROOT / "conf", None, f"wespeaker:8000:{network}")
    assert settings.frontend("embedding").sample_rate() == 8000
    assert not settings.network_notes(settings.systems(["neural"]))

    write_speech(audio := tmp_path / "a.wav", 0, 0, 3)
    ids = set()
    for prefix, is_said in (("wespeaker:", True), ("wespeaker:16000:", False), ("wespeaker:8000:", False)):
        monkeypatch.setenv("BAGVOX_PRETRAINED", f"{prefix}{network}")
        assert any("does not state its sample rate" in note for note in Model().compare(audio, audio).notes) == is_said
        ids.add(Model().id)
    assert len(ids) == 2  # a store cannot mix the two rates
