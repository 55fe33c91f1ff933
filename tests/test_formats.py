"""Lists of audio, archives and models, against other readers and writers."""

import sys

import numpy as np
import pytest
from formulas import log_likelihoods, naive_log_densities, random_gmm
from list_files import read_matrices, read_vectors
from running import call

from bagvox.audio.reading import read_audio
from bagvox.audio.sources import Source, parse_source
from bagvox.descriptions import read_description, write_description
from bagvox.errors import BagvoxError
from bagvox.kaldi import archive
from bagvox.kaldi.dubm import read_dubm, write_dubm


def test_a_pipe_that_fails_anywhere_is_an_error():
    with pytest.raises(BagvoxError, match=r"status 1: .*no_such_file"):
        read_audio(parse_source("cat no_such_file | cat |"))


@pytest.mark.parametrize(
    ("entry", "source"),
    [
        ("/a b/$(c);.wav", Source("/a b/$(c);.wav")),
        ("/kaldi/tools/sph2pipe -f wav -p -c 2 /x/a.sph |", Source("/x/a.sph", 2)),
        ("sph2pipe -p -f wav '/x y/a$.sph'|", Source("/x y/a$.sph")),
        ("sph2pipe -f wav -t 0:5 a.sph |", Source(command="sph2pipe -f wav -t 0:5 a.sph")),
        ("sph2pipe -f wav $DIR/a.sph |", Source(command="sph2pipe -f wav $DIR/a.sph")),
        ("sph2pipe -f wav a.sph | sox - -t wav - |", Source(command="sph2pipe -f wav a.sph | sox - -t wav -")),
    ],
)
def test_wav_scp_entries(entry, source):
    assert parse_source(entry) == source
    assert parse_source(source.entry()) == source


@pytest.mark.parametrize("path", ['/a/it\'s `x` "y" $(z).flac', "/a/b |", "/a/b "])
def test_a_path_never_becomes_a_command(path):
    assert parse_source(Source(path, 1).entry()) == Source(path, 1)
    assert parse_source(Source(path).entry()).path == path


def test_kaldi_io_reads_our_features(demo, tmp_path):
    folder = demo.root / "data/demo/mfcc_gmm/test"
    script = (
        "import sys, numpy, kaldi_io\n"
        "numpy.savez('feats', **dict(kaldi_io.read_mat_scp(sys.argv[1] + '/feats.scp')))\n"
        "numpy.savez('vad', **dict(kaldi_io.read_vec_flt_scp(sys.argv[1] + '/vad.scp')))"
    )
    call(sys.executable, "-c", script, folder, cwd=tmp_path)  # apart, since importing it changes PATH
    for name, expected in (
        ("feats", read_matrices(f"scp:{folder}/feats.scp")),
        ("vad", read_vectors(f"scp:{folder}/vad.scp")),
    ):
        with np.load(tmp_path / f"{name}.npz") as theirs:
            assert len(theirs.files) == len(expected) == 18
            assert all(np.array_equal(theirs[key], value) for key, value in expected.items())


def test_archives_are_byte_for_byte_kaldis(kaldi, rng, tmp_path):
    with (tmp_path / "ours.ark").open("wb") as file:
        offsets = [
            archive.append(file, key, rng.normal(size=(rows, 3))) for key, rows in (("a", 4), ("b", 0), ("c", 1))
        ]
    kaldi("copy-feats", f"ark:{tmp_path}/ours.ark", f"ark,scp:{tmp_path}/theirs.ark,{tmp_path}/scp")
    assert (tmp_path / "ours.ark").read_bytes() == (tmp_path / "theirs.ark").read_bytes()
    assert offsets == [int(line.split(":")[1]) for line in (tmp_path / "scp").read_text().splitlines()]


def test_kaldi_reads_our_model_and_we_read_its(kaldi, rng, tmp_path):
    gmm, frames = random_gmm(rng), rng.normal(3, 2, (50, 5))
    write_dubm(tmp_path / "ours", gmm)
    with (tmp_path / "feats").open("wb") as file:
        archive.append(file, "a", frames)
    kaldi("gmm-global-get-frame-likes", tmp_path / "ours", f"ark:{tmp_path}/feats", f"ark:{tmp_path}/likes")
    np.testing.assert_allclose(read_vectors(f"ark:{tmp_path}/likes")["a"], log_likelihoods(gmm, frames), atol=1e-4)
    for binary in ("true", "false"):
        kaldi("gmm-global-copy", f"--binary={binary}", tmp_path / "ours", tmp_path / "theirs")
        copy = read_dubm(tmp_path / "theirs")
        np.testing.assert_allclose(naive_log_densities(copy, frames), naive_log_densities(gmm, frames), atol=1e-3)


def test_a_damaged_model_is_refused(rng, tmp_path):
    write_dubm(tmp_path / "final.dubm", random_gmm(rng))
    whole = (tmp_path / "final.dubm").read_bytes()
    for length in range(0, len(whole) - 12, 7):
        (tmp_path / "final.dubm").write_bytes(whole[:length])
        with pytest.raises(BagvoxError, match=r"final\.dubm"):
            read_dubm(tmp_path / "final.dubm")


def test_another_kind_or_a_later_format_is_refused(tmp_path):
    write_description(tmp_path, "ubm", format_version=99)
    with pytest.raises(BagvoxError, match="format version 99"):
        read_description(tmp_path, "ubm")
    with pytest.raises(BagvoxError, match="'vq'"):
        read_description(tmp_path, "vq")


@pytest.mark.parametrize(
    "command", ["flac -cd {}| cat", "flac -cd <{}", "x --in={}", "bash -c 'cat {};true'", "cat '{}'"]
)
def test_a_change_to_a_file_behind_a_pipe_is_seen(tmp_path, command):
    (tmp_path / "a.flac").write_text("one")
    source = parse_source(command.format(tmp_path / "a.flac") + " |")
    before = source.state()
    (tmp_path / "a.flac").write_text("other")
    assert source.state() != before


def test_ranges_of_vectors_include_their_end(tmp_path):
    with (tmp_path / "a.ark").open("wb") as file:
        entry = f"{tmp_path}/a.ark:{archive.append(file, 'a', np.arange(10.0))}"
    assert [archive.read_vector(entry + each).tolist() for each in ("[3:4]", "[8:12]")] == [[3, 4], [8, 9]]
    with pytest.raises(BagvoxError, match="not within its 10 values"):
        archive.read_vector(f"{entry}[8:13]")
