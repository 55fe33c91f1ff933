"""VoxCeleb's tree, manifests, and the user's own trials."""

import itertools
import shutil
from pathlib import Path

import pytest
import soundfile
from list_files import column, speaker_of
from running import QUICK, bagvox
from synthetic_audio import babble, encode, write_speech
from toy_networks import toy_network

from bagvox.audio.folders import folder_recordings
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.datadir import read_data_dir
from bagvox.trials.manifest import read_manifest


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    """Five speakers, each on two days."""
    root = tmp_path_factory.mktemp("voices")
    for speaker, day, take in itertools.product(range(5), range(2), range(2)):
        write_speech(root / f"Dr {speaker}/day{day}/take {take}.wav", speaker, day, 2)
    return root


def lists(recipe, corpus):
    data = recipe.root / "data" / corpus
    return *(read_data_dir(data / part) for part in ("background", "enroll", "test")), (data / "trials").read_text()


@pytest.fixture
def voxceleb(voices, tmp_path):
    """Three people to test and two for the background, as m4a. The list names .wav files, as published ones do."""
    root, names = tmp_path / "vox", []
    for path in sorted(voices.rglob("*.wav")):
        number, video = int(path.parts[-3][-1]), {"day0": "-aB_c", "day1": "_x-Yz"}[path.parent.name]
        name = f"id0000{number}/{video}/0000{path.stem[-1]}"
        samples = soundfile.read(path, dtype="int16")[0]
        encode(root / ("test" if number < 3 else "dev") / f"aac/{name}.m4a", samples, "aac", "ipod")
        names += [f"{name}.wav"] if number < 3 else []
    pairs = [(a, b) for a, b in itertools.combinations(names, 2) if a[8:13] != b[8:13]]
    (root / "veri_test2.txt").write_text("".join(f"{int(a[:7] == b[:7])} {a} {b}\n" for a, b in pairs))
    rows = (f"id0000{n} ,n00000{n} ,{'fm'[n % 2]} ,{'test' if n < 3 else 'dev'} \r\n" for n in range(5))
    (root / "vox2_meta.csv").write_text("VoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \r\n" + "".join(rows))
    return root


def test_a_voxceleb_tree_runs_to_a_report_with_a_network(recipe, voxceleb, tmp_path):
    config = recipe.config(QUICK + "--evaluation.p-target=0.01,0.05")
    options = ["--pretrained", toy_network(tmp_path / "toy.onnx"), "--config", config, "--systems", "vq,neural"]
    done = recipe.run("--corpus", "voxceleb", "--corpus-dir", voxceleb, *options)
    results, (background, enroll, _, trials) = recipe.results("voxceleb"), lists(recipe, "voxceleb")
    assert [results["protocol"][name] for name in ("trials", "targets", "people", "people_inferred")] == [36, 12, 3, 0]
    assert trials.startswith("id00000--aB_c-00000 id00000-_x-Yz-00000 target\n")
    assert background.spk2gender == {"id00003": "m", "id00004": "f"}
    assert enroll.spk2gender["id00001--aB_c-00000"] == "m"
    assert "Kaldi's own scripts will refuse" not in done.stderr
    assert results["protocol"]["cost"] == "Cmiss 1, Cfa 1, Ptarget 0.01; and Cmiss 1, Cfa 1, Ptarget 0.05"
    assert "such as id00000/-aB_c/00000.wav and id00000/-aB_c/00000.m4a" in done.stderr
    assert "minDCF (Ptarget 0.05)" in (recipe.root / "exp/voxceleb/report.html").read_text()
    again = bagvox("evaluate", voxceleb / "veri_test2.txt", recipe.root / "exp/voxceleb/scores/neural").stdout
    assert f"{results['verification']['neural']['eer']:.2f}" in again


