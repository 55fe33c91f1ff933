"""Several talkers in real speech, with the ready model. The whole tables are in docs/results.md."""

import itertools
import json
import warnings

import numpy as np
import pytest
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from running import ENVIRONMENT, bagvox

from bagvox.api import BagvoxError, BagvoxWarning, Model, Speakers, adapt

RATE = 16000


@pytest.fixture(scope="module")
def model(network):
    return Model()


@pytest.fixture(scope="module")
def people(readers):
    """Twelve seconds of each of two chapters, for ten readers."""

    def joined(files):
        samples = np.concatenate([soundfile.read(path)[0] for path in files[:4]])
        return 0.05 * samples[: 12 * RATE] / samples.std()

    sessions = ([joined(files) for files in reader] for reader in readers)
    return list(itertools.islice((pair for pair in sessions if min(map(len, pair)) == 12 * RATE), 10))


def part(samples, start, end):
    return samples[int(start * RATE) : int(end * RATE)]


def audio(*pieces):
    return np.concatenate(pieces).clip(-1, 1), RATE


SHARED = {
    "a prompt": lambda own, third: audio(part(third, 0, 5), part(own, 0, 5)),
    "a host": lambda own, third: audio(part(third, 0, 3), part(own, 0, 3), part(third, 3, 6), part(own, 3, 6)),
    "an agent": lambda own, third: audio(np.c_[part(third, 0, 6), np.pad(part(own, 0, 4), (2 * RATE, 0))]),
    "a television": lambda own, third: audio(np.pad(part(own, 0, 4), 2 * RATE) + part(third, 0, 8) / 3),
}


@pytest.mark.parametrize("kind", SHARED)
def test_strangers_who_share_a_third_voice_are_not_accepted(model, people, kind):
    files = [SHARED[kind](person[0], people[0][0]) for person in people[1:5]]
    assert not any(model.compare(first, second) for first, second in itertools.pairwise(files))


def test_compare_says_which_talkers_match_and_takes_a_choice(model, people):
    prompt, ada, ben = people[:3]
    first, same, other = (SHARED["a prompt"](own, prompt[0]) for own in (*ada, ben[0]))
    assert model.compare(first, other, talker="all").score > model.compare(first, other, talker=2).score + 0.2
    decision = model.compare(first, other)
    assert decision.accept is None
    assert [(talker.file, talker.matches) for talker in decision.talkers] == [(1, [1]), (1, []), (2, [1]), (2, [])]
    assert model.compare(first, other, talker=2).accept is False
    assert model.compare(first, same, talker=2)
    assert model.compare(first, audio(prompt[1]), talker=(1, None))
    assert model.compare(first, audio(ben[1])).accept is False


@pytest.fixture(scope="module")
def store(model, people, tmp_path_factory):
    made = Speakers(tmp_path_factory.mktemp("store"), model)
    for name, person in zip(("Ada", "Ben Ek", "Cy"), people, strict=False):
        made.enroll(name, audio(person[0]))
    return made


@pytest.fixture(scope="module")
def meeting(people):
    """A stranger, Ben, another stranger and Ada talk for 4 s each."""
    return audio(*(part(people[number][1], 0, 4) for number in (5, 1, 6, 0)))


def test_verify_says_when_the_person_talks_and_its_risk_covers_all_talkers(store, meeting):
    decision = store.verify("Ben Ek", meeting)
    assert (decision.accept, decision.false_accept) == (True, 1)
    assert (decision.turns[0].start, decision.turns[-1].end) == pytest.approx((4, 8), abs=0.8)
    assert [talker.accept for talker in decision.talkers] == [False, True, False, False]
    assert decision.threshold == pytest.approx(store.verify("Ben Ek", meeting, 0.25, talker=2).threshold)
    assert decision.threshold > store.verify("Ben Ek", meeting, talker=2).threshold
    absent = store.verify("Cy", meeting)
    assert (absent.accept, absent.turns) == (False, [])


