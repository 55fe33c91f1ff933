"""Audio as recorders, phones and pipes really leave it."""

import io
import os
import socket
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from running import ENVIRONMENT, call
from sphfile import SPHFile
from synthetic_audio import babble, encode

from bagvox.audio.blocks import read_blocks
from bagvox.audio.reading import read_audio, take_audio
from bagvox.audio.sources import Source, parse_source
from bagvox.errors import BagvoxError

SPEECH = babble(3)


def saved(samples, rate=16000, **options):
    soundfile.write(file := io.BytesIO(), samples / 32768, rate, **options)
    return file.getvalue()


def read(data, channel=0):
    return take_audio(io.BytesIO(data), channel)


def likeness(samples, expected):
    """The best correlation at any delay, which is near 1 for a lossy copy and near 0 for any other audio."""
    from scipy.signal import correlate

    return correlate(samples, expected).max() / (expected @ expected)


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_sphfile_reads_pcm_sphere(tmp_path, monkeypatch, endian):
    opened, original = [], SPHFile.open
    monkeypatch.setattr(SPHFile, "open", lambda self: opened.append(original(self)))
    (tmp_path / "SA1.WAV").write_bytes(saved(SPEECH, format="NIST", endian=endian))
    audio = read_audio(Source(str(tmp_path / "SA1.WAV")))
    assert np.array_equal(audio.samples, SPEECH)
    assert (audio.rate, audio.kaldi_reads, len(opened)) == (16000, False, 1)


def test_every_sphere_coding_gives_its_expected_samples(shared):
    expected = sorted((shared / "sphere/expected").glob("*.wav"))
    assert len(expected) >= 18
    for wav in expected:
        (sphere,) = (shared / "sphere").glob(f"{wav.stem}.*")
        samples, rate = soundfile.read(wav, dtype="int16", always_2d=True)
        for channel, column in enumerate(samples.T, 1):
            audio = read_audio(Source(str(sphere), channel))
            assert audio.rate == rate
            assert np.array_equal(audio.samples, column), sphere.name
    with pytest.raises(BagvoxError, match=r"cut_short\.sph"):
        read_audio(Source(str(shared / "sphere/cut_short.sph")))


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("FLAC", "PCM_16"), ("AIFF", "PCM_16")],
)
def test_formats_keep_the_16_bit_scale_whatever_the_name(tmp_path, kind, subtype):
    left, right = babble(0.3), babble(0.3, seed=1)
    soundfile.write(tmp_path / "a.raw", np.column_stack([left, right]) / 32768, 16000, subtype, format=kind)
    for channel, expected in ((None, left), (2, right), (0, (left + right) / 2)):
        np.testing.assert_allclose(read_audio(Source(str(tmp_path / "a.raw"), channel)).samples, expected, atol=0.01)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "FLAC", "NIST", "AIFF", "AU", "CAF", "OGG", "MP3"])