def test_no_tested_person_is_in_voxcelebs_background(recipe, voxceleb, tmp_path):
    (tmp_path / "mine").write_text(
        "1 id00003/-aB_c/00000.wav id00003/_x-Yz/00000.wav\n0 id00003/-aB_c/00000.wav id00000/_x-Yz/00000.wav\n"
    )
    shutil.copy(voxceleb / "dev/aac/id00004/-aB_c/00000.m4a", voxceleb / "dev/aac/id00004/-aB_c/00000.wav")
    command = ["--corpus", "voxceleb", "--corpus-dir", voxceleb, "--trials", tmp_path / "mine", "--stop-stage", 0]
    said = recipe.run(*command).stderr
    assert "in no trial, passed over (2): id00001, id00002." in said
    assert "counted once (1): dev/aac/id00004/-aB_c/00000.m4a." in said
    assert list(lists(recipe, "voxceleb")[0].spk2utt()) == ["id00004"]
    for outside in (voxceleb / "dev", shutil.copytree(voxceleb / "dev/aac", tmp_path / "copy")):
        recipe.run(*command, "--background-dir", outside)
        assert list(lists(recipe, "voxceleb")[0].spk2utt()) == ["id00004"]
    (voxceleb / "veri_test2.txt").unlink()
    assert "has no veri_test2.txt" in recipe.run(*command, "--trials", "", ok=False).stderr


def test_own_trials_pair_files_or_speakers(recipe, voices, tmp_path):
    pairs = ["Dr 0/day0/take 0.wav,Dr 0/day1/take 0.wav", "Dr 0/day0/take 0.wav,Dr 1/day1/take 1.wav"]
    (tmp_path / "pairs.csv").write_text("\n".join(["enroll,test", *pairs, "Dr 1,Dr 1/day1/take 1.wav"]))
    command = ["--corpus", "folders", "--corpus-dir", voices, "--trials", tmp_path / "pairs.csv", "--stop-stage", 0]
    assert "passed over (2): Dr_0-day0_take_1, Dr_0-day1_take_1." in recipe.run(*command).stderr
    background, enroll, _, trials = lists(recipe, "folders")
    assert trials.splitlines() == [
        "Dr_0-day0_take_0 Dr_0-day1_take_0 target",
        "Dr_0-day0_take_0 Dr_1-day1_take_1 nontarget",
        "Dr_1 Dr_1-day1_take_1 target",
    ]
    assert enroll.spk2utt()["Dr_1"] == ["Dr_1-day0_take_0", "Dr_1-day0_take_1", "Dr_1-day1_take_0"]
    assert list(background.spk2utt()) == ["Dr_2", "Dr_3", "Dr_4"]
    (tmp_path / "pairs.csv").write_text(f"{pairs[0]},0\n{pairs[1]},1\n")
    assert "pairs.csv:1: the label of" in recipe.run(*command, ok=False).stderr
    (tmp_path / "pairs.csv").write_text(f"{pairs[0]},1\n{pairs[1].replace('take 1', 'take 9')},0\n")
    assert "pairs.csv:2: Dr 1/day1/take 9.wav is no utterance" in recipe.run(*command, ok=False).stderr
    assert "no use for --trials" in recipe.run("--trials", tmp_path / "pairs.csv", ok=False).stderr


