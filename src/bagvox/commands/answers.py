"""Decisions and identifications, as text and as JSON."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from bagvox.files import readable

if TYPE_CHECKING:
    from bagvox.api import Decision, Identification
    from bagvox.recogniser.deciding import TalkerAnswer


class Answer(NamedTuple):
    """How a decision is told: in words to a person, and as an exit status to a script."""

    words: str
    exit_status: int


ANSWERS = {True: Answer("accept", 0), False: Answer("reject", 1), None: Answer("no decision", 3)}  # by `accept`
RANKS_SHOWN = 5


def _identified_as(result: Identification) -> str | None:
    """Return the speaker's name or "unknown", or None where there is no decision."""
    from bagvox.recogniser.speakers import UNKNOWN

    if result.accept is None:
        return None
    return result.name or UNKNOWN


def identification_json(audio: str, result: Identification) -> str:
    ranking = [{"name": name, "llr": match.llr, "score": match.score} for name, match in result.ranking.items()]
    fields = {"audio": audio, "answer": _identified_as(result), "best_match": result.best_match, "ranking": ranking}
    return json.dumps(fields | asdict(result.best) | {"names": result.names} | {"accept": result.accept})


def identification_text(audio: str, result: Identification) -> str:
    answer = (
        ", ".join(result.names)
        or _identified_as(result)
        or f"no decision; the best match, unconfirmed, is {result.best_match}"
    )
    lines = [f"{readable(audio)}: {answer}"]
    for rank, name in enumerate(list(result.ranking)[:RANKS_SHOWN], 1):
        match = result.ranking[name]
        line = f"  {rank}. {name}: score {match.score:.2f}"
        if match.llr is not None:
            line += f", llr {match.llr:+.2f}"
        lines.append(line)
    lines.append(details(result.best))
    return "\n".join(lines)


def details(decision: Decision) -> str:
    """Lay out a decision's figures and notes as indented lines."""
    from bagvox.recogniser.conversation import describe_turns

    rows = {"score": f"{decision.score:.2f}"}
    if decision.spread:
        rows["score"] += f"; the ensemble's spread is {decision.spread:.2f}"
    if decision.llr is not None and decision.llr_range:
        favoured = "the same speaker" if decision.llr > 0 else "different speakers"
        odds = f"{math.exp(abs(decision.llr)):.1f} to 1 for {favoured}"
        lowest, highest = decision.llr_range
        members = f"; members {lowest:+.2f} to {highest:+.2f}" if decision.spread else ""
        rows["likelihood ratio"] = f"{odds} (llr {decision.llr:+.2f}{members})"
        rows["threshold"] = f"{decision.threshold:.2f}, for at most {decision.false_accept:.3g}% false accepts"
    elif decision.threshold is not None:
        rows["threshold"] = f"{decision.threshold:g}, your own; no risk is stated"
    enrolled_seconds, tested_seconds = decision.seconds
    rows["speech"] = f"{enrolled_seconds:.1f} s against {tested_seconds:.1f} s"
    if decision.turns and decision.talkers:
        rows["talks at"] = describe_turns(decision.turns)
    if any(talker.score is not None for talker in decision.talkers) and decision.talkers[-1].file == 1:
        rows |= {f"talker {talker.number}": _talker_details(talker) for talker in decision.talkers}
    lines = [f"{label:<17} {text}" for label, text in rows.items()] + decision.notes
    return "\n".join(f"  {line}" for line in lines)


def _talker_details(talker: TalkerAnswer) -> str:
    if talker.score is None:
        return f"not judged; {talker.seconds:.1f} s of speech"
    answer = talker.name or ANSWERS[talker.accept].words
    return f"{answer}; score {talker.score:.2f} on {talker.seconds:.1f} s of speech"
