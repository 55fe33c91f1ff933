"""Trial lists and score files as corpora publish them and spreadsheets save them."""

import contextlib
import json
import sys

import numpy as np
import pytest
from running import bagvox, call

from bagvox.api import BagvoxError, eer, min_dcf, read_trials
from bagvox.evaluation.people import find_people
from bagvox.trials.names import match_names
from bagvox.trials.reading import read_list, read_scores

PAIRS = [(model, test) for model in range(8) for test in range(40)]
TARGETS = np.array([test % 8 == model for model, test in PAIRS])
SCORES = np.round(np.random.default_rng(0).normal(2 * TARGETS), 4)


def write(path, form, header="", scores=SCORES):
    """In the form, m and t number the model and the test, p is the test's person, and x is the score."""
    lines = []
    for (m, t), same, x in zip(PAIRS, TARGETS.tolist(), scores, strict=True):
        labels = {"word": ["nontarget", "target"][same], "tgt": ["imp", "tgt"][same], "bit": int(same), "truth": same}
        lines.append(form.format(m=m, t=t, p=t % 8, x=x, comma=str(x).replace(".", ","), n=len(lines), **labels))
    path.write_bytes((header + "\r\n".join(lines)).encode())
    return path


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("m{m} t{t} {word} N Y", ""),
        ("{bit} m{m} t{t}", ""),
        ("m{m} t{t} {bit}", "# CN-Celeb\n"),
        ("m{m} t{t} {tgt}", "#model test key\n"),
        ("m{m} t{t} {x} {word} 0.1 0.2 0.3 0.4", ""),
        ("m{m} t{t} {bit} {x}", ""),
        ("m{m},t{t},{word}", ""),
        ("m{m}, t{t}, {word}", ""),
        ("{truth},t{t},m{m},,", "\ufeffLabel,Test,Model,,\r\n,,,,\r\n"),
        ('{n},"m{m}","t{t}",{bit}', ",utt1,utt2,target\n"),
        ("m{m};t{t};{word};{comma}", "sep=;\nOur results;;\n\nenrol;probe;key;LLR\n"),
        ("m{m}\tt{t}\ta\t{word}", "modelid\tsegmentid\tside\ttargettype\n"),
        ("m{m}\t\tt{t}\t{word}", ""),
        ("m{m} t{t} {word}  # why", "# m0 t99 target\n"),
        ("m{m} t{t} {bit}", "first second label\n"),
        ("m{m},t{t},{word}", "Trials of 2027,draft\nutt1,utt2,target\n"),
    ],
)
def test_every_form_of_trial_list(tmp_path, form, header):
    trials, scored, _ = read_list(write(tmp_path / "trials", form, header))
    assert list(trials.pairs()) == [(f"m{m}", f"t{t}") for m, t in PAIRS]
    assert np.array_equal(trials.targets, TARGETS)
    if "{x}" in form or "{comma}" in form:
        assert np.array_equal(scored.scores, SCORES)
    else:
        assert scored is None


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("m{m} t{t} {comma}", ""),
        ('m{m},t{t},"{comma}"', ""),
        ("m{m} t{t} {x:.6E}", "#epoch 12 0.93\n"),
        ("{bit} m{m} t{t} {x}", ""),
        ("{x}\tt{t}\tm{m}", "Score (cosine)\tTest\tModel\n"),
        ("m{m}.wav audio\\t{t}.flac {x}", ""),
    ],
)
def test_every_form_of_score_file(tmp_path, form, header):
    trials = read_trials(write(tmp_path / "trials", "m{m} t{t} {word}"))
    assert np.array_equal(read_scores(write(tmp_path / "scores", form, header), trials), SCORES)


@pytest.mark.parametrize(
    ("form", "first"),
    [
        ("Ada {m}\tcall {t}\t{word}", ("Ada 0", "call 0")),
        ('"Li, {m}",t{t},{bit}', ("Li, 0", "t0")),
        ("m,{m} t,{t} {word}", ("m,0", "t,0")),
        ("#m{m} t{t} {word}", ("#m0", "t0")),
        ("{m} {t} {bit}", ("0", "0")),
        ("{bit} 1{m} {t}", ("10", "0")),
    ],
)
def test_names_are_kept_whatever_is_in_them(tmp_path, form, first):
    trials = read_trials(write(tmp_path / "trials", form))
    assert (next(trials.pairs()), len(trials.models), len(trials.tests)) == (first, 8, 40)
    assert np.array_equal(trials.targets, TARGETS)


