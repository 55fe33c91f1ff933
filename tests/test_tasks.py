"""How work is cut into tasks, and how their progress is shown."""

from pathlib import Path

from bagvox.recipe.jobs import progress, tasks


def test_a_group_of_tasks_is_not_done_while_one_of_them_is_not(tmp_path):
    (tmp_path / "last").touch()
    group = tasks.in_turn(tasks.task(tmp_path / name, Path.touch) for name in ("first", "last"))
    assert not group.output.exists()
    group.run()
    assert (tmp_path / "first").exists()


def test_vector_systems_are_fitted_in_more_tasks_than_they_have_parts(demo):
    logs = "".join(path.read_text() for path in demo.root.glob("exp/demo/speakers/log/train.[12].log"))
    assert logs.count("wrote 0.") >= 4 * 8


def test_a_log_shows_progress_and_the_time_left(monkeypatch, capsys):
    state = {"seconds": 0, "done": 10}
    monkeypatch.setattr(progress, "monotonic", lambda: state["seconds"])
    with progress.progress("score", 100, "task", lambda: state["done"]) as update:
        for seconds, done in ((5, 11), (30, 19), (31, 20)):
            state.update(seconds=seconds, done=done)
            update()
    assert capsys.readouterr().err == "    score: 19 of 100 tasks, about 4 min left\n"
