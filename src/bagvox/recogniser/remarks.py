"""The notes that a model gives beside its answer."""

from bagvox.recogniser.rule import Verdicts
from bagvox.recogniser.support import people_needed, rounded_up

SYNTHETIC = "This model was trained on SYNTHETIC voices. Its answers say nothing about real speech."
UNCALIBRATED = "This model has no calibration, for lack of labelled trials: it gives a score and no decision."
UNGUARDED = (
    "This model is from bagvox 0.1, which could not tell when a shared room, noise or microphone makes strangers seem "
    "alike, so it gives a score and no decision. For decisions, run the recipe again and enrol in a new store, or keep "
    "your store and calibrate the model on folders of speakers: bagvox adapt {model}VOICES OUT."
)
OTHER_NETWORK = (
    "{variable} names another network than the one that the ready model was calibrated with, so it gives a score and "
    "no decision. To calibrate it on folders of speakers: bagvox adapt VOICES OUT."
)
UNLIKE = "{what} is unlike the recordings that this model was calibrated on: {cause}."
REMEDY = (
    "Record as the calibration's speakers did, or calibrate on folders of speakers who were recorded like this: "
    "bagvox adapt {model}VOICES OUT."
)
REPEATED = "This very recording is also {where}, so the answer says nothing about a new one."
SHARED = (
    "The voices seem alike, but both recordings differ from those that this model was calibrated on in the same way, "
    "which could explain that: {cause}."
)

FAR_BEYOND_GRID = 4  # with more than this many times the calibration's longest speech, the answer gets a note


def on_risk(rate: float, risk: float, count: int, vouched: bool) -> list[str]:
    """Return a note if the `risk` that can be stated against `count` speakers is not the `rate` that was wanted.

    `vouched` tells whether the model accepts at that larger risk.
    """
    if risk == rate:
        return []
    against = f" against {count} speakers" if count > 1 else ""
    note = (
        f"The calibration has too few people to vouch for {rate:g}% false accepts{against}; that takes "
        f"{people_needed(rate / count)}. With these, only {rounded_up(risk)} is supported."
    )
    if not vouched:
        note += " Nothing is accepted unless that rate is asked for."
    return [note]


def on_duration(verdicts: Verdicts) -> list[str]:
    """Return a note if any of the trials has far more speech than the calibration had."""
    table = verdicts.table
    row_seconds, column_seconds = table.sides(verdicts.first.seconds, verdicts.second.seconds)
    last_row = table.rows[-1]
    last_column = table.columns[-1]
    if row_seconds.max() <= FAR_BEYOND_GRID * last_row and column_seconds.max() <= FAR_BEYOND_GRID * last_column:
        return []
    return [
        f"This is far more speech than the calibration had ({last_row:.0f} s against {last_column:.0f} s), "
        "so the ratio and the risk are extrapolated."
    ]
