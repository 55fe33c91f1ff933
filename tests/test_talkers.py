"""Finding talkers, on made-up embeddings and synthetic voices. test_real_talkers.py has real speech."""

import json

import av
import numpy as np
import pytest
import soundfile
from list_files import column
from running import bagvox, call, worked_on
from synthetic_audio import babble

from bagvox.api import BagvoxError, Model, Speakers
from bagvox.arrays import unit_rows
from bagvox.audio.channels import take_channels
from bagvox.audio.reading import take_audio
from bagvox.features.sound import Sound
from bagvox.talkers import clustering
from bagvox.talkers.channels import channels_apart
from bagvox.talkers.finding import BY_NETWORK


def windows(rng, voices, shared=0.0):
    """Embeddings with a cosine of about 0.6 within a voice. `shared` weighs a room that all have in common."""
    centres = unit_rows(rng.normal(size=(max(voices) + 2, 192)))
    return unit_rows(centres[voices] + shared * centres[-1] + 0.8 * unit_rows(rng.normal(size=(len(voices), 192))))


def same_grouping(first, second):
    return np.array_equal(np.equal.outer(first, first), np.equal.outer(second, second))


@pytest.mark.parametrize(("people", "count"), [(1, 8), (1, 900), (2, 10), (5, 60), (12, 900)])
@pytest.mark.parametrize("shared", [0, 1.2])
def test_windows_are_grouped_by_voice_whatever_they_share(rng, people, count, shared):
    voices = rng.permutation(np.arange(count) % people)
    vectors, apart = windows(rng, voices, shared), np.zeros(count, bool)
    assert same_grouping(clustering.group_by_voice(vectors, apart, BY_NETWORK), voices)
    assert same_grouping(clustering.group_into(vectors, apart, people, 2), voices)


def test_a_rare_voice_in_a_long_recording_is_found(rng):
    voices = np.r_[np.arange(2000) % 3, [3] * 4]
    assert same_grouping(clustering.group_by_voice(windows(rng, voices), np.zeros(2004, bool), BY_NETWORK), voices)


def test_a_blend_of_two_voices_is_no_third(rng):
    first, second, third = unit_rows(rng.normal(size=(3, 192)))
    centres = unit_rows(np.array([first, second, first + second, third]))
    assert len(clustering.without_blends(centres, np.array([20, 20, 4, 4]), BY_NETWORK)) == 3
    assert len(clustering.without_blends(centres, np.array([20, 20, 18, 4]), BY_NETWORK)) == 4


@pytest.fixture(scope="module")
def sides():
    """Two people, who talk one after the other."""
    first, second = babble(4, 1)[:64000], babble(4, 2)[:64000]
    return np.r_[first, 0 * second], np.r_[0 * first, second]


