"""What a service is built on: voiceprints in place of audio, workers, batches of files, and the upkeep of a store."""

import io
import json
import multiprocessing
import pickle
import shutil
import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import soundfile
from list_files import column
from running import ENVIRONMENT, ROOT, bagvox, call, code_blocks
from scipy.signal import resample_poly
from synthetic_audio import babble, write_speech
from toy_networks import toy_network

from bagvox.api import AudioError, BagvoxError, BagvoxWarning, Model, Speakers, adapt
from bagvox.kaldi.archive import read_vector
from bagvox.recogniser.store import open_store
from bagvox.threads import side_by_side

RELEASED = ROOT / "tests/released"
BEST = RELEASED / "0.2.0/best/model"
SYSTEMS = ["0.2.0/best", "0.2.0/vq_bagging", "0.2.0/gmm_bagging", "0.2.0/neural_plda_bagging"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Four voices, a call of two, the same with a channel for each, and three files that are of no use."""
    folder = tmp_path_factory.mktemp("audio")
    voices = [babble(5, seed).astype("i2") for seed in range(4)]
    for seed, samples in enumerate(voices):
        soundfile.write(folder / f"{seed}.wav", samples, 16000)
    write_speech(folder / "man.wav", 1, 0, 5)
    man = soundfile.read(folder / "man.wav", dtype="int16")[0]
    soundfile.write(folder / "call.wav", np.r_[man, voices[0]], 16000)
    soundfile.write(folder / "stereo.wav", np.c_[np.r_[man, 0 * voices[0]], np.r_[0 * man, voices[0]]], 16000)
    soundfile.write(folder / "short.wav", voices[0][8000:20000], 16000)
    soundfile.write(folder / "narrow.wav", resample_poly(voices[0] / 32768, 1, 2), 8000)
    soundfile.write(folder / "silent.wav", np.zeros(32000), 16000)
    return folder


def reloaded(model, voiceprint):
    file = io.BytesIO()
    voiceprint.save(file)
    return pickle.loads(pickle.dumps(model.load_voiceprint(file)))


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("name", ["0.wav", "call.wav", "stereo.wav"])
def test_a_voiceprint_gets_the_answers_of_its_audio(files, tmp_path, system, name):
    model = Model(RELEASED / system / "model")
    people = Speakers(shutil.copytree(RELEASED / system / "store", tmp_path / "store"), model)
    path = files / name
    voiceprint = reloaded(model, model.voiceprint(path))
    talkers = model.talkers(path)
    assert [(t.number, t.turns, t.seconds) for t in voiceprint.talkers] == [
        (t.number, t.turns, t.seconds) for t in talkers
    ]
    assert len(talkers) > 1 or (system, name) != ("0.2.0/best", "stereo.wav")
    for talker in (None, "all", len(talkers)):
        expected = people.identify(path, talker=talker)
        assert people.identify(voiceprint, talker=talker) == expected
        assert people.identify(reloaded(model, model.voiceprint(path, talker=talker))) == expected
    assert people.identify(reloaded(model, talkers[-1].voiceprint)) == expected
    assert model.compare(files / "1.wav", voiceprint) == model.compare(files / "1.wav", path)
    assert people.enroll("A", voiceprint, talker=1) == people.enroll("B", path, talker=1)
    assert people.recordings("A") == people.recordings("B")


@pytest.mark.parametrize("system", ["0.2.0/best", "0.2.0/neural_plda_bagging"])
def test_embed_gives_the_commands_vector_for_every_form_of_audio(files, tmp_path, system):
    model = Model(RELEASED / system / "model")
    bagvox("embed", "--model", model.directory, files / "stereo.wav", tmp_path)
    expected = read_vector(column(tmp_path / "xvector.scp", 1)[0])
    data = (files / "stereo.wav").read_bytes()
    for audio in (data, bytearray(data), memoryview(data), reloaded(model, model.voiceprint(data))):
        np.testing.assert_allclose(model.embed(audio), expected, atol=1e-6)
    with pytest.raises(AudioError, match="has no speech"):
        model.embed(files / "silent.wav")
    with pytest.raises(BagvoxError, match="makes no vectors"):
        Model(RELEASED / "0.2.0/vq_bagging/model").embed(data)


def test_a_voiceprint_is_private_and_is_refused_if_foreign_or_damaged(files, tmp_path, rng):
    model, other = Model(BEST), Model(RELEASED / "0.1.0/model")
    voiceprint = model.voiceprint(files / "0.wav")
    voiceprint.save(tmp_path / "saved")
    assert (tmp_path / "saved").stat().st_mode & 0o777 == 0o600
    for refused in (partial(other.load_voiceprint, tmp_path / "saved"), partial(other.embed, voiceprint)):
        with pytest.raises(BagvoxError, match="made with another model"):
            refused()
    with pytest.raises(BagvoxError, match="can stand in for audio"):
        model.compare(voiceprint + voiceprint, voiceprint)
    with pytest.raises(BagvoxError, match="not of channel 2"):
        model.compare(voiceprint, voiceprint, channel=2)
    data = (tmp_path / "saved").read_bytes()
    middle = len(data) // 2
    flipped = data[:middle] + rng.bytes(400) + data[middle + 400 :]
    for damaged in (b"", data[:-9], flipped, pickle.dumps(voiceprint), (BEST / "member.1.npz").read_bytes()):
        with pytest.raises(BagvoxError, match="is damaged, or is not a saved voiceprint"):
            model.load_voiceprint(damaged)


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_in_another_folder_and_threads_give_the_same_answers(files, tmp_path, monkeypatch, method):
    shutil.copytree(BEST.parent, tmp_path / "best")
    toy_network(tmp_path / "toy.onnx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAGVOX_PRETRAINED", "toy.onnx")
    model, ready = Model("best/model"), Speakers("ready")
    ready.enroll("Ada", files / "0.wav")
    stores = [Speakers("best/store", model), ready]
    paths = [files / f"{seed}.wav" for seed in range(4)]
    expected = [list(map(people.identify, paths)) for people in stores]
    monkeypatch.chdir(files)
    monkeypatch.setenv("BAGVOX_PRETRAINED", "elsewhere.onnx")
    assert [list(side_by_side(people.identify, paths, 4)) for people in stores] == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert [list(pool.map(people.identify, paths)) for people in stores] == expected
        assert list(pool.map(stores[0].identify, pool.map(model.voiceprint, paths))) == expected[0]


def test_the_manuals_service_runs(tmp_path):
    for session, name in enumerate(("ada-1", "ada-2", "caller")):
        write_speech(tmp_path / f"{name}.wav", 0, session, 4)
    options = {"cwd": tmp_path, "env": ENVIRONMENT | {"BAGVOX_PRETRAINED": str(toy_network(tmp_path / "toy.onnx"))}}
    bagvox("enroll", "--speakers", "people", "Ada", "ada-1.wav", **options)
    (tmp_path / "service.py").write_text(code_blocks("docs/python.md", "python", after="## Building a service")[0])
    lines = call(sys.executable, "service.py", **options).stdout.splitlines()
    assert (len(lines), lines[1]) == (5, "(96,)")


def test_threads_take_only_a_few_items_ahead():
    items = iter(range(1000))
    results = side_by_side(str, items, 2)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"]
    assert next(items) <= 8


@pytest.fixture
def calls(files, tmp_path):
    for day, seed in (("mon", 0), ("tue", 1)):
        (tmp_path / "calls" / day).mkdir(parents=True)
        shutil.copy(files / f"{seed}.wav", tmp_path / "calls" / day / "a.wav")
    (tmp_path / "calls/mon/bad.wav").write_text("nothing")
    (tmp_path / "calls/notes.txt").write_text("nothing")
    shutil.copytree(BEST.with_name("store"), tmp_path / "store")
    return lambda command, *arguments: bagvox(command, "--model", BEST, *arguments, cwd=tmp_path, ok=None)


def test_identify_goes_on_after_a_bad_file_but_not_after_a_bad_store(calls, files, tmp_path):
    done = calls("identify", "--speakers", "store", "--json", "calls", files / "short.wav")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["audio"] for line in lines[:3]] == ["calls/mon/a.wav", "calls/mon/bad.wav", "calls/tue/a.wav"]
    assert ["error" in line for line in lines] == [False, True, False, True]
    assert (done.returncode, done.stderr, lines[0]["best_match"]) == (2, "", "Ada")
    for arguments, message in (
        (["store", "calls"], "calls/mon/bad.wav: "),
        (["nowhere", "calls"], "nowhere is not a speaker store"),
        (["store", "store"], "store holds no audio"),
    ):
        done = calls("identify", "--speakers", *arguments)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert done.stderr.startswith(f"ERROR: {message}")


def test_diarize_tells_apart_files_with_one_stem(calls, tmp_path):
    assert calls("diarize", "--rttm", "out", "calls").returncode == 2
    assert set(column(tmp_path / "out", 1)) == {"mon/a", "tue/a"}
    assert calls("diarize", "--rttm", "out", "calls/tue").returncode == 0
    assert calls("diarize", "--rttm", "out", "calls/mon/bad.wav").returncode == 2
    assert set(column(tmp_path / "out", 1)) == {"a"}


def test_embed_keeps_the_vectors_of_the_good_recordings(calls, tmp_path):
    done = calls("embed", "calls", "out")
    assert (done.returncode, done.stderr.count("ERROR")) == (2, 1)
    assert (tmp_path / "out/utt2file").read_text() == "mon-a calls/mon/a.wav\ntue-a calls/tue/a.wav\n"
    assert calls("embed", "calls/mon/bad.wav", "out").returncode == 2
    assert column(tmp_path / "out/spk_xvector.scp") == ["mon", "tue"]
    assert "is not a folder" in calls("embed", "calls/mon/a.wav", "calls/tue/a.wav").stderr
    assert "both have the id a" in calls("embed", "calls/mon/a.wav", "calls/tue/a.wav", "out").stderr

    (tmp_path / "calls/wav.scp").write_text("a mon/a.wav\nb mon/bad.wav\nc tue/a.wav\n")
    (tmp_path / "calls/utt2spk").write_text("a s\nb s\nc s\n")
    assert calls("embed", "calls", "kaldi").returncode == 2
    vectors = [read_vector(entry) for entry in column(tmp_path / "kaldi/xvector.scp", 1)]
    mean = read_vector(column(tmp_path / "kaldi/spk_xvector.scp", 1)[0])
    np.testing.assert_allclose(mean, np.mean(vectors, axis=0), atol=1e-6)
    assert (tmp_path / "kaldi/num_utts.ark").read_text() == "s 2\n"


def version(store):
    with closing(sqlite3.connect(store / "speakers.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.filterwarnings("ignore:.*does not sound like")
@pytest.mark.parametrize("store", sorted(RELEASED.glob("**/store")), ids=lambda store: store.parent.name)
def test_a_released_store_keeps_its_scores_through_all_upkeep(files, tmp_path, request, store):
    def scores():
        return {name: decision.score for name, decision in people.identify(test).ranking.items()}

    if store.parent.name == "ready":
        request.getfixturevalue("network")
    model = Model(None if store.parent.name == "ready" else store.with_name("model"))
    store = shutil.copytree(store, tmp_path / "store")
    people, without_model = Speakers(store, model), Speakers(store)
    test = model.voiceprint(files / "3.wav")
    before, listing, blocks = scores(), people.listing(), people.recordings("李白")
    assert [(block.file, block.recordings) for block in blocks] == [(None, 2)]
    with pytest.raises(BagvoxError, match="already enrolled"):
        without_model.rename("Ada", "李白")
    assert version(store) < 3  # neither reading nor a refused change migrates it

    without_model.rename("Ada", "Eve")
    assert version(store) == 3
    assert b"Ada" not in (store / "speakers.db").read_bytes()
    if "bagging" not in model.system.name:  # there the name seeds the draws
        assert scores()["Eve"] == pytest.approx(before["Ada"], abs=1e-5)
    people.rename("Eve", "Ada")
    assert scores() == pytest.approx(before, abs=1e-5)

    people.enroll("李白", test, force=True)
    assert scores()["李白"] > before["李白"]
    with open_store(store, model) as opened:
        assert [len(voiceprint.recordings) for voiceprint in opened.recording_voiceprints("李白")] == [2, 1]
    without_model.remove("李白", files / "3.wav")
    assert scores() == pytest.approx(before, abs=1e-5)
    assert (people.listing(), people.recordings("李白")) == (listing, blocks)


@pytest.mark.filterwarnings("ignore::bagvox.api.BagvoxWarning")
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_removed_recording_leaves_no_trace(files, tmp_path, system):
    model = Model(RELEASED / system / "model")
    people, never = Speakers(tmp_path / "a", model), Speakers(tmp_path / "b", model)
    people.enroll("Ada", *(files / f"{seed}.wav" for seed in range(3)), force=True)
    never.enroll("Ada", files / "1.wav", files / "2.wav", force=True)
    with open_store(people.directory, model) as store:
        trace = store.recording_voiceprints("Ada")[0].profile.packed().tobytes()
    traces = [trace[:64], trace[-64:], b"0.wav"]
    assert sum(trace in (tmp_path / "a/speakers.db").read_bytes() for trace in traces) >= 2
    people.remove("Ada", recording=people.recordings("Ada")[0].id)
    assert not any(trace in (tmp_path / "a/speakers.db").read_bytes() for trace in traces)
    assert people.verify("Ada", files / "3.wav") == never.verify("Ada", files / "3.wav")


def test_the_commands_list_rename_and_remove_without_a_model(calls, tmp_path):
    def run(command, *arguments, ok=True):
        return bagvox(command, "--speakers", "store", *arguments, cwd=tmp_path, ok=ok)

    calls("enroll", "--speakers", "store", "--force", "Bob", "calls/mon/a.wav", "calls/tue/a.wav")
    assert "2 recordings that an earlier bagvox summed" in run("speakers", "--recordings").stdout
    run("rename", "Bob", "Rob")
    first, second = json.loads(run("speakers", "Rob", "--json").stdout)[0]["files"]
    assert (first["file"], second["file"]) == ("calls/mon/a.wav", "calls/tue/a.wav")
    assert "has no recording" in run("remove", "Rob", "--recording", "", ok=False).stderr
    assert "left" in run("remove", "Rob", "--recording", "./calls/mon/a.wav").stdout
    assert "and so is Rob" in run("remove", "Rob", "--recording", second["id"]).stdout
    assert "Rob" not in run("speakers").stdout


@pytest.mark.filterwarnings("ignore:Passed over")
def test_enroll_passes_over_useless_files_and_names_them(files, tmp_path):
    people = Speakers(tmp_path, Model(BEST))
    useless = [files / name for name in ("narrow.wav", "silent.wav", "short.wav")]
    causes = r"(?s)narrow.wav has speech up to 4000 Hz.*at least 4800 Hz.*silent.wav holds no.*short.wav has 0\."
    with pytest.raises(AudioError, match=causes):
        people.enroll("Ada", *useless)
    with pytest.raises(AudioError, match="no such file"):
        people.enroll("Ada", "Lovelace", files / "0.wav")
    with pytest.warns(BagvoxWarning, match="Passed over") as notes:
        people.enroll("Ada", *useless, files / "0.wav")
    assert all(path.name in str(note.message) for path, note in zip(useless, notes, strict=True))
    assert [recording.file for recording in people.recordings("Ada")] == [str(files / "0.wav")]

    words = [(word.astype("i2"), 16000) for word in np.array_split(babble(5, 0), 6)]
    assert people.enroll("Words", *words) > 2


def test_a_doubt_that_comes_from_an_enrolment_of_0_1_asks_to_enrol_again(files, tmp_path):
    for speaker, session in np.ndindex(12, 2):
        write_speech(tmp_path / f"voices/{speaker}/{session}/a.wav", speaker, session, 8)
    model = adapt(Model(RELEASED / "0.1.0/model"), tmp_path / "voices", tmp_path / "new").model
    people = Speakers(shutil.copytree(RELEASED / "0.1.0/store", tmp_path / "store"), model)
    samples = babble(5, 0)[8000:] / 32768
    tone = samples.std() * np.sin(np.arange(len(samples)))
    tests = [(samples + level * tone, 16000) for level in np.geomspace(0.002, 0.3, 16)]
    notes = [" ".join(people.verify("Ada", test).notes) for test in tests]
    doubted = [(test, note) for test, note in zip(tests, notes, strict=True) if "seem alike" in note]
    assert doubted
    assert all("enrol them again" in note and "bagvox adapt" not in note for _, note in doubted)
    people.remove("Ada")
    people.enroll("Ada", files / "0.wav")
    assert people.verify("Ada", doubted[0][0])
