"""The folders, librispeech and sre corpora, and a corpus of one's own. All the audio here is synthetic."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from list_files import column, speaker_of
from running import QUICK, code_blocks, worked_on
from scipy.signal import resample_poly
from synthetic_audio import babble

from bagvox.audio.reading import read_audio
from bagvox.kaldi.datadir import read_data_dir


def write(path, seed, seconds=1, rate=16000, channels=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    sides = [resample_poly(babble(seconds, seed + 1000 * side), rate, 16000) / 32768 for side in range(channels)]
    soundfile.write(path, np.column_stack(sides), rate, **options)


def pairs(path):
    return dict(zip(column(path), column(path, 1), strict=True))


def test_folders_in_any_format_rate_and_script(recipe, tmp_path):
    root = tmp_path / "voices"
    files = {
        "Ada Lovelace": ["monday/take 1.flac", "monday/take 2.WAV", "tuesday/a.ogg", "tuesday/b.mp3"],
        "Ada-Lovelace": ["1.wav", "2.aiff"],
        "李白": ["春/静夜思.wav", "$(touch ran).wav", "é.flac"],
        "Zoë": ["only.wav"],
    }
    for seed, path in enumerate(root / speaker / name for speaker, names in files.items() for name in names):
        write(path, seed, seconds=3, rate=[16000, 44100, 22050][seed % 3], channels=1 + seed % 2)
    shutil.copy(root / "李白/é.flac", root / "李白/é copy.flac")
    for name in ("Zoë/._only.wav", "Zoë/memo.docx", "README.txt"):
        (root / name).write_text("not audio")

    done = recipe.run(
        "--corpus", "folders", "--corpus-dir", root, "--config", recipe.config(QUICK), "--systems", "main"
    )
    said, data = " ".join(done.stdout.split()), recipe.root / "data/folders"
    assert set(column(data / "background/utt2spk", 1)) == {"Zoë"}
    assert column(data / "enroll/utt2spk")[:2] == ["Ada_Lovelace-monday_take_1", "Ada_Lovelace-monday_take_2"]
    assert sorted(column(data / "test/utt2person", 1)) == ["Ada_Lovelace"] * 2 + ["Ada_Lovelace_2"] + ["李白"] * 2
    for remark in (
        "optimistic: for 2 of the 3",
        "passed over (1): Zoë/memo.docx",
        "counted once (1): 李白/é",
        "held out whole",
        "processed at 16000 Hz",
    ):
        assert remark in said
    assert not list(tmp_path.rglob("ran"))


def test_folders_need_the_stated_least_and_take_a_background(recipe, tmp_path):
    for seed, name in enumerate(
        ["v/a/1.wav", "v/a/2.wav", "v/b/1.wav", "v/b/2.wav", "v/others/a.wav", "v/others/x/1.wav"]
    ):
        write(tmp_path / name, seed)
    command = ["--corpus", "folders", "--corpus-dir", tmp_path / "v", "--stop-stage", 0]
    assert "taken for different people" in recipe.run(*command, "--background-dir", tmp_path / "v/others").stderr
    assert column(recipe.root / "data/folders/background/utt2spk", 1) == ["background-a", "background-x"]
    assert column(recipe.root / "data/folders/enroll/spk2utt") == ["a", "b"]
    shutil.rmtree(tmp_path / "v/others")
    assert "a third speaker or --background-dir" in recipe.run(*command, "--background-dir", "", ok=False).stderr


def test_the_manuals_own_corpus_runs(recipe, corpus):
    (script,) = code_blocks("docs/corpora.md", "python")
    (recipe.root / "local/prepare_interviews.py").write_text(script)
    rows = [
        f"audio/{path.name},Dr {speaker_of(path.name)},Female,{path.stem[13:-2]}\n"
        for path in sorted(corpus.glob("audio/synthetic00[0-5]*"))
    ]
    (corpus / "index.csv").write_text("file,speaker,sex,day\n" + "".join(rows))
    done = recipe.run(
        "--corpus", "interviews", "--corpus-dir", corpus, "--config", recipe.config(QUICK), "--systems", "vq"
    )
    assert "optimistic" not in done.stdout
    assert pairs(recipe.root / "data/interviews/enroll/spk2gender").popitem()[1] == "f"
    assert all(model.startswith("Dr_synthetic") for model, _ in recipe.scores("interviews", "vq"))
    assert (recipe.results("interviews")["protocol"]["trials"], recipe.results("interviews")["protocol"]["people"]) == (
        48,
        4,
    )


def test_librispeech_trials_cross_chapters_within_a_sex(recipe, tmp_path):
    chapters = [
        "dev-clean/1/10",
        "dev-clean/1/11",
        "dev-clean/13/12",
        "dev-clean/2/13",
        "test-clean/7/14",
        "test-clean/2/15",
    ]
    root = tmp_path / "LibriSpeech"
    for seed, (chapter, number) in enumerate((chapter, number) for chapter in chapters for number in range(3)):
        write(root / chapter / ("-".join(chapter.split("/")[1:]) + f"-{number:04}.flac"), seed)
    (root / "SPEAKERS.TXT").write_text(";ID |SEX\n1 | F | a\n13 | F | a | |CBW|\n2 | M | a\n7 | M | b\n")
    config = recipe.config(
        "--librispeech.enroll-seconds=1.5\n--librispeech.test-seconds=0.5\n--librispeech.tests-per-chapter=1"
    )
    recipe.run(
        "--corpus", "librispeech", "--corpus-dir", tmp_path / "LibriSpeech", "--config", config, "--stop-stage", 0
    )
    data = recipe.root / "data/librispeech"
    assert (data / "trials").read_text().splitlines() == [
        "1-10 1-11-0002 target",
        "1-10 13-12-0002 nontarget",
        "1-11 1-10-0002 target",
        "1-11 13-12-0002 nontarget",
        "13-12 1-10-0002 nontarget",
        "13-12 1-11-0002 nontarget",
    ]
    assert set(column(data / "background/utt2spk", 1)) == {"7"}
    assert (len(column(data / "enroll/utt2spk")), set(column(data / "test/segments", 3))) == (8, {"0.5"})


def write_sre(root, names, lists, channels=1):
    for seed, name in enumerate(names):
        write(root / name, seed, rate=8000, channels=channels, format="NIST", subtype="ULAW")
    for name, text in lists.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize("training", [["1001.sph", "1002.sph"], ["1001A.SPH", "1001B.SPH", "1002a.sph", "1002b.sph"]])
def test_sre_1999_and_2000(recipe, corpus, tmp_path, training):
    root = tmp_path / "sre"
    audio = [f"r65_2_1/sid00tr2/males/{name}" for name in training] + ["x/abcd.sph", "y/z/efgh.sph", "y/ijkl.sph"]
    lists = {
        "r65_4_1/sid00e1m/data/detect1.ndx": "abcd.sph 1001 1002\r\nefgh 1002 1001\r\n",
        "r65_5_1/sid00e1b/data_m/DETECT1.NDX": "ijkl 1001\n",
        "r65_9_1/sid00ah1/detect1.ndx": "spanish 9999\n",
        "key": "abcd 30 29.7 na 1002 - a m tar\nefgh 30 29.7 na 1001 - a m tar\nijkl 30 29.7 na 7777 - a m non\n",
    }
    write_sre(root, audio, lists)
    command = ["--corpus", "sre", "--corpus-dir", root, "--config", recipe.config(QUICK), "--systems", "vq"]
    assert "--background-dir" in recipe.run(*command, ok=False).stderr
    assert "scored but not evaluated" in recipe.run(*command, "--background-dir", corpus / "background").stdout
    assert len(recipe.scores("sre", "vq")) == 5
    assert "set --sre.key-speaker-column=5" in recipe.run(*command, "--key", root / "key", ok=False).stderr

    recipe.config(QUICK + "--sre.key-speaker-column=5")
    assert worked_on(recipe.run(*command, "--key", root / "key")) == {"data/sre", "exp/sre"}
    data = recipe.root / "data/sre"
    targets = [line for line in (data / "trials").read_text().splitlines() if line.endswith(" target")]
    assert targets == ["1002 abcd target", "1001 efgh target"]
    assert len(column(data / "enroll/utt2spk")) == len(training)
    assert pairs(data / "enroll/spk2gender") == {"1001": "m", "1002": "m"}
    assert "--sample-frequency=8000" in (data / "mfcc_vq/background/conf/mfcc.conf").read_text()


@pytest.mark.parametrize(
    ("condition", "lists"),
    [
        (
            6,
            {
                "data/train/female/short2.trn": "11 taaaa.sph:A\n12 taaaa.sph:B\n13 tbbbb.sph:B\n",
                "data/trials/short2-short3.ndx": "11 f faaaa.sph:B\n12 f faaaa.sph:B\n13 f faaaa.sph:B\n"
                "11 f faaaa.sph:A\n",
                "keys/trial-keys/key": "model,segment,side,type\n11,faaaa,b,target,N,N,N,N,N,Y,Y,N\n"
                "12,faaaa,b,nontarget,N,N,N,N,N,Y,N,N\n13,faaaa,b,target,N,N,N,N,N,Y,N,N\n"
                "11,faaaa,a,nontarget,Y,N,N,N,N,N,N,N\n",
                "keys/model-keys/NIST_SRE08_short2.model.key": "11,f,taaaa:a,100\n12,f,taaaa:b,200\n13,f,tbbbb:b,100\n",
            },
        ),
        (
            0,
            {
                "train/coreext.trn": "11 f phn/taaaa.sph:A\n12 f phn/taaaa.sph:B\n13 f phn/tbbbb.sph:B\n",
                "trials/coreext-coreext.ndx": "11 f p/faaaa.sph:B\n12 f p/faaaa.sph:B\n13 f p/faaaa.sph:B\n"
                "11 f p/faaaa.sph:A\n",
                "keys/trial-keys/key": "11,faaaa,b,target,Y,N\n12,faaaa,b,nontarget,Y,N\n13,faaaa,b,target,Y,N\n"
                "11,faaaa,a,nontarget,N,Y\n",
                "keys/coreext.modelkey.csv": "11,100\n12,200\n13,100\n",
            },
        ),
    ],
)
def test_sre_2008_and_2010(recipe, corpus, tmp_path, condition, lists):
    root = tmp_path / "sre"
    write_sre(root, ["disc1/taaaa.sph", "disc2/x/tbbbb.sph", "disc3/faaaa.sph"], lists, channels=2)
    options = ["--key", root / "keys/trial-keys/key", "--background-dir", corpus / "background", "--stop-stage", 0]
    command = [
        "--corpus",
        "sre",
        "--corpus-dir",
        root,
        "--config",
        recipe.config(f"--sre.condition={condition}"),
        *options,
    ]
    recipe.run(*command)
    data = recipe.root / "data/sre"
    assert (data / "trials").read_text() == "11 faaaa_B target\n12 faaaa_B nontarget\n13 faaaa_B target\n"
    cost = json.loads((data / "corpus.json").read_text())["cost"]
    is_2010 = any("core" in name for name in lists)
    assert (cost["c_miss"], cost["p_target"]) == ((1, 0.001) if is_2010 else (10, 0.01))
    assert pairs(data / "enroll/spk2person") == {"11": "100", "12": "200", "13": "100"}
    enroll, sides = read_data_dir(data / "enroll"), soundfile.read(root / "disc1/taaaa.sph", dtype="int16")[0].T
    for name, side in zip(("11-taaaa_A", "12-taaaa_B"), sides, strict=True):
        assert np.array_equal(read_audio(enroll.source(name)).samples, side)
    (root / "disc2/x/tbbbb.sph").unlink()
    assert ".trn:3: there is no tbbbb.sph" in recipe.run(*command, ok=False).stderr
