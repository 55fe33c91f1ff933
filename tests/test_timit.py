from collections import Counter

import numpy as np
import pytest
import soundfile
from list_files import column, read_matrices
from prepare_timit import Speaker, stratified_sample
from synthetic_audio import babble

SENTENCES = ["SA1", "SA2", "SI648", "SI1027", "SI1657", "SX37", "SX127", "SX217", "SX307", "SX397"]
SPEAKERS = ["TRAIN/DR1/FAAA0", "TRAIN/DR2/MBBB0", "TEST/DR1/FCCC0", "TEST/DR1/MDDD0", "TEST/DR3/MEEE0"]


def write_tree(root, case=str.upper, kinds=(("", "NIST"),)):
    for number, name in enumerate(f"{speaker}/{sentence}.WAV" for speaker in SPEAKERS for sentence in SENTENCES):
        (root / case(name)).parent.mkdir(parents=True, exist_ok=True)
        for suffix, kind in kinds:
            soundfile.write(root / (case(name) + suffix), babble(0.3, number).astype(np.int16), 16000, format=kind)
    return root


@pytest.mark.parametrize(
    ("below", "case", "kinds"),
    [
        ("", str.upper, [("", "NIST")]),
        ("LDC93S1/timit/TIMIT", str.lower, [("", "NIST")]),
        ("data", str.upper, [("", "NIST"), (".wav", "WAV")]),
        ("", str.upper, [("", "WAV")]),
    ],
)
def test_every_kind_of_copy_gives_the_same_protocol(recipe, tmp_path, below, case, kinds):
    write_tree(tmp_path / "copy" / below, case, kinds)
    said = recipe.run("--corpus", "timit", "--corpus-dir", tmp_path / "copy", "--stop-stage", 0).stderr
    assert "not the full TIMIT" in said
    assert "bagvox's own" in said
    data, people = recipe.root / "data/timit", ["fccc0", "mddd0", "meee0"]
    for part, names in (("enroll", SENTENCES[:5]), ("test", SENTENCES[5:])):
        assert column(data / part / "utt2spk") == sorted(
            f"{person}-{name.lower()}" for person in people for name in names
        )
    assert Counter(column(data / "background/utt2spk", 1)) == {"faaa0": 10, "mbbb0": 10}
    assert Counter(column(data / "trials", 2)) == {"target": 15, "nontarget": 30}
    assert column(data / "enroll/spk2gender", 1) == ["f", "m", "m"]


def test_the_protocol_can_be_changed_and_kaldi_reads_the_lists(recipe, kaldi, tmp_path):
    config = recipe.config("--timit.speakers=2\n--timit.enroll=sx\n--timit.test=si")
    recipe.run(
        "--corpus", "timit", "--corpus-dir", write_tree(tmp_path / "it's a copy"), "--config", config, "--stop-stage", 0
    )
    kaldi("compute-mfcc-feats", f"scp:{recipe.root}/data/timit/test/wav.scp", f"ark:{tmp_path}/feats")
    assert [name[6:8] for name in read_matrices(f"ark:{tmp_path}/feats")] == ["si"] * 6


@pytest.mark.parametrize("seed", range(5))
def test_the_sample_is_seeded_and_stratified(seed):
    rng = np.random.default_rng(seed)
    speakers = [Speaker("test", "fmm"[n % 3], f"dr{rng.integers(8)}", f"s{n}") for n in range(168)]
    chosen = stratified_sample(speakers, 100, seed)
    assert len(set(chosen)) == 100
    assert set(chosen) == set(stratified_sample(speakers[::-1], 100, seed)) != set(stratified_sample(speakers, 100, 99))
    for stratum in (lambda each: each.sex, lambda each: (each.sex, each.region)):
        picked = Counter(map(stratum, chosen))
        assert all(abs(picked[key] - count * 100 / 168) < 1 for key, count in Counter(map(stratum, speakers)).items())
