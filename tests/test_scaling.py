"""What makes large work quick gives the results of the plain way, and does no more than it must."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ROOT, call, column, edit, random_gmm, read_matrices, write_vectors

from bagvox.api import BagvoxError, Model, Speakers
from bagvox.arrays import order_of, picked, stacked, unstacked
from bagvox.errors import Problems
from bagvox.features.frontend import FrontEnd
from bagvox.io import shards
from bagvox.io.enrolled import Enrolled
from bagvox.io.stored import map_arrays, write_arrays
from bagvox.jobs import progress, tasks
from bagvox.kaldi import archive
from bagvox.kaldi.tables import read_table
from bagvox.kaldi.vector_lists import read_vectors
from bagvox.kernels import caching, halves
from bagvox.kernels.panels import Linear
from bagvox.settings.conf import Settings
from bagvox.systems import gmm, vectors


def count_reads(corpus):
    """Send all audio through a pipe that keeps count. Return a function that names what was read since it was asked."""
    log = corpus / "reads"
    (corpus / "reading").write_text(f'basename "$1" .wav >>{log}; cat "$1"')
    for scp in corpus.glob("*/wav.scp"):
        edit(scp, lambda lines: ["{} sh {corpus}/reading {} |".format(*x.split(), corpus=corpus) for x in lines])

    def since():
        names = sorted(column(log)) if log.exists() else []
        log.unlink(missing_ok=True)
        return names

    return since


def archives(data):
    return {path.relative_to(data): path.read_bytes() for path in data.glob("*/*/data/*.ark")}


def test_a_recording_that_is_changed_added_or_removed_is_the_only_one_read(recipe, corpus):
    def reads(*options):
        recipe.run_kaldi(corpus, "--stop-stage", 1, *options)
        return since()

    since, changed = count_reads(corpus), corpus / "audio/synthetic001-enroll01.wav"
    (corpus / "enroll/spk2utt").unlink()
    assert len(reads()) == 2 * 54  # to check, and to extract
    soundfile.write(changed, soundfile.read(changed)[0][::-1], 16000)
    assert reads() == [changed.stem] * 2
    lists = {path: path.read_text() for path in (corpus / "enroll/wav.scp", corpus / "enroll/utt2spk")}
    for path in lists:
        edit(path, lambda lines: lines[1:])
    assert reads() == []
    for path, text in lists.items():
        path.write_text(text)
    assert reads() == ["synthetic000-enroll00"] * 2

    patched = archives(recipe.root / "data/kaldi")
    assert len(reads("--force", "true")) == 2 * 54
    assert archives(recipe.root / "data/kaldi") == patched
    (recipe.root / "data/kaldi/mfcc_vq/test/data/raw_mfcc.1.ark").write_bytes(b"spoilt")
    assert len(reads()) == 18
    assert archives(recipe.root / "data/kaldi") == patched


def test_after_a_refusal_only_the_mended_file_is_checked_again(recipe, corpus):
    since, bad = count_reads(corpus), corpus / "audio/synthetic001-test01.wav"
    sound = bad.read_bytes()
    bad.write_bytes(sound[:5000])
    for expected in (54, 1):
        assert "cut short" in recipe.run_kaldi(corpus, ok=False).stderr
        assert len(since()) == expected
    bad.write_bytes(sound)
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    assert since() == [bad.stem]


def test_an_utterance_on_both_sides_of_the_trials_is_checked_once_and_extracted_once(recipe, corpus):
    since, names = count_reads(corpus), column(corpus / "enroll/utt2spk")
    pairs = zip(names, [*names[1:], names[0]], strict=True)
    (corpus / "enroll/trials").write_text("".join(f"{int(a[:12] == b[:12])} {a} {b}\n" for a, b in pairs))
    recipe.run_kaldi(corpus / "enroll", "--background-dir", corpus / "background", "--stop-stage", 1)
    assert [name for name in since() if "enroll" in name] == sorted(2 * names)
    enroll, test = (
        read_matrices(f"scp:{recipe.root}/data/kaldi/mfcc_vq/{part}/feats.scp") for part in ("enroll", "test")
    )
    assert all(np.array_equal(enroll[name], test[name]) for name in names)


def test_only_the_speaker_whose_audio_changed_is_augmented_again(corpus, tmp_path):
    def augment(out, *options):
        call(ROOT / "steps/augment_data.sh", *options, corpus / "background", tmp_path / out)
        return {path.name: path.read_bytes() for path in (tmp_path / out).glob("audio/*.wav")}

    since, changed = count_reads(corpus), corpus / "audio/synthetic007-background01.wav"
    before = augment("out")
    since()
    soundfile.write(changed, soundfile.read(changed)[0][::-1], 16000)
    after = augment("out")
    assert {name[:12] for name in since()} == {"synthetic007"}
    assert before != after == augment("fresh")
    hours = "--augmented.max-hours=0.01"
    assert after != augment("out", hours) == augment("fresh", hours, "--force", "true")


@pytest.mark.parametrize("rows", [0, 3, 9, 500])
def test_a_compressed_matrix_is_within_half_a_step_of_its_columns(tmp_path, rng, rows):
    matrix = np.c_[rng.normal([15, -3, 0], [4, 30, 0.01], (rows, 3)), np.full(rows, 7)].astype("f")
    with (tmp_path / "a.ark").open("wb") as file:
        offset = archive.append_compressed(file, "a", matrix)
    for found in (read_matrices(f"ark:{tmp_path}/a.ark")["a"], archive.read_matrix(f"{tmp_path}/a.ark:{offset}")):
        assert len(found) == rows
        assert not rows or (np.abs(found - matrix) <= np.ptp(matrix, axis=0) / 500 + 0.004).all()
    assert (tmp_path / "a.ark").stat().st_size < 100 + matrix.size


def test_vectors_read_together_are_those_read_one_by_one(tmp_path, rng):
    for name in "ab":
        write_vectors(tmp_path / f"{name}.scp", {str(n): rng.normal(size=5) for n in range(9)})
    write_vectors(tmp_path / "odd.scp", {"long": np.arange(7), "nan": np.full(5, np.nan)})
    (tmp_path / "text").write_text("[ 1 2 3 4 5 ]\n")
    long, nan = column(tmp_path / "odd.scp", 1)
    entries = [*column(tmp_path / "a.scp", 1), *column(tmp_path / "b.scp", 1), f"{long}[1:5]", f"{tmp_path}/text:0"]
    entries = rng.permutation(2 * entries).tolist()
    assert np.array_equal(read_vectors(entries, 5), list(map(archive.read_vector, entries)))
    for bad, cause in ((long, "has 7 values"), (nan, "not finite"), (f"{nan}000", "not readable"), ("no:1", "No such")):
        with pytest.raises(BagvoxError, match=cause):
            read_vectors([*entries, bad], 5)


def test_a_long_table_keeps_its_line_numbers_and_finds_a_distant_clash(tmp_path):
    lines = [f"utterance{n} speaker" for n in range(20_000)]
    (tmp_path / "a").write_text("\n".join([*lines[:9000], "", "alone", *lines[9000:], "utterance5 other", lines[6]]))
    table = read_table(tmp_path / "a", problems := Problems(), "utterance speaker")
    assert table == dict(map(str.split, lines))
    assert table.subset({"utterance19000"}).prefixed("x-", "").lines["x-utterance19000"] == 19_003
    with pytest.raises(BagvoxError, match=r"(?s)2 problems.*a:9002: expected.*a:20003: utterance5 .* on line 6;"):
        problems.raise_if_any()


@pytest.mark.parametrize("reach", [3, 2**40, 2**62])
def test_the_quick_order_is_the_stable_one(rng, reach):
    keys = rng.integers(-reach, reach, 500).repeat(2)[rng.permutation(1000)]
    assert np.array_equal(order_of(keys), np.argsort(keys, kind="stable"))


def test_shards_give_their_items_one_by_one_or_together(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(shards, "MAPPED_BYTES", 100)
    values, paths = rng.normal(size=(10, 2, 3)), [tmp_path / f"{n}.npz" for n in range(3)]
    for path, part in zip(paths, np.split(values, [4, 5]), strict=True):
        shards.write_shard(path, [unstacked({"x": part[:1]}), [{"x": each} for each in part[1:]]])
    items, places = shards.read_shards(paths, [4, 1, 5]), np.array([9, 0, 4, 5, 0])
    assert np.array_equal([each["x"] for each in items], values)
    assert np.array_equal(stacked(picked(items, places)[1:])["x"], values[places[1:]])


def test_mapped_arrays_are_those_written_and_a_cut_file_is_refused(tmp_path, rng):
    arrays = {
        "a": rng.normal(size=(3, 4)).T,
        "none": np.empty((0, 5)),
        "one": np.array(7),
        "names": np.array(["é", "b"]),
    }
    write_arrays(path := tmp_path / "a.npz", arrays)
    assert all(np.array_equal(found, arrays[name]) for name, found in map_arrays(path).items())
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:300])
    with pytest.raises(BagvoxError, match="damaged"):
        map_arrays(tmp_path / "cut.npz")


def test_mapped_files_keep_within_the_open_files_that_macos_allows(tmp_path):
    before, paths = len(os.listdir("/dev/fd")), [tmp_path / f"{number}.npz" for number in range(tasks.MAX_TASKS)]  # noqa: PTH208
    for path in paths:
        shards.write_shard(path, [[dict.fromkeys("abc", np.ones(2))]])
    held = list(map(map_arrays, paths))
    assert len(os.listdir("/dev/fd")) - before <= len(held)  # noqa: PTH208
    del held
    assert sum(each["a"].sum() for each in shards.read_shards(paths, [1] * len(paths))) == 2 * len(paths)
    assert len(os.listdir("/dev/fd")) - before < 200  # noqa: PTH208


def test_models_with_a_damaged_middle_are_refused(demo, tmp_path):
    shutil.copytree(demo.root / "exp/demo/vq", tmp_path / "vq")
    data = bytearray((path := tmp_path / "vq/codebooks.npz").read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(BagvoxError, match=r"codebooks\.npz: damaged"):
        Enrolled.read(tmp_path / "vq", Settings(ROOT / "conf").systems(["vq"])[0])


def test_a_group_of_tasks_is_not_done_while_one_of_them_is_not(tmp_path):
    (tmp_path / "last").touch()
    group = tasks.in_turn(tasks.task(tmp_path / name, Path.touch) for name in ("first", "last"))
    assert not group.output.exists()
    group.run()
    assert (tmp_path / "first").exists()


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (50, 24, 16), (97, 512, 200)])
def test_a_linear_map_matches_the_formula_whatever_its_company(rng, rows, inputs, outputs):
    given, matrix, centre = (rng.normal(size=shape) for shape in ((rows, inputs), (outputs, inputs), inputs))
    found = Linear(matrix, centre)(given)
    np.testing.assert_allclose(found, (given - centre) @ matrix.T, atol=3e-4)
    assert np.array_equal(Linear(matrix, centre)(given[-1:]), found[-1:])


def test_products_of_halves_are_those_of_their_values(rng):
    few, many = rng.normal(size=(2, 70)), (rng.normal(size=(37, 70)) * np.geomspace(1e-7, 100, 70)).astype(np.float16)
    assert np.array_equal(halves.widened(many), many.astype(float))
    np.testing.assert_allclose(halves.products(many, few), many.astype(float) @ few.T, rtol=1e-12)


@pytest.mark.parametrize("name", ["vectors_cosine", "vectors_plda_bagging"])
def test_a_few_pairs_score_as_all_pairs_do(rng, monkeypatch, name):
    (system,) = Settings(ROOT / "conf").systems([name])
    speech = [[(np.c_[rng.normal(rng.normal(size=6), 1, (1 + n % 3, 6)), np.ones((1 + n % 3, 2))],)] for n in range(40)]
    scorer = system.scorer(system, FrontEnd.as_given(6), {}, 0)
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
        shared = systems[0].shared_by(systems)
        models = shared.scorer(shared, FrontEnd.as_given(5), ubm, 0).enrol(speech, "ab")
        scorers = (each.scorer(each, FrontEnd.as_given(5), ubm, 0) for each in systems)
        return set(models[0]), [each.score(models, each.represent(speech), np.ones((2, 2), bool)) for each in scorers]

    kept, expected = scores()
    monkeypatch.setattr(gmm, "MOST_BYTES", 0)
    small, found = scores()
    assert "segment.statistics" in kept - small
    assert "none.statistics" in small
    assert all(map(np.array_equal, found, expected))


def test_templates_change_no_answer_follow_the_voiceprint_and_leave_with_it(demo, tmp_path):
    def execute(statement):
        with closing(sqlite3.connect(tmp_path / "store/speakers.db")) as database, database:
            return database.execute(statement).fetchall()

    def answers():
        ranking = people.identify(audio / "synthetic001-test00.wav", 50).ranking
        return {
            (name, each.accept): pytest.approx([each.score, each.llr, each.threshold]) for name, each in ranking.items()
        }

    people, audio = Speakers(tmp_path / "store", Model(demo.root / "exp/demo/model")), demo.root / "data/demo/audio"
    for take, speaker in np.ndindex(2, 3):
        people.enroll(f"person {speaker}", audio / f"synthetic00{speaker}-enroll0{take}.wav")
    assert len(execute("SELECT name FROM templates")) == 3
    quick = answers()
    execute("DROP TABLE templates")
    assert {key: each.expected for key, each in answers().items()} == quick
    people.enroll("person 0", audio / "synthetic000-enroll00.wav")
    assert len(execute("SELECT name FROM templates")) == 3
    execute("UPDATE templates SET model = 'another', arrays = x''")
    assert {key: each.expected for key, each in answers().items()} == quick
    people.remove("person 1")
    assert b"person 1" not in (tmp_path / "store/speakers.db").read_bytes()


def test_a_store_can_be_changed_while_identify_is_at_work(demo, tmp_path, monkeypatch):
    def voiceprint(*arguments):
        with closing(sqlite3.connect(tmp_path / "speakers.db", timeout=0)) as database, database:
            database.execute("DELETE FROM speakers WHERE name = 'person 0'")
        return usual(*arguments)

    people, audio = Speakers(tmp_path, model := Model(demo.root / "exp/demo/model")), demo.root / "data/demo/audio"
    for speaker in range(2):
        people.enroll(f"person {speaker}", audio / f"synthetic00{speaker}-enroll00.wav")
    usual = model.voiceprint
    monkeypatch.setattr(model, "voiceprint", voiceprint)
    assert list(people.identify(audio / "synthetic000-test00.wav").ranking) == ["person 1"]


def test_vector_systems_are_fitted_in_more_tasks_than_they_have_parts(demo):
    logs = "".join(path.read_text() for path in demo.root.glob("exp/demo/speakers/log/train.[12].log"))
    assert logs.count("wrote 0.") >= 4 * 8


def test_damaged_machine_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "cache_folder", lambda: tmp_path)
    assert [caching.kept_code("a", 1, each.encode) for each in ("first", "second")] == [b"first"] * 2
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert caching.kept_code("a", 1, "third".encode) == b"third"


def test_a_log_shows_progress_and_the_time_left(monkeypatch, capsys):
    now, done = [0], [10]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    with progress.progress("score", 100, "task", lambda: done[0]) as update:
        for now[0], done[0] in ((5, 11), (30, 19), (31, 20)):
            update()
    assert capsys.readouterr().err == "    score: 19 of 100 tasks, about 4 min left\n"