def test_identify_and_diarize_name_everyone_they_can(store, meeting, network, tmp_path):
    answer = store.identify(meeting)
    assert answer.names == ["Ben Ek", "Ada"]
    assert [talker.name for talker in answer.talkers.values()] == [None, "Ben Ek", None, "Ada"]
    soundfile.write(tmp_path / "a.wav", *meeting)
    options = {"cwd": tmp_path, "env": ENVIRONMENT | {"BAGVOX_PRETRAINED": network}}
    said = bagvox("identify", "--json", "--speakers", store.directory, "a.wav", **options).stdout
    assert json.loads(said)["names"] == answer.names
    rttm = bagvox("diarize", "--speakers", store.directory, "--rttm", "/dev/stdout", "a.wav", **options).stdout
    labels = [line.split()[7] for line in rttm.splitlines()]
    assert list(dict.fromkeys(labels)) == ["talker1", "Ben_Ek", "talker3", "Ada"]


def test_an_interviewer_is_not_enrolled(model, people, tmp_path):
    ada, first_host, second_host = people[:3]
    interviews = [SHARED["a host"](own, host[0]) for own, host in zip(ada, (first_host, second_host), strict=True)]
    store = Speakers(tmp_path, model)
    for unclear in ([interviews[0]], [interviews[0], SHARED["a host"](ada[1], first_host[1])]):
        with pytest.raises(BagvoxError, match=r"has 2 talkers.*unclear who Ada is"):
            store.enroll("Ada", *unclear)
    with pytest.warns(BagvoxWarning, match="talker 2 .* is enrolled"):
        assert store.enroll("Ada", *interviews) < 12
    store.enroll("Chosen", interviews[0], talker=2)
    with pytest.warns(BagvoxWarning, match="talker 2 .* is enrolled"):
        store.enroll("Chosen", interviews[1])
    for name in ("Ada", "Chosen"):
        assert store.verify(name, audio(part(ada[1], 6, 12)))
        assert store.verify(name, audio(first_host[1])).score < 0.3


def test_a_prompt_is_not_enrolled_though_it_is_all_that_the_files_have_in_common(model, people, tmp_path):
    prompt, ada, ben = people[:3]
    calls = [SHARED["a prompt"](own, prompt[0]) for own in (*ada, ben[0])]
    for files in (calls, [*calls[:2], audio(part(prompt[0], 0, 5))]):
        with pytest.raises(BagvoxError, match="unclear who Ada is"):
            Speakers(tmp_path, model).enroll("Ada", *files)


def test_voiceprints_enrol_the_same_talkers_as_their_audio(model, people, store, meeting, tmp_path):
    def saved(sound):
        model.voiceprint(sound).save(tmp_path / "saved")
        return model.load_voiceprint(tmp_path / "saved")

    prompt, ada = people[:2]
    calls = [saved(SHARED["a prompt"](own, prompt[0])) for own in ada]
    with pytest.raises(BagvoxError, match="unclear who Ada is"):
        Speakers(tmp_path, model).enroll("Ada", *calls, saved(audio(part(prompt[0], 0, 5))))
    assert model.compare(*calls).accept is None
    assert model.compare(*calls, talker=2)
    assert store.identify(saved(meeting)) == store.identify(meeting)
    np.testing.assert_array_equal(model.embed(saved(meeting)), model.embed(meeting))


def test_a_brief_caller_after_a_long_announcement_is_not_lost(model, people, readers):
    announcement = np.concatenate([soundfile.read(path)[0] for path in readers[-1][0][0:14]])
    assert len(announcement) > 90 * RATE
    first, second = (audio(announcement, part(person[0], 0, 3)) for person in people[:2])
    assert model.compare(first, second).accept is None


