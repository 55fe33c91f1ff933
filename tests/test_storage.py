"""The quick ways of reading and writing give the results of the plain ones."""

import os
import shutil

import numpy as np
import pytest
from list_files import column, read_matrices, write_vectors
from running import ROOT, call

from bagvox.api import BagvoxError
from bagvox.array_files import ALIGNMENT, DamagedArraysError, make_blob, map_arrays, read_blob, view_blob, write_arrays
from bagvox.arrays import order_of, picked, stacked, unstacked
from bagvox.errors import Problems
from bagvox.kaldi import archive
from bagvox.kaldi.tables import read_table
from bagvox.kaldi.vector_lists import read_vectors
from bagvox.recipe.jobs import tasks
from bagvox.recipe.storage import shards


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
    np.testing.assert_equal(map_arrays(path), arrays)
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:300])
    with pytest.raises(BagvoxError, match="damaged"):
        map_arrays(tmp_path / "cut.npz")


def test_files_and_blobs_are_one_aligned_format_that_numpy_shares(tmp_path, rng):
    arrays = {"é" * size: rng.normal(size=size).astype("f") for size in range(1, 70)}
    write_arrays(tmp_path / "ours.npz", arrays)
    np.savez(tmp_path / "numpys.npz", **arrays)
    assert make_blob(arrays) == (tmp_path / "ours.npz").read_bytes()
    assert {array.ctypes.data % ALIGNMENT for array in map_arrays(tmp_path / "ours.npz").values()} == {0}
    for path in (tmp_path / "ours.npz", tmp_path / "numpys.npz"):
        with np.load(path) as loaded:
            for result in (dict(loaded), map_arrays(path), read_blob(path.read_bytes()), view_blob(path.read_bytes())):
                np.testing.assert_equal(result, arrays)
    assert view_blob(make_blob({})) == {}


@pytest.mark.parametrize("read", [read_blob, view_blob])
def test_a_damaged_blob_is_refused(read):
    blob = make_blob({"a": np.arange(50), "b": np.ones(3)})
    for damaged in (b"", blob[:-1], blob[:200] + blob[208:], blob.replace(b"(50,)", b"(99,)")):
        with pytest.raises(DamagedArraysError):
            read(damaged)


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
    tests = [demo.root / "data/demo/mfcc_vq/test", demo.root / "data/demo/trials"]
    done = call(ROOT / "steps/score_vq.sh", "--systems", "vq", tmp_path, *tests, tmp_path / "scoring", ok=False)
    assert "codebooks.npz: damaged" in done.stderr
