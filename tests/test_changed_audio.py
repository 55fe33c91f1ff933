"""Only the audio that has changed is read again."""

import numpy as np
import soundfile
from list_files import column, edit, read_matrices, speaker_of
from running import ROOT, call


def count_reads(corpus):
    """Send all audio through a pipe that keeps count. Return a function that names what was read since it was asked."""
    log = corpus / "reads"
    (corpus / "reading").write_text(f'basename "$1" .wav >>{log}; cat "$1"')
    for scp in corpus.glob("*/wav.scp"):
        edit(scp, lambda lines: ["{} sh {corpus}/reading {} |".format(*x.split(), corpus=corpus) for x in lines])

    def since():
        names = sorted(column(log)) if log.exists() else []
        log.unlink(missing_ok=True)
        return names

    return since


def archives(data):
    return {path.relative_to(data): path.read_bytes() for path in data.glob("*/*/data/*.ark")}


def test_a_recording_that_is_changed_added_or_removed_is_the_only_one_read(recipe, corpus):
    def reads(*options):
        recipe.run_kaldi(corpus, "--stop-stage", 1, *options)
        return since()

    since, changed = count_reads(corpus), corpus / "audio/synthetic001-enroll01.wav"
    (corpus / "enroll/spk2utt").unlink()
    assert len(reads()) == 2 * 54  # to check, and to extract
    soundfile.write(changed, soundfile.read(changed)[0][::-1], 16000)
    assert reads() == [changed.stem] * 2
    lists = {path: path.read_text() for path in (corpus / "enroll/wav.scp", corpus / "enroll/utt2spk")}
    for path in lists:
        edit(path, lambda lines: lines[1:])
    assert reads() == []
    for path, text in lists.items():
        path.write_text(text)
    assert reads() == ["synthetic000-enroll00"] * 2

    patched = archives(recipe.root / "data/kaldi")
    assert len(reads("--force", "true")) == 2 * 54
    assert archives(recipe.root / "data/kaldi") == patched
    (recipe.root / "data/kaldi/mfcc_vq/test/data/raw_mfcc.1.ark").write_bytes(b"spoilt")
    assert len(reads()) == 18
    assert archives(recipe.root / "data/kaldi") == patched


def test_after_a_refusal_only_the_mended_file_is_checked_again(recipe, corpus):
    since, bad = count_reads(corpus), corpus / "audio/synthetic001-test01.wav"
    sound = bad.read_bytes()
    bad.write_bytes(sound[:5000])
    for expected in (54, 1):
        assert "cut short" in recipe.run_kaldi(corpus, ok=False).stderr
        assert len(since()) == expected
    bad.write_bytes(sound)
    recipe.run_kaldi(corpus, "--stop-stage", 0)
    assert since() == [bad.stem]


def test_an_utterance_on_both_sides_of_the_trials_is_checked_once_and_extracted_once(recipe, corpus):
    since, names = count_reads(corpus), column(corpus / "enroll/utt2spk")
    pairs = zip(names, [*names[1:], names[0]], strict=True)
    (corpus / "enroll/trials").write_text("".join(f"{int(speaker_of(a) == speaker_of(b))} {a} {b}\n" for a, b in pairs))
    recipe.run_kaldi(corpus / "enroll", "--background-dir", corpus / "background", "--stop-stage", 1)
    assert [name for name in since() if "enroll" in name] == sorted(2 * names)
    enroll, test = (
        read_matrices(f"scp:{recipe.root}/data/kaldi/mfcc_vq/{part}/feats.scp") for part in ("enroll", "test")
    )
    assert all(np.array_equal(enroll[name], test[name]) for name in names)


def test_only_the_speaker_whose_audio_changed_is_augmented_again(corpus, tmp_path):
    def augment(out, *options):
        call(ROOT / "steps/augment_data.sh", *options, corpus / "background", tmp_path / out)
        return {path.name: path.read_bytes() for path in (tmp_path / out).glob("audio/*.wav")}

    since, changed = count_reads(corpus), corpus / "audio/synthetic007-background01.wav"
    before = augment("out")
    since()
    soundfile.write(changed, soundfile.read(changed)[0][::-1], 16000)
    after = augment("out")
    assert set(map(speaker_of, since())) == {"synthetic007"}
    assert before != after == augment("fresh")
    hours = "--augmented.max-hours=0.01"
    assert after != augment("out", hours) == augment("fresh", hours, "--force", "true")