def test_a_first_trial_is_never_taken_for_a_header(tmp_path):
    (tmp_path / "trials").write_text("utt1 utt2 target\nutt3 utt4 nontarget\n")
    assert len(read_trials(tmp_path / "trials")) == 2
    (tmp_path / "trials").write_text("utt1 utt2 taget\nutt3 utt4 nontarget\n")
    with pytest.raises(BagvoxError, match="trials:1: the label 'taget'"):
        read_trials(tmp_path / "trials")


@pytest.mark.parametrize(
    ("trial", "score", "header", "cause"),
    [
        ("{bit} t{n} {bit}", "", "", "could be 'model test label' or 'label model test'"),
        ("m{m} t{t} yes", "", "", "expected lines of 'model test label'"),
        ("m{m} t{t} {x}", "", "", "has scores and no labels"),
        ("", "m{m} t{t} {x} {x}", "", "expected lines of 'model test score'"),
        ("", "m{m},t{t},{bit},{n}", "", "could mark decimals or a column"),
        ("", "m{m};t{t};1,{n:03}", "", "could be for decimals or thousands"),
        ("", "m{m},t{t},{comma}", "model,test,score\n", "do not match the header"),
        ("", "m{m},t{t},{x},{x}", "model,test,llr,cosine\n", "'llr' and 'cosine' could each be the score"),
        ("", "net,m{m},t{t},{x}", "model,enroll,test,score\n", "'model' and 'enroll' could each be the model"),
        ("", "t{t} m{m} {x}", "", "has the test before the model"),
        ("", "spk{m} utt{t} {x}", "", "pairs such as 'spk0 utt0', and the trials are such as 'm0 t0'"),
    ],
)
def test_what_is_ambiguous_gets_one_message(tmp_path, trial, score, header, cause):
    write(tmp_path / "trials", trial or "m{m} t{t} {word}")
    with pytest.raises(BagvoxError) as raised:
        read_scores(write(tmp_path / "scores", score, header), read_trials(tmp_path / "trials"))
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("row", ["#DIV/0!;1;m0;t99", "########;1;m0;t99", "#N/A;1;m0;t99", "1.5;1;#NAME?;t99"])
def test_a_spreadsheets_error_value_is_never_passed_over(tmp_path, separator, row):
    path = write(
        tmp_path / "a",
        "{x};{bit};m{m};t{t}".replace(";", separator),
        "score;label;model;test\n".replace(";", separator),
    )
    path.write_text(f"{path.read_text()}\n{row.replace(';', separator)}\n")
    with pytest.raises(BagvoxError, match="#"):
        read_trials(path)


@pytest.mark.parametrize("header", ["", "enroll,test\n", "My pairs\nfile1,file2\n"])
def test_bare_pairs_with_spaces_in_a_csv(tmp_path, header):
    assert next(read_trials(write(tmp_path / "a", "Ada {m},{t}.wav", header)).pairs()) == ("Ada 0", "0.wav")


def test_three_decimals_are_decimals_in_kaldis_lists(tmp_path):
    (tmp_path / "a").write_text("a x 47.247 target\nb x 100 nontarget\n")
    assert read_list(tmp_path / "a")[1].scores.tolist() == [47.247, 100]


def test_labels_in_a_score_file_must_agree_with_the_list(tmp_path):
    trials = read_trials(write(tmp_path / "trials", "m{m} t{t} {word}"))
    scores = write(tmp_path / "scores", "m{m} t{t} {x} {word}")
    scores.write_text(scores.read_text().replace(" target", " nontarget", 1))
    with pytest.raises(BagvoxError, match="trials:1: m0 t0 has the other label"):
        read_scores(scores, trials)


def test_names_match_across_spellings_but_never_by_guessing():
    known = {"id1-v-00001", "id2-v-00001", "wav/id3/-x/00001.m4a", "wav/id4/y/00001.m4a", "7"}
    names = ["id1/v/00001.wav", "id3/-x/00001.wav", "id9/v/00001.wav", "00001.wav", "a/7.wav", "b/7.wav"]
    assert match_names(names, known) == {names[0]: "id1-v-00001", names[1]: "wav/id3/-x/00001.m4a"}
    paths = {"ann-take_1": "/v/ann/take 1.wav", "ann-take_1_2": "/v/ann/take_1.wav"}
    found = match_names(["./ann/take 1.wav", "v\\ann\\take_1.wav", "ann/take-1"], paths, paths)
    assert found == {"./ann/take 1.wav": "ann-take_1", "v\\ann\\take_1.wav": "ann-take_1_2"}
    assert match_names(["a-1", "a_1"], {"a-1"}) == {"a-1": "a-1"}