def test_a_file_cut_short_is_an_error(tmp_path, kind):
    soundfile.write(tmp_path / "a", babble(3) / 32768, 16000, format=kind)
    os.truncate(tmp_path / "a", (tmp_path / "a").stat().st_size * 2 // 3)
    with pytest.raises(BagvoxError, match=str(tmp_path)):
        read_audio(Source(str(tmp_path / "a")))


@pytest.mark.parametrize(
    ("codec", "container", "options"),
    [
        ("aac", "ipod", {}),
        ("aac", "ipod", {"movflags": "faststart"}),
        ("alac", "ipod", {}),
        ("libopus", "webm", {}),
        ("libmp3lame", "mp3", {}),
    ],
)
def test_phone_and_browser_formats_are_read_whole_or_refused(tmp_path, codec, container, options):
    data = encode(tmp_path / "a.wav", SPEECH, codec, container, **options).read_bytes()
    audio = read_audio(Source(str(tmp_path / "a.wav")))
    samples = audio.samples[:: audio.rate // 16000]
    assert len(samples) == pytest.approx(len(SPEECH), abs=2048)
    assert likeness(samples, SPEECH) == pytest.approx(1, abs=0.15)
    assert not audio.kaldi_reads
    with pytest.raises(BagvoxError, match="cut short"):
        read(data[: len(data) * 2 // 3])


@pytest.mark.parametrize(("codec", "container"), [("aac", "ipod"), ("libopus", "webm"), ("libmp3lame", "mp3")])
def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path, codec, container):
    data = encode(tmp_path / "a", SPEECH, codec, container, title="Resume").read_bytes()
    assert b"Resume" in data
    assert np.array_equal(read(data.replace(b"Resume", "Résumé".encode("cp1252"))).samples, read(data).samples)


def test_an_mp3_without_a_length_tag_is_read_whole(rng):
    samples = np.r_[rng.normal(0, 6000, 16000), np.zeros(16000), SPEECH]
    data = saved(samples, format="MP3", bitrate_mode="VARIABLE")
    audio = read(data[data.index(data[:2], data.index(b"Xing") + 200) :])
    assert len(audio.samples) >= len(samples)
    assert likeness(audio.samples, SPEECH) == pytest.approx(1, abs=0.1)


def test_a_long_mp3_has_the_right_samples_throughout():
    data = saved(np.tile(SPEECH, 25), format="MP3")
    np.testing.assert_allclose(read(data).samples, 32768 * soundfile.read(io.BytesIO(data))[0], atol=2)


@pytest.mark.parametrize("kind", ["MP3", "OGG", "FLAC", "WAV", "AIFF", "AU", "CAF"])
@pytest.mark.parametrize("rate", [16000, 32000])
def test_joined_files_keep_every_part(kind, rate):
    second = babble(1, seed=1)
    tag = b"ID3\4\0\0\0\0\0\x20" + bytes(32) if kind == "MP3" else b""
    audio = read(saved(SPEECH, format=kind) + tag + saved(second.repeat(rate // 16000), rate, format=kind))
    assert (audio.rate, audio.kaldi_reads) == (16000, False)
    assert len(audio.samples) == pytest.approx(len(SPEECH) + len(second), abs=3000 if kind == "MP3" else 0)
    assert min(likeness(audio.samples, part) for part in (SPEECH, second)) > 0.85


def test_joined_mp4s_keep_every_part(tmp_path):
    data = encode(tmp_path / "a", SPEECH, "aac", "mp4", brand="mp42").read_bytes()
    assert np.array_equal(read(2 * data).samples, np.tile(read(data).samples, 2))


def test_opus_keeps_the_rate_that_it_was_made_from():
    data = saved(SPEECH, format="OGG", subtype="OPUS")
    assert read(data).rate == 16000
    assert np.array_equal(read(data * 2).samples, np.tile(read(data).samples, 2))


def flac_from_a_pipe(samples):
    data = saved(samples, format="FLAC")
    return data[:22] + bytes(20) + data[42:]  # no count of samples, and no checksum


def test_flac_of_unknown_length():
    assert np.array_equal(read(flac_from_a_pipe(SPEECH)).samples, SPEECH)
    stereo = flac_from_a_pipe(np.column_stack([0 * SPEECH, SPEECH]))
    assert np.array_equal(read(stereo, 2).samples, SPEECH)
    assert np.array_equal(read(stereo).samples, SPEECH / 2)
    with pytest.raises(BagvoxError, match="cut short"):
        read(stereo[:-500])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_U8", "FLOAT"])
@pytest.mark.parametrize("claimed", [0, 1200, "whole file", 0x7FFFF000 // 3 * 3, 0x7FFF0000, 0xFFFFFF00])
def test_a_wav_whose_header_was_never_finished(subtype, claimed):
    whole = saved(SPEECH, format="WAV", subtype=subtype)
    data, place = bytearray(whole), whole.index(b"data") + 4
    size = len(data) if claimed == "whole file" else claimed
    data[4:8], data[place : place + 4] = struct.pack("<I", size + place - 4), struct.pack("<I", size)
    assert np.array_equal(read(data).samples, read(whole).samples)


def test_a_stale_data_size_under_a_right_riff_size():
    data = saved(SPEECH, format="WAV")
    assert np.array_equal(read(data[:40] + struct.pack("<I", 3200) + data[44:] + b"\1").samples, SPEECH)


@pytest.mark.parametrize(
    "rest", [b"ID3" + 9000 * b"\xab", b"iXML" + struct.pack("<I", 9000) + 9000 * b"<", bytes(9000)], ids=len
)
def test_a_tag_a_chunk_or_padding_after_a_wav_is_not_audio(rest):
    audio = read(saved(SPEECH, format="WAV") + rest)
    assert np.array_equal(audio.samples, SPEECH)
    assert audio.kaldi_reads


def test_the_size_limit_holds_where_no_header_gives_a_length(monkeypatch):
    for module in ("blocks", "reading"):
        monkeypatch.setattr(f"bagvox.audio.{module}.MAX_SAMPLES", len(SPEECH) + 100)
    assert len(read(flac_from_a_pipe(SPEECH)).samples) == len(SPEECH)
    for data in (
        flac_from_a_pipe(np.tile(SPEECH, 2)),
        2 * saved(SPEECH, format="OGG"),
        2 * saved(SPEECH, format="MP3"),
    ):
        with pytest.raises(BagvoxError, match="longer than the limit"):
            read(data)


def test_a_playlist_is_never_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp3").write_bytes(saved(SPEECH, format="MP3"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for place in ("a.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{place}\n#EXT-X-ENDLIST\n"
            for name, text in (("list.wav", hls), ("list.m3u8", hls), ("x.wav", f"ffconcat version 1.0\nfile {place}")):
                (tmp_path / name).write_text(text)
                with pytest.raises(BagvoxError, match="not readable as audio"):
                    take_audio(name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_bytes_that_are_no_audio_are_refused(rng):
    for data in (SPEECH.astype("<i2").tobytes(), *(b"\xff\xfb\x90\0" + rng.bytes(50_000) for _ in range(5))):
        with pytest.raises(BagvoxError, match=r"not readable as audio|damaged"):
            read(data)


def test_a_wav_inside_an_archive(tmp_path):
    first, second = saved(SPEECH, format="WAV"), saved(-SPEECH[:999], format="WAV")
    (tmp_path / "wav.ark").write_bytes(b"a " + first + b"b " + second + b"c " + first)
    assert np.array_equal(read_audio(parse_source(f"{tmp_path}/wav.ark:{len(first) + 4}")).samples, -SPEECH[:999])
    with pytest.raises(BagvoxError, match="no WAV starts at byte 3"):
        read_audio(parse_source(f"{tmp_path}/wav.ark:3"))


def test_a_channel_of_a_command_is_a_pipe_that_a_shell_can_run(tmp_path):
    (tmp_path / "a").write_bytes(saved(np.column_stack([0 * SPEECH, SPEECH]), format="WAV"))
    source = Source(channel=2, command=f"true; cat {tmp_path}/a")
    assert parse_source(source.entry()) == source
    assert np.array_equal(read(subprocess.check_output(["bash", "-c", source.entry()[:-1]])).samples, SPEECH)


def test_the_libraries_print_nothing_and_leave_the_environment_alone(tmp_path):
    (tmp_path / "a.sph").write_bytes(saved(SPEECH, format="NIST"))
    (tmp_path / "a.mp3").write_bytes(2 * saved(SPEECH, format="MP3"))
    script = """if True:
        import os, subprocess, sys
        from bagvox.audio.reading import take_audio
        from bagvox.kaldi.archive import append
        before = subprocess.check_output("env").split()
        with open("a.ark", "wb") as file:
            append(file, "é李", take_audio("a.sph").samples), append(file, "b", take_audio("a.mp3").samples)
        assert {"kaldi_io", "sphfile", "av"} <= sys.modules.keys()
        assert sorted(subprocess.check_output("env").split()) == sorted(before)
    """
    for root in ({}, {"KALDI_ROOT": "/no/kaldi"}):
        done = call(sys.executable, "-c", script, cwd=tmp_path, env=ENVIRONMENT | root)
        assert done.stdout + done.stderr == ""
    assert (tmp_path / "a.ark").read_bytes().startswith("é李 \0BFV".encode())


def joined(blocks):
    return np.concatenate([block.samples for block in blocks])


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "AIFF", "NIST", "OGG", "MP3"])
def test_the_blocks_of_a_recording_are_its_samples(tmp_path, kind):
    repeats = 1 if kind == "OGG" else 12  # enough for several blocks, where a format comes in them
    stereo = np.tile(np.column_stack([SPEECH, babble(3, seed=1)]), (repeats, 1))
    (tmp_path / "a").write_bytes(saved(stereo, format=kind))
    for channel in (None, 2, 0):
        source = Source(str(tmp_path / "a"), channel)
        blocks = list(read_blocks(source))
        assert {(block.rate, block.samples.dtype.name) for block in blocks} == {(16000, "float32")}
        assert np.array_equal(joined(blocks), read_audio(source).samples)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["WAV", "AIFF"])
def test_a_long_recording_comes_in_blocks_and_is_joined_without_a_copy(tmp_path, kind):
    samples = np.tile(SPEECH.astype(np.int16), 400)
    soundfile.write(tmp_path / "a", samples, 16000, format=kind)
    source = Source(str(tmp_path / "a"))
    lengths = []
    assert peak_bytes(lambda: lengths.extend(len(block.samples) for block in read_blocks(source))) < samples.nbytes / 2
    assert len(lengths) > 10
    assert sum(lengths) == len(samples)
    assert peak_bytes(lambda: read_audio(source)) < 1.2 * 4 * len(samples)


@pytest.mark.parametrize("kind", ["FLAC", "AIFF"])
def test_a_join_is_found_where_the_pieces_of_the_search_meet(monkeypatch, kind):
    data = saved(SPEECH, format=kind)
    for shift in range(-12, 3):
        monkeypatch.setattr("bagvox.audio.containers.SEARCH_BYTES", len(data) - shift)
        assert np.array_equal(read(2 * data).samples, np.tile(SPEECH, 2))


def test_blocks_leave_to_the_join_what_needs_the_whole_recording(tmp_path):
    source = Source(str(tmp_path / "a"), channel=0)
    (tmp_path / "a").write_bytes(saved(np.column_stack([SPEECH, -SPEECH]), format="WAV"))
    assert not joined(read_blocks(source)).any()
    assert np.array_equal(read_audio(source).samples, SPEECH)
    (tmp_path / "a").write_bytes(saved(SPEECH, format="WAV") + saved(SPEECH[:999], 8000, format="WAV"))
    assert [block.rate for block in read_blocks(source)] == [16000, 8000]


def test_no_block_is_given_twice_when_ffmpeg_takes_over_an_ogg(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(saved(SPEECH, format="OGG"))
    original = soundfile.SoundFile.read
    monkeypatch.setattr(soundfile.SoundFile, "read", lambda *arguments, **options: original(*arguments, **options)[:-1])
    assert len(joined(read_blocks(Source(str(tmp_path / "a"))))) == pytest.approx(len(SPEECH), abs=2000)


def test_blocks_report_faults_under_the_name_of_the_file(tmp_path):
    (tmp_path / "short").write_bytes(saved(SPEECH, format="FLAC")[:-500])
    (tmp_path / "empty").write_bytes(b"")
    for name, fault in (("short", "cut short"), ("empty", "empty"), ("absent", "no such file")):
        with pytest.raises(BagvoxError, match=f"{name}: {fault}"):
            list(read_blocks(Source(str(tmp_path / name))))
