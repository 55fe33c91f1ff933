"""The ready model among many real voices, and on unusual ones. It was learnt on none of these people."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from accept_rates import accepted, two_longest
from altered_voices import ALTERATIONS
from running import ENVIRONMENT, call, code_blocks, install_wheel
from scipy.signal import resample_poly

from bagvox.api import BagvoxError, BagvoxWarning, Model, Speakers, adapt


@pytest.fixture(scope="module")
def crowd(shared):
    """The files of each contributor whom local/many_voices.py leaves for tests, if they have four."""
    folders = sorted(shared.glob("speech/voices/crowd/*"))
    people = [sorted(folder.iterdir()) for place, folder in enumerate(folders) if place % 5 < 3]
    return [files for files in people if len(files) >= 4]


def test_the_manual_audits_enrols_and_names_fifty_people_from_a_wheel(network, crowd, tmp_path):
    members, strangers = crowd[:50], crowd[50:100]
    (tmp_path / "calls").mkdir()
    for files in members:
        (folder := tmp_path / "voices" / files[0].parent.name).mkdir(parents=True)
        for file in files[:3]:
            shutil.copy(file, folder)
    for files in members + strangers:
        shutil.copy(files[-1], tmp_path / f"calls/{files[0].parent.name}.opus")
    (tmp_path / "calls/v0100-broken.wav").write_text("nothing")
    first, second = (files[0].parent.name for files in members[:2])
    lost = shutil.move(tmp_path / f"voices/{first}/1.opus", tmp_path / f"voices/{second}/lost.opus")

    env = ENVIRONMENT | {"PATH": f"{install_wheel(tmp_path)}:{os.defpath}", "BAGVOX_PRETRAINED": str(network)}
    auditing, *naming = code_blocks("docs/teams.md", "bash")[0].splitlines()
    found = json.loads(call("bash", "-c", f"{auditing} --json", cwd=tmp_path, env=env, ok=False).stdout)
    assert {"file": f"voices/{second}/lost.opus", "belongs_to": first} in found["misfiled"]
    assert len(found["misfiled"]) + len(found["same_person"]) <= 3
    shutil.move(lost, tmp_path / f"voices/{first}/1.opus")

    done = call("bash", "-c", "\n".join(naming), cwd=tmp_path, env=env, ok=False)
    assert done.returncode == 2
    assert done.stderr.count("v0100-broken.wav") == 1
    lines = [line.removeprefix("calls/") for line in done.stdout.splitlines() if line.startswith("calls/")]
    answers = dict(line.split(".opus: ") for line in lines)
    assert len(answers) >= 98  # a clip may have too little speech
    assert sum(name == answer for name, answer in answers.items()) >= 43
    assert sum(answer.startswith("v") and name != answer for name, answer in answers.items()) <= 1


@pytest.mark.filterwarnings("ignore::bagvox.api.BagvoxWarning")
def test_a_class_of_children_raises_its_own_threshold(network, shared, tmp_path):
    model = Model()
    folders = sorted(shared.glob("speech/speechocean/children/*"))
    children = [[model.voiceprint(file, talker="all") for file in sorted(folder.iterdir())] for folder in folders]
    people = Speakers(tmp_path / "store", model)
    for number, voiceprints in enumerate(children[:20]):
        people.enroll(str(number), *voiceprints[:3], force=True)

    def name(voiceprint, **options):
        try:
            return people.identify(voiceprint, **options).name
        except BagvoxError:
            return None

    strangers = [voiceprint for voiceprints in children[20:] for voiceprint in voiceprints]
    assert sum(name(voiceprint) is not None for voiceprint in strangers) <= 1
    assert sum(name(voiceprint, threshold=0.53) is not None for voiceprint in strangers) >= 10
    assert np.mean([name(test) == str(number) for number in range(20) for test in children[number][3:]]) >= 0.3


@pytest.mark.parametrize("treatment", ["wrong rate", "faster", "whisper"])
def test_strangers_whose_voices_are_altered_alike_are_not_accepted(network, readers, rng, treatment):
    alter = {
        "wrong rate": lambda samples: resample_poly(samples, 22050, 16000),
        "faster": lambda samples: resample_poly(samples, 10, 13),
        "whisper": lambda samples: ALTERATIONS["whispered"](samples * 32768, rng) / 32768,
    }[treatment]
    people = [[(alter(soundfile.read(files[0], 64000)[0]), 16000) for files in reader] for reader in readers]
    model = Model()
    assert accepted(model, people)[0] <= 2
    # They are heard, and many would pass the threshold for ordinary voices.
    voiceprints = [model.voiceprint(first, talker="all") for first, _ in people[:12]]
    scores = model.scores_among([voiceprint for voiceprint in voiceprints if voiceprint.seconds >= 1])
    assert np.mean(scores[np.triu_indices(len(scores), 1)] > 0.39) >= 0.1


@pytest.mark.parametrize("emotion", ["angry", "afraid"])
def test_nor_are_strangers_who_both_shout(network, shared, emotion):
    people = [files for files in two_longest(shared / "speech/raised") if emotion in files[0].parent.name]
    assert accepted(Model(), people)[0] <= 2


def test_half_a_second_is_judged_beside_enough_speech(network, readers):
    model, (earlier, later) = Model(), readers[0]
    samples = soundfile.read(later[0])[0]
    cuts = (model.voiceprint((samples[start : start + 15000], 16000)) for start in range(0, 64000, 8000))
    brief = next(cut for cut in cuts if 0.5 <= cut.seconds < 1)
    assert model.compare(earlier[0], brief).llr > model.compare(readers[1][0][0], brief).llr
    with pytest.raises(BagvoxError, match="at least 1 s"):
        model.compare(brief, brief)


def test_one_voice_under_two_names_is_pointed_out(network, readers, tmp_path):
    people, files = Speakers(tmp_path / "store"), readers[0][0]
    people.enroll("Ada", files[0])
    people.enroll("Ben", readers[1][0][0])
    with pytest.warns(BagvoxWarning, match="Bea sounds like Ada, already enrolled"):
        people.enroll("Bea", files[1])
    answer = people.identify(files[2])
    assert answer.name in ("Ada", "Bea")
    assert "More than one name passes" in answer.best.notes[-1]


def test_adapting_on_a_few_people_leaves_it_vouching_for_a_thousand(network, crowd, tmp_path):
    for files in crowd[:8]:
        (folder := tmp_path / "voices" / files[0].parent.name).mkdir(parents=True)
        for file in files[:2]:
            shutil.copy(file, folder)
    made = adapt(Model(), tmp_path / "voices", tmp_path / "model")
    assert made.supported == Model().description.supported <= 0.001
    assert made.model.compare(crowd[10][0], crowd[11][0], false_accept=0.001).false_accept == 0.001