def test_a_manifest_gives_the_same_lists_however_it_is_saved(recipe, voices, tmp_path, rng):
    root = Path(shutil.copytree(voices, tmp_path / "corpus"))
    rows = [
        [str(path.relative_to(root)), path.parts[-3], ["female", "M"][int(path.parts[-3][-1]) % 2], path.parent.name]
        for path in sorted(root.rglob("*.wav"))
    ]
    rows = [[*row, *span] for row in rows for span in (("0", "0.75"), ("0.75", ""))]
    (root / "index.csv").write_text(
        "\n".join(map(",".join, [["file", "speaker", "sex", "session", "start", "end"], *rows]))
    )
    command = ["--corpus", "csv", "--corpus-dir", root, "--stop-stage", 0]
    assert "optimistic" not in recipe.run(*command).stderr
    clean = lists(recipe, "csv")
    enroll, name = clean[1], min(clean[1].utt2spk)
    assert (len(enroll.utt2spk), len(enroll.wav), len(clean[2].utt2spk)) == (12, 6, 12)
    assert [enroll.segment(each).start for each in sorted(enroll.utt2spk)[:2]] == [0, 0.75]
    assert enroll.spk2gender[enroll.utt2spk[name]] == "fm"[int(name[3]) % 2]

    lines = [
        f'{row[3]};" {row[1]}";{row[0].replace("/", chr(92))};{row[2]};"a; b";{row[4]};{row[5]}'.replace("0.75", "0,75")
        for row in rng.permutation([*rows, rows[0]]).tolist()
    ]
    header = "\ufeffOur voices;;\r\nSession;Speaker ID;File Name;Gender;Notes;Start (s);End (s)\r\n"
    (root / "index.csv").write_text(header + "\r\n".join(lines) + "\r\n;;;\r\n", newline="")
    said = recipe.run(*command).stderr
    assert lists(recipe, "csv") == clean
    assert "not used (1): Notes." in said
    assert "repeat another, counted once (1)" in said


def test_common_voice_as_it_is(recipe, tmp_path):
    (tmp_path / "cv/clips").mkdir(parents=True)
    lines = ["client_id\tpath\tsentence\tup_votes\tage\tgender\taccents\tlocale\tsegment"]
    for n in range(12):
        soundfile.write(tmp_path / f"cv/clips/common_voice_en_{n}.mp3", babble(1, n) / 32768, 16000)
        sex = ["male_masculine", "female_feminine", "", "non-binary"][n % 4]
        lines.append(f'{"abcd"[n % 4] * 128}\tcommon_voice_en_{n}.mp3\t"An open quote, {n}\t2\t\t{sex}\t\ten\t')
    for name, count in (("validated.tsv", None), ("train.tsv", 3)):
        (tmp_path / "cv" / name).write_text("\n".join(lines[:count]))
    command = ["--corpus", "csv", "--corpus-dir", tmp_path / "cv", "--stop-stage", 0]
    assert "(non-binary)" in recipe.run(*command).stderr
    sets = lists(recipe, "csv")[:3]
    assert sum(len(data.utt2spk) for data in sets) == 12
    assert {name[0]: sex for data in sets for name, sex in data.spk2gender.items()} == {"a": "m", "b": "f"}
    assert "passed over at random (1)" in recipe.run(*command, "--config", recipe.config("--csv.max-speakers=3")).stderr
    assert sum(len(data.utt2spk) for data in lists(recipe, "csv")[:3]) == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,Ada\nb.wav,Bo", "needs a line that names its columns"),
        ("file,speaker\na.wav,Li, Bo", "m.csv:2: has 3 cells for 2 columns"),
        ("file,speaker\na.wav,Ada\nb.wav,", "m.csv:3: its speaker is empty"),
        ('file,speaker\na.wav,"Ada\nb.wav,Bo\nc.wav,Cy\nd.wav,Di\n', "m.csv:2: .*quotation mark left open"),
        ("file,speaker\na.wav,1.23457E+11", "a spreadsheet has rounded the speaker"),
        ("speaker,file\nAda,a.wav\n#N/A,b.wav", "m.csv:3: its speaker is #N/A"),
        ("file,speaker,start\na.wav,Ada,1", "both the columns 'start' and 'end'"),
        ("file,speaker,start (ms),end (ms)\na.wav,Ada,1,900", "must be in seconds"),
        ("file,speaker,start,end\na.wav,Ada,2,1", "end after that"),
        ("file;speaker;start;end\na.wav;Ada;1,500;2,500", "decimals or thousands"),
        ("path,audio,speaker\na.wav,b.wav,Ada", "could each be the file"),
        ("a.wav,Ada\nfile,speaker\nz.wav,Bo", "m.csv:1: names a recording, but the header is on line 2"),
        ("speaker,file\nAda,a.wav\n#Ada,b.wav", "m.csv:3: #Ada could be a name"),
    ],
)
def test_a_manifest_that_could_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(BagvoxError, match=message):
        read_manifest(tmp_path / "m.csv", problems := Problems(), [])
        problems.raise_if_any()


