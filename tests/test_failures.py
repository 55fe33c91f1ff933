"""Who fails: errors by person, pair, trial and duration, and labels that look wrong."""

import itertools
import json
import re
from collections import Counter

import numpy as np
import pytest
from list_files import column, table
from running import bagvox

from bagvox.evaluation.failures import duration_groups, equal_error_threshold

NAMES = [f"id{person:02}/day{day}/{take}.wav" for person, day, take in np.ndindex(40, 3, 2)]


def evaluate(folder, voice_of, *options, names=NAMES, separation=5):
    """All pairs of names. `voice_of` says who really speaks, whatever the name says."""
    rng, pairs = np.random.default_rng(0), list(itertools.combinations(names, 2))
    (folder / "trials").write_text("".join(f"{int(a[:4] == b[:4])} {a} {b}\n" for a, b in pairs))
    scores = {(a, b): round(separation * (voice_of(a) == voice_of(b)) + rng.normal(), 4) for a, b in pairs}
    (folder / "mine").write_text("".join(f"{a} {b} {score}\n" for (a, b), score in scores.items()))
    done = bagvox("evaluate", "trials", "mine", "--resamples", 100, "--json", "--errors", *options, cwd=folder)
    return scores, json.loads(done.stdout)


def test_the_tables_count_what_a_plain_loop_counts(tmp_path):
    seconds = {name: 2 if name.endswith("0.wav") else 9 for name in NAMES}
    (tmp_path / "utt2dur").write_text("".join(f"{name} {length}\n" for name, length in seconds.items()))
    scores, results = evaluate(
        tmp_path, lambda name: name[:4], "--tables", "tables", "--utt2dur", "utt2dur", separation=3
    )
    threshold = results["calibration"]["mine"]["threshold"]
    misses = [pair for pair, score in scores.items() if pair[0][:4] == pair[1][:4] and score <= threshold]
    accepts = [pair for pair, score in scores.items() if pair[0][:4] != pair[1][:4] and score > threshold]
    assert min(len(misses), len(accepts)) > 10

    def counted(name, key, count):
        return +Counter({key(row): int(row[count]) for row in table(tmp_path, name)})

    assert counted("errors_by_person", lambda row: row["Person"], "Misses") == Counter(a[:4] for a, _ in misses)
    both = Counter(name[:4] for pair in accepts for name in pair)
    assert counted("errors_by_person", lambda row: row["Person"], "False accepts") == both
    confused = counted("confused_pairs", lambda row: frozenset([row["Person"], row["Other person"]]), "False accepts")
    assert confused == Counter(frozenset([a[:4], b[:4]]) for a, b in accepts)
    by_duration = counted("errors_by_duration", lambda row: (row["Side"], row["Seconds"]), "Misses")
    assert by_duration["test", "2.0 to 2.0"] == sum(seconds[test] == 2 for _, test in misses)
    assert by_duration["enrolment", "9.0 to 9.0"] == sum(seconds[model] == 9 for model, _ in misses)
    for kind, pairs, sign in (("miss", misses, 1), ("false accept", accepts, -1)):
        listed = [(row["Model"], row["Test"]) for row in table(tmp_path, "worst_trials") if row["Error"] == kind]
        assert listed[:10] == sorted(pairs, key=lambda pair: sign * scores[pair])[:10]


@pytest.mark.parametrize(
    ("voice_of", "expected"),
    [
        (lambda name: name[:4], []),
        (
            lambda name: "other" if name.startswith("id07/day1") else name[:4],
            ["another voice (1): id07/day1 (of id07)"],
        ),
        (lambda name: name[:4].replace("id11", "id03"), ["may be one person (1): id03 and id11"]),
    ],
)
def test_wrong_labels_are_pointed_out_and_right_ones_are_not(tmp_path, voice_of, expected):
    remarks = evaluate(tmp_path, voice_of)[1]["failures"]["paragraphs"][1:-1]
    assert len(remarks) == len(expected)
    assert all(text in remark for text, remark in zip(expected, remarks, strict=True))


def test_two_doubles_among_few_people_are_both_found(tmp_path):
    results = evaluate(tmp_path, lambda name: name[:4].replace("01", "00").replace("03", "02"), names=NAMES[:72])[1]
    assert "(2): id00 and id01, id02 and id03" in results["failures"]["paragraphs"][1]


def test_a_folder_of_tables_keeps_nothing_of_earlier_scores(tmp_path):
    for separation in (1, 20):
        evaluate(tmp_path, lambda name: name[:4], "--tables", "tables", names=NAMES[:72], separation=separation)
        assert bool(table(tmp_path, "worst_trials")) == (separation == 1)


def test_of_only_two_sessions_neither_is_blamed(tmp_path):
    names = [name for name in NAMES if "day2" not in name]
    results = evaluate(tmp_path, lambda name: "other" if name.startswith("id07/day1") else name[:4], names=names)[1]
    assert "do not match (1): id07/day0 and id07/day1" in results["failures"]["paragraphs"][1]


def test_a_weak_system_accuses_nobody(tmp_path):
    assert len(evaluate(tmp_path, lambda name: name[:4], separation=1)[1]["failures"]["paragraphs"]) == 1


def test_a_report_needs_no_run_and_never_replaces_an_input(tmp_path):
    results = evaluate(tmp_path, lambda name: name[:4], "--report", "out/report.html")[1]
    page = (tmp_path / "out/report.html").read_text()
    assert f"{results['verification']['mine']['eer']:.2f} <span>" in page
    assert page.count("data:image/png") == 2
    assert "Who fails?" in page
    assert not re.search(f'(src|href)="(?!data:)|{tmp_path}', page)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["report.html"]
    before = (tmp_path / "mine").read_text()
    assert "--report" in bagvox("evaluate", "trials", "mine", "--report", "mine", cwd=tmp_path, ok=False).stderr
    assert (tmp_path / "mine").read_text() == before
    for options, message in ((["."], "is a folder"), (["z.png", "--det", "z"], "would both write")):
        assert (
            message
            in bagvox(
                "evaluate", "trials", "mine", "--resamples", 0, "--report", *options, cwd=tmp_path, ok=False
            ).stderr
        )


def test_a_run_names_its_people_and_their_files(demo):
    exp, data = demo.root / "exp/demo", demo.root / "data/demo"
    people = {row["Person"] for row in table(exp, "errors_by_person") if row["System"] == "vq"}
    assert people == set(column(data / "test/utt2person", 1))
    assert (worst := table(exp, "worst_trials"))
    assert all(list((data / "audio").rglob(row["Test's audio"])) for row in worst)
    durations = [row for row in table(exp, "errors_by_duration") if (row["System"], row["Side"]) == ("vq", "test")]
    assert sum(int(row["Target trials"]) for row in durations) == demo.results("demo")["protocol"]["targets"]


def test_the_equal_error_threshold_and_the_groups_of_durations():
    assert equal_error_threshold(np.array([0, 1, 2, 4, 3, 5, 6, 7.0]), np.arange(8) > 3) in (2, 3, 4)
    assert equal_error_threshold(np.array([0, 1, 5, 6.0]), np.arange(4) > 1) == 1
    assert [group.sum() for group in duration_groups(np.arange(8.0))] == [2, 2, 2, 2]
    assert [group.sum() for group in duration_groups(np.full(5, 4.0))] == [5]