@pytest.mark.parametrize("form", ["{bit} id{m}/v{t}/a.wav id{p}/w/{t}.wav", "id{m}-v{t}-1 id{p}-w-{t} {word}"])
def test_people_come_from_voxcelebs_ids_where_they_agree_with_the_labels(tmp_path, form):
    people = find_people(read_trials(write(tmp_path / "trials", form)), {}, {})
    assert (people.count, people.inferred) == (8, False)
    assert find_people(read_trials(write(tmp_path / "trials", form.replace("{p}", "0"))), {}, {}).inferred


def evaluate(*arguments, command="evaluate", part="verification"):
    return json.loads(bagvox(command, *arguments, "--resamples", 100, "--json").stdout)[part]


def test_labelled_score_files_need_no_list(tmp_path):
    first, second = write(tmp_path / "a", "m{m} t{t} {x} {word}"), write(tmp_path / "b", "m{m} t{t} {bit} {x}")
    found = evaluate(first, second)
    assert [found[name]["eer"] for name in "ab"] == pytest.approx([eer(SCORES, TARGETS)] * 2)
    assert list(evaluate(write(tmp_path / "trials", "m{m} t{t} {word} {n}"), first)) == ["a"]
    assert "has no scores" in bagvox("evaluate", write(tmp_path / "trials", "m{m} t{t} {word}"), ok=False).stderr
    piped = call("bash", "-c", '"$0" -m bagvox evaluate --resamples 0 <(cat "$1")', sys.executable, first).stdout
    assert f"{found['a']['eer']:.2f}" in piped


def test_distances_are_pointed_out_and_calibrated_as_their_negation(tmp_path):
    form = "m{m} t{t} {x} {word}"
    right, wrong = write(tmp_path / "right", form), write(tmp_path / "wrong", form, scores=-SCORES)
    found = evaluate(right, wrong)
    assert found["wrong"]["negated_eer"] == found["right"]["eer"]
    assert "negated_eer" not in found["right"]
    assert "'wrong', the scores run the wrong way" in bagvox("evaluate", wrong).stdout
    assert evaluate(wrong, "--negate", wrong)["wrong"]["eer"] == found["right"]["eer"]
    found = evaluate(right, wrong, "--false-accept", 20, command="calibrate", part="calibration")
    assert found["wrong"] == found["right"] | {"negated": True}
    assert found["wrong"]["cllr"] >= found["wrong"]["min_cllr"]


def test_several_operating_points_equal_each_alone(tmp_path):
    scores = write(tmp_path / "a", "m{m} t{t} {x} {word}")
    points = evaluate(scores, "--c-miss", 1, "--p-target", "0.01,0.3", "--p-target", 0.5)["a"]["operating_points"]
    expected = [min_dcf(SCORES, TARGETS, c_miss=1, p_target=p) for p in (0.01, 0.3, 0.5)]
    assert [point["min_dcf"] for point in points] == pytest.approx(expected, abs=1e-6)
    assert "minDCF (Ptarget 0.3)" in bagvox("evaluate", scores, "--p-target", "0.01,0.3").stdout
    both, alone = (
        evaluate(scores, "--p-target", p, "--false-accept", rate, command="calibrate", part="calibration")["a"]
        for p, rate in (("0.01,0.3", "15,30"), ("0.3", "30"))
    )
    assert both["operating_points"][1]["act_dcf"] == alone["act_dcf"] != both["act_dcf"]
    assert both["thresholds"][1]["threshold"] == alone["threshold"] != both["threshold"]
    assert "equally many" in bagvox("evaluate", scores, "--c-fa", "1,2,3", "--p-target", "0.1,0.2", ok=False).stderr


