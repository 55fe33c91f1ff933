"""The finished models that a speaker store keeps beside its voiceprints."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from bagvox.api import Model, Speakers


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