def test_a_manifests_clock_times_and_comments(tmp_path):
    (tmp_path / "m.csv").write_text('#speaker,file,start,end\n#12,a,1:02.5,1:00:00\nAda,b,,\n#Ada,,,\n# note, "x\n')
    entries = read_manifest(tmp_path / "m.csv", Problems(), notes := [])
    assert [(each.speaker, each.start, each.end) for each in entries] == [("#12", 62.5, 3600), ("Ada", 0, float("inf"))]
    assert notes == ["Lines of the manifest that are commented out (1): 4."]


def test_a_model_that_could_be_a_speaker_or_a_file_is_refused(recipe, tmp_path):
    for number in range(1, 9):
        write_speech(tmp_path / f"c/{number}.wav", number, 0, 0.5)
    (tmp_path / "c/m.csv").write_text("file,speaker\n" + "".join(f"{n}.wav,{(n + 1) // 2}\n" for n in range(1, 9)))
    (tmp_path / "pairs").write_text("2 1\n2 3\n")
    command = ["--corpus", "csv", "--corpus-dir", tmp_path / "c", "--trials", tmp_path / "pairs", "--stop-stage", 0]
    assert "the model 2 could be that speaker, or the file" in recipe.run(*command, ok=False).stderr


def test_missing_files_get_one_message(recipe, tmp_path):
    (tmp_path / "m.csv").write_text("file,speaker\n" + "".join(f"C:\\audio\\{n}.wav,{n % 5}\n" for n in range(99)))
    said = recipe.run("--corpus", "csv", "--corpus-dir", tmp_path / "m.csv", ok=False).stderr
    assert said.count("there is no file") == said.count("nor any other of this list") == 1


def test_a_linked_folder_is_named_and_the_real_one_kept(voices, tmp_path):
    root = Path(shutil.copytree(voices / "Dr 0", tmp_path / "v/Zed")).parent
    (root / "Ada").symlink_to("Zed")
    (root / "Bo").symlink_to(voices / "Dr 1")
    (root / "Zed/memo").write_text("?")
    recordings = folder_recordings(root, notes := [])
    assert {each.speaker for each in recordings} == {"Bo", "Zed"}
    assert [note.partition("passed over ")[2] for note in notes] == ["(1): Ada.", "(1): Zed/memo."]


def test_a_kaldi_directory_with_its_own_pairs_of_utterances(demo, recipe, corpus):
    single, names = corpus / "enroll", column(corpus / "enroll/utt2spk")
    pairs = [(a, b) for a in names[:9:3] for b in names[1:9:3]]
    (single / "trials").write_text(
        "".join(f"{int(speaker_of(a) == speaker_of(b))} {a}.wav {b}.wav\n" for a, b in pairs)
    )
    recipe.run_kaldi(single, "--background-dir", corpus / "background", systems="vq")
    assert list(recipe.scores("kaldi", "vq")) == pairs
    assert [recipe.results("kaldi")["protocol"][name] for name in ("people", "people_inferred")] == [3, False]

    shutil.copy(single / "trials", corpus / "trials")
    shutil.rmtree(corpus / "test")
    shutil.copytree(single, corpus / "test")
    recipe.run_kaldi(corpus, "--exp", "exp/three", "--data", "data/three", systems="vq")
    assert recipe.scores("three", "vq") == recipe.scores("kaldi", "vq")
    assert recipe.results("three")["protocol"] == recipe.results("kaldi")["protocol"]