@pytest.mark.parametrize(
    "text",
    [
        "utt7,utt8\nutt5,utt6\nutt3,utt4\nutt1,utt2\nutt1,utt3\n",
        "utt1,utt2\nutt3,utt4\n",
        "file3;file4\nfile1;file2\nfile5;file6\n",
        "utt1,utt2,target\nutt1,utt3,nontarget\nutt3,utt4,target\nutt2,utt4,nontarget\n",
        "speaker test target\nspeaker other nontarget\nada test nontarget\n",
        "key a.wav target\nkey b.wav nontarget\n",
        "a x target\na y nontarget\n#1 x nontarget\nb y target\n",
        "a x\n#1 x\nb y\n",
    ],
)
def test_no_trial_is_taken_for_a_title_a_header_or_a_comment(tmp_path, text):
    (tmp_path / "trials").write_text(text)
    assert len(read_trials(tmp_path / "trials")) == text.count("\n")


def test_no_row_vanishes_from_a_list_of_awkward_names(tmp_path, rng):
    names = ["utt1", "utt2", "utt3", "file1", "file2", "#1", "#a", "1x", "a", "b"]
    for _ in range(300):
        pairs = {tuple(rng.choice(names, 2, replace=False)) for _ in range(rng.integers(4, 9))}
        labels = rng.choice([0, 1]) * [rng.choice(["target", "nontarget"])]
        separator = rng.choice([" ", ",", ";", "\t"])
        rows = [separator.join([*pair, *labels]) for pair in rng.permutation(sorted(pairs))]
        if not any(stem in "".join(rows[1:]) and stem in rows[0] for stem in ("utt", "file")):
            rows.sort(key=lambda row: row.startswith(("utt", "file")))  # alone at the top, they do name the columns
        (tmp_path / "trials").write_text("\n".join(rows))
        with contextlib.suppress(BagvoxError):
            assert set(read_trials(tmp_path / "trials").pairs()) == pairs, rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ada,bob\nmodel,test\ncy,dee\n", "trials:1: 'ada bob' looks like a trial"),
        ("a b.wav,c.wav\nx/y.wav,z.wav\nutt1,utt2\nfoo,bar\n", "trials:1: .* looks like a trial"),
        ("Ada L,a.wav,f,target\nmodel,test,sex,label\nZed,c,m,target\n", "trials:1: .* looks like a trial"),
        ("a x target\n#8 x targt\nb y target\n", "trials:2: the label 'targt'"),
        ("m0 t0 target\n#m0 t1 nontarget\n", "trials:2: #m0 could be a name, or a line that is commented out"),
        ("#1 x target\n#1 y taget\na y target\n", "trials:2: the label 'taget'"),
    ],
)
def test_a_row_that_may_or_may_not_be_a_trial_is_refused(tmp_path, text, cause):
    (tmp_path / "trials").write_text(text)
    with pytest.raises(BagvoxError, match=cause):
        read_trials(tmp_path / "trials")


def test_names_that_are_spelt_otherwise_are_said_and_another_file_is_refused(tmp_path):
    trials = write(tmp_path / "trials", "m{m} clean/t{t}.wav {word}")
    scores = write(tmp_path / "scores", "m{m} t{t}.mp3 {x}")
    assert "has t0.mp3 where" in bagvox("evaluate", trials, scores, ok=False).stderr
    write(scores, "m{m} clean/t{t}.mp3 {x}")
    note = "Names in the trials that 'scores' spells differently (40) are taken for the same, such as clean/t0.wav and"
    for command in ("evaluate", "calibrate"):
        assert note in " ".join(bagvox(command, trials, scores, "--resamples", 0).stdout.split())
        assert note in evaluate(trials, scores, command=command, part="notes")[0]
    assert evaluate(trials, write(scores, "m{m} clean/t{t}.wav {x}"), part="notes") == []


@pytest.mark.parametrize(
    ("text", "count", "said"),
    [
        ("Trial list\nmodel test\nada x\n", 1, "'Trial list' is taken for a title"),
        ("utt1,utt2\nutt1,utt3\n", 2, "'utt1 utt2' is read as a trial"),
        ("a x\n#my list\n", 2, "#my is read as a name"),
        ("utt1,utt2\nutt0007,utt0009\n", 1, ""),
    ],
)
def test_how_a_doubtful_row_was_read_is_said(tmp_path, capsys, text, count, said):
    (tmp_path / "trials").write_text(text)
    assert len(read_trials(tmp_path / "trials")) == count
    remarks = capsys.readouterr().err
    assert said in remarks
    assert remarks.count("\n") == bool(said)