@pytest.mark.parametrize("delay", [0.005, 0.03, 0.3])
def test_an_echo_in_the_other_channel_is_no_more_speech(model, people, delay):
    left = np.pad(part(people[0][0], 0, 5), (0, 6 * RATE))
    right = np.pad(part(people[1][0], 0, 5), (11 * RATE // 2, RATE // 2))
    echoes = np.roll(np.c_[right, left], int(delay * RATE), axis=0) / 6
    clean, echoing = (model.talkers(audio(np.c_[left, right] + added)) for added in (0, echoes))
    assert [talker.seconds for talker in echoing] == pytest.approx([talker.seconds for talker in clean], abs=0.7)


def test_another_voice_does_not_join_a_name_unless_the_user_insists(model, people, tmp_path):
    ada, ben = people[:2]
    store = Speakers(tmp_path, model)
    with warnings.catch_warnings(action="error"):
        store.enroll("Ada", audio(ada[0]))
        seconds = store.enroll("Ada", audio(ada[1]))
    with pytest.raises(BagvoxError, match="does not sound like the other speech of Ada"):
        store.enroll("Ada", audio(ben[0]))
    assert store.listing()["Ada"].seconds == seconds
    with pytest.warns(BagvoxWarning, match="does not sound like"):
        assert store.enroll("Ada", audio(ben[0]), force=True) > seconds
    with pytest.raises(BagvoxError, match="does not sound like"):
        store.enroll("Two", audio(ada[0]), audio(ben[0]))


def test_adapt_leaves_an_interviewer_out(model, people, tmp_path):
    """With the host in every speaker's voice, strangers would score high, and so would the threshold."""
    host = people[0][0]
    for number, person in enumerate(people[1:8]):
        (tmp_path / f"voices/{number}").mkdir(parents=True)
        soundfile.write(tmp_path / f"voices/{number}/alone.wav", *audio(part(person[0], 0, 5)))
        soundfile.write(tmp_path / f"voices/{number}/interview.wav", *SHARED["a prompt"](person[1], host))
    soundfile.write(tmp_path / "voices/0/others.wav", *SHARED["a prompt"](people[9][0], host))
    made = adapt(model, tmp_path / "voices", tmp_path / "model")
    assert made.people >= 6  # one whose two sessions differ much may be passed over
    assert any("several talkers" in note and "0/others.wav" in note for note in made.notes)
    assert made.model.compare(audio(people[8][0]), audio(people[9][0]), 15).threshold < 0.45


def test_few_single_talkers_are_split(model, shared):
    clips = sorted(shared.glob("speech/voices/crowd/*/1.opus"))[-60:]
    assert sum(len(model.talkers(clip)) > 1 for clip in clips) <= 2


def test_raised_voices_are_speech(model, shared):
    assert min(model.voiceprint(path).seconds for path in shared.glob("speech/raised/afraid*/*")) >= 1


def error_rate(model, recordings):
    """In percent, with 0.25 s of collar to each side. A recording is its audio, its length and its true turns."""
    metric = DiarizationErrorRate(collar=0.5, skip_overlap=True)
    for sound, seconds, turns in recordings:
        reference, found = Annotation(), Annotation()
        for number, (start, end, who) in enumerate(turns):
            reference[Segment(start, end), number] = who
        for talker in model.talkers(sound):
            for turn in talker.turns:
                found[Segment(*turn), talker.number] = talker.number
        metric(reference, found, uem=Timeline([Segment(0, seconds)]))
    return 100 * abs(metric)


def test_the_diarisation_error_on_meetings(model, shared):
    def meeting(path):
        rows = [line.split() for line in path.with_suffix(".rttm").read_text().splitlines()]
        return path, soundfile.info(path).duration, [(float(a[3]), float(a[3]) + float(a[4]), a[7]) for a in rows]

    assert error_rate(model, map(meeting, shared.glob("speech/meetings/*.opus"))) <= 15


def test_and_on_conversations_of_readers(model, readers, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "speech")
    import talkers

    monkeypatch.setattr(talkers, "rng", np.random.default_rng(0))
    sessions = [[talkers.session(files) for files in reader] for reader in readers[:12]]
    conversations = list(talkers.conversations(sessions))[::5]
    assert error_rate(model, [(audio(sound), len(sound) / RATE, turns) for sound, turns in conversations]) <= 2
