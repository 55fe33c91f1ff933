"""What stage 0 tells the user and the later stages about a corpus that has passed its checks."""

from dataclasses import asdict

from bagvox.corpus.findings import Findings
from bagvox.corpus.protocol import Corpus
from bagvox.corpus.rates import rate_notes
from bagvox.corpus.request import BACKGROUND_PREFIX
from bagvox.errors import counted
from bagvox.recipe.storage.utterances import NO_ENERGY, lack_energy


def inspection_notes(corpus: Corpus, findings: Findings) -> list[str]:
    """Return notes on what is no fault of the corpus, but matters to a reader of its results."""
    notes = rate_notes(findings)
    if lack_energy(corpus.sets().values()):
        notes.append(NO_ENERGY)
    for set_name, data in corpus.sets().items():
        notes += data.order_notes(set_name)
    notes += _channel_notes(corpus, findings)
    notes += _namesake_notes(corpus)
    return notes


def summarise(name: str, corpus: Corpus, findings: Findings) -> dict[str, object]:
    """Describe the corpus, for the JSON file beside its lists."""
    sets = {}
    for set_name, data in corpus.sets().items():
        seconds = sum(finding.seconds for finding in findings.by_set[set_name].values())
        sets[set_name] = {
            "speakers": len(data.spk2utt()),
            "utterances": len(data.utt2spk),
            "seconds": round(seconds, 2),
        }
    return {
        "name": name,
        "description": corpus.description,
        "synthetic": corpus.synthetic,
        "own_voices": corpus.own_voices,
        "cost": asdict(corpus.cost),
        "audio": bool(corpus.test.wav),
        "features": bool(corpus.test.feats),
        "vectors": bool(corpus.test.vectors),
        "sets": sets,
        "trials": len(corpus.trials),
        "labelled": corpus.trials.targets is not None,
        "notes": corpus.notes,
    }


def _channel_notes(corpus: Corpus, findings: Findings) -> list[str]:
    """Name the utterances that have several channels, of which the corpus has chosen none."""
    utterances = []
    for set_name, data in corpus.sets().items():
        for utterance, finding in findings.by_set[set_name].items():
            if finding.channels > 1 and data.source(utterance).channel is None:
                utterances.append(utterance)
    return counted("Utterances with several channels, of which only the first is used", utterances)


def _namesake_notes(corpus: Corpus) -> list[str]:
    """Warn of people in `--background-dir` who have the id of someone who is enrolled or tested."""
    background = corpus.background
    outsiders = {background.person(utterance).removeprefix(BACKGROUND_PREFIX) for utterance in background.utt2spk}
    namesakes = corpus.evaluated_people() & outsiders
    if not namesakes:
        return []
    note = (
        f"Some ids are both in --background-dir and enrolled or tested ({len(namesakes)}, such as {min(namesakes)}). "
        "They are taken for different people; if they are not, the figures are optimistic."
    )
    return [note]