def test_channels_are_heard_apart_only_where_they_differ(sides):
    def apart(*channels):
        found = channels_apart([Sound(samples.astype("f"), 16000) for samples in channels])
        return {channel.number: set((channel.speech_steps[10:-10] // 200).tolist()) for channel in found}

    left, right = sides
    assert apart(left, right) == {1: {0}, 2: {1}}
    assert apart(left + 0.1 * right, right + 0.1 * left) == {1: {0}, 2: {1}}
    assert apart(left + right, 0.7 * (left + right)) == {}
    assert apart(left, left, 0 * left, right) == {1: {0}, 4: {1}}
    assert apart(left + right, np.roll(right + left, 30000) / 20) == {1: {0, 1}, 2: {0, 1}}


def test_channels_are_numbered_on_through_the_sound_tracks(sides, tmp_path):
    with av.open(str(tmp_path / "two.mkv"), "w") as file:
        layouts = {"stereo": np.c_[sides[0], 0 * sides[0]].ravel(), "mono": sides[1]}
        tracks = {layout: file.add_stream("pcm_s16le", rate=16000, layout=layout) for layout in layouts}
        for layout, samples in layouts.items():
            frame = av.AudioFrame.from_ndarray(samples[None].astype("i2"), format="s16", layout=layout)
            frame.sample_rate, frame.pts = 16000, 0
            file.mux(tracks[layout].encode(frame))
    found = [audio.samples for audio in take_channels(tmp_path / "two.mkv").apart]
    np.testing.assert_array_equal(found, [sides[0], 0 * sides[0], sides[1]])
    np.testing.assert_array_equal(take_audio(tmp_path / "two.mkv", 3).samples, sides[1])
    with pytest.raises(BagvoxError, match=r"has 3 channel\(s\), so no channel 4"):
        take_channels(tmp_path / "two.mkv", 4)


@pytest.fixture
def calls(demo, tmp_path):
    """A call of two of the demo's people, in one channel and in two, and the demo's model, which has no network."""
    audio = demo.root / "data/demo/audio"
    first, second = (soundfile.read(audio / f"synthetic00{n}-enroll00.wav")[0] for n in (0, 1))
    soundfile.write(tmp_path / "my call.wav", np.r_[first, second], 16000)
    soundfile.write(tmp_path / "stereo.flac", np.c_[np.r_[first, 0 * second], np.r_[0 * first, second]], 16000)
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 16000)
    return demo.root / "exp/demo/model", audio / "synthetic001-enroll01.wav", len(first) / 16000


@pytest.mark.parametrize("name", ["my call.wav", "stereo.flac"])
def test_without_a_network_a_second_talker_means_no_decision_until_one_is_chosen(calls, tmp_path, name):
    folder, alone, change = calls
    model, both = Model(folder), tmp_path / name
    first, second = model.talkers(both)
    assert first.turns[-1].end == pytest.approx(change, abs=0.6) == second.turns[0].start

    people = Speakers(tmp_path / "store", model)
    people.enroll("Ben", alone)
    for decision in (model.compare(alone, both, 50), people.verify("Ben", both, 50), people.identify(both, 50).best):
        assert (decision.accept, decision.llr) == (None, None)
        assert "2 talkers" in " ".join(decision.notes)
    assert [model.compare(alone, both, talker=number, threshold=3).accept for number in (1, 2)] == [False, True]
    assert people.verify("Ben", both, talker=2, threshold=3).turns == second.turns
    assert model.compare(alone, both, talker="all").score == pytest.approx(model.compare(alone, both).score, abs=1.5)
    with pytest.raises(BagvoxError, match="there is no talker 3"):
        model.compare(alone, both, talker=np.int64(3))
    with pytest.raises(BagvoxError, match="by a whole number"):
        model.compare(alone, both, talker="2")


def test_a_channel_can_be_chosen_beside_a_mono_file(calls, tmp_path):
    folder, alone, _ = calls
    model, stereo = Model(folder), tmp_path / "stereo.flac"
    answers = [model.compare(stereo, alone, channel=number, threshold=3).accept for number in (1, 2)]
    assert answers == [False, True]


def test_diarize_writes_text_json_rttm_and_a_picture(calls, tmp_path):
    command = ["diarize", "--model", calls[0], "my call.wav", "silence.wav"]
    said = bagvox(*command, "--rttm", "out.rttm", "--timeline", "turns.png", cwd=tmp_path).stdout
    assert said.startswith("my call.wav: 2 talkers")
    assert said.endswith("silence.wav: no speech\n")
    assert (tmp_path / "turns.pdf").exists()
    talkers = json.loads(bagvox(*command, "--json", cwd=tmp_path).stdout.splitlines()[0])["talkers"]
    expected = sorted((start, end, f"talker{each['number']}") for each in talkers for start, end in each["turns"])
    rows = [line.split() for line in (tmp_path / "out.rttm").read_text().splitlines()]
    assert {(*row[:3], len(row)) for row in rows} == {("SPEAKER", "my_call", "1", 10)}
    assert [(float(row[3]), round(float(row[3]) + float(row[4]), 2), row[7]) for row in rows] == expected
    assert "3 talkers" in bagvox(*command, "--num-talkers", 3, cwd=tmp_path).stdout
    assert "1 talker\n" in bagvox(*command, "--num-talkers", 1, cwd=tmp_path).stdout
    assert "looks like audio" in bagvox(*command, "--rttm", "stereo.flac", cwd=tmp_path, ok=False).stderr
    assert "the same id" in bagvox(*command, "silence.flac", "--rttm", "b", cwd=tmp_path, ok=False).stderr


def test_the_step_writes_a_directory_that_kaldi_reads_and_is_redone_only_when_needed(calls, recipe, kaldi, tmp_path):
    source, out = tmp_path / "calls", recipe.root / "data/out"
    source.mkdir()
    (source / "wav.scp").write_text("mono ../my call.wav\nquiet ../silence.wav\ntwo ../stereo.flac\n")

    def run():
        return call("steps/diarize.sh", "--nj", 2, "--model", calls[0], source, out, cwd=recipe.root)

    assert "Recordings without speech (1): quiet" in run().stderr
    speakers = [f"{name}-talker{number}" for name in ("mono", "two") for number in (1, 2)]
    assert column(out / "spk2utt") == sorted(set(column(out / "rttm", 7))) == speakers
    assert column(out / "wav.scp") == ["mono", "two-channel1", "two-channel2"]
    kaldi("extract-segments", f"scp:{out}/wav.scp", out / "segments", f"ark:{tmp_path}/cut.ark")
    durations = kaldi("wav-to-duration", "--read-entire-file", f"ark:{tmp_path}/cut.ark", "ark,t:-").split()
    assert durations[::2] == column(out / "utt2spk")
    assert sum(map(float, durations[1::2])) == pytest.approx(sum(map(float, column(out / "rttm", 4))), abs=0.05)

    assert not worked_on(run())
    (source / "reco2num_spk").write_text("mono 1\n")
    assert worked_on(run())
    assert column(out / "spk2utt") == [speakers[0], *speakers[2:]]
