"""The finished models that a speaker store keeps beside its voiceprints."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import soundfile
from running import ROOT
from synthetic_audio import babble

from bagvox.api import Model, Speakers
from bagvox.recogniser.store import Store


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
    def conversation(*arguments):
        with closing(sqlite3.connect(tmp_path / "speakers.db", timeout=0)) as database, database:
            Store(database, None).remove("person 0")
        return usual(*arguments)

    people, audio = Speakers(tmp_path, model := Model(demo.root / "exp/demo/model")), demo.root / "data/demo/audio"
    for speaker in range(2):
        people.enroll(f"person {speaker}", audio / f"synthetic00{speaker}-enroll00.wav")
    usual = model.conversation
    monkeypatch.setattr(model, "conversation", conversation)
    assert list(people.identify(audio / "synthetic000-test00.wav").ranking) == ["person 1"]


@pytest.fixture
def old_people(tmp_path):
    """A store that 0.2.0 wrote, with templates in the form of that release. `a.wav` is beside it."""
    shutil.copytree(ROOT / "tests/released/0.2.0/best", tmp_path, dirs_exist_ok=True)
    soundfile.write(tmp_path / "a.wav", babble(5, 3).astype("i2"), 16000)
    return Speakers(tmp_path / "store", Model(tmp_path / "model"))


def scores(people):
    ranking = people.identify(people.directory.parent / "a.wav").ranking
    return {name: decision.score for name, decision in ranking.items()}


def test_old_templates_serve_a_read_only_or_busy_store_and_are_then_renewed(old_people, monkeypatch):
    path = old_people.directory / "speakers.db"
    as_released = path.read_bytes()
    connect = sqlite3.connect
    with monkeypatch.context() as read_only:  # permissions would not stop root
        read_only.setattr(sqlite3, "connect", lambda _, **more: connect(f"{path.as_uri()}?mode=ro", uri=True, **more))
        expected = pytest.approx(scores(old_people), abs=1e-5)
    with closing(connect(path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert scores(old_people) == expected
    assert path.read_bytes() == as_released

    assert scores(old_people) == expected
    renewed = path.read_bytes()
    monkeypatch.setattr(Store, "read", lambda *_: pytest.fail("a voiceprint was read"))
    assert scores(old_people) == expected
    assert path.read_bytes() == renewed
    with closing(connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(2,)]
        query = "SELECT name FROM templates WHERE model = ?"  # as 0.2.0 asks, which could not read the new form
        assert not database.execute(query, [Model(path.parents[1] / "model").contents]).fetchall()


def test_a_voiceprint_that_changes_during_renewal_gets_no_stale_template(old_people, tmp_path, monkeypatch):
    def templates(enrolled):
        if "Ada" in enrolled:  # an UPDATE leaves a template in the old form, as enrolling with 0.2.0 would
            with closing(sqlite3.connect(tmp_path / "store/speakers.db", timeout=0)) as database, database:
                database.execute("UPDATE speakers SET recordings = 'others' WHERE name = 'Ada'")
        return usual(enrolled)

    model = Model(tmp_path / "model")
    usual = model.templates
    monkeypatch.setattr(model, "templates", templates)
    scores(Speakers(old_people.directory, model))
    with closing(sqlite3.connect(tmp_path / "store/speakers.db")) as database:
        assert database.execute("SELECT name FROM templates WHERE layout IS NOT NULL").fetchall() == [("Ada",)]
