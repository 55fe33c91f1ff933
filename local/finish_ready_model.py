#!/usr/bin/env python3
"""Turn an exported model into the package's ready one: finish_ready_model.py MODEL OUT MANIFEST...

MODEL was calibrated on people with several sessions and long recordings, so it knows the likelihood ratios and the
effect of duration. Its thresholds are replaced by those that far more people can vouch for, and its network is left
out. many_voices.py describes the manifests.

The name of OUT is the id that stores know. It changes only if voiceprints or scores do, and then with a migration.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from many_voices import Voice, read_voices

from bagvox.descriptions import DESCRIPTION
from bagvox.evaluation.cost import EvaluationOptions
from bagvox.evaluation.intervals import resample_people
from bagvox.evaluation.risk import find_pairs, find_thresholds
from bagvox.evaluation.thresholds import Thresholds
from bagvox.files import write_lines
from bagvox.recogniser.durations import DurationTable, GridPoint
from bagvox.recogniser.model_description import ModelDescription
from bagvox.recogniser.model_files import copy_file, member_file

SCALING_RATE = 1.0  # percent: the threshold whose growth with the duration all the others follow


def thresholds_among(voices: list[Voice]) -> Thresholds:
    """Try everyone against everyone."""
    vectors = np.array([voice.vector for voice in voices])
    first, second = np.triu_indices(len(voices), 1)
    copies = resample_people(len(voices), EvaluationOptions.resamples, seed=0)
    return find_thresholds((vectors @ vectors.T)[first, second], find_pairs(first, second), copies)


def with_thresholds(table: DurationTable, thresholds: Thresholds, seconds: float) -> DurationTable:
    """Put into each cell the thresholds that were found for so many seconds a side, scaled to the cell's durations."""
    side = np.array([seconds])
    reference = float(table.thresholds(side, side, SCALING_RATE)[0])

    def cell(row: int, column: int) -> GridPoint:
        point = table.cell(row, column)
        scores = np.array(thresholds.scores) * point.thresholds.at(SCALING_RATE) / reference
        return replace(point, thresholds=replace(thresholds, scores=scores.round(4).tolist()))

    return replace(table, cell=cell)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    arguments = parser.parse_args()

    exported = ModelDescription.read(arguments.model)
    assert exported.table
    voices = read_voices(arguments.manifests)
    seconds = float(np.median([voice.seconds for voice in voices]))
    table = with_thresholds(DurationTable.from_dict(exported.table), thresholds_among(voices), seconds)
    languages = len({voice.language for voice in voices})
    crowd = f"{len(voices)} people in {languages} languages from Common Voice (Ardila and others, 2020; CC0)"
    ready = replace(
        exported,
        table=table.to_dict(),
        supported=table.always_supported,
        held_out={},  # they were of the other thresholds
        corpus=f"{crowd}, and {exported.corpus}",
        contents=exported.space_id,
        space_id=arguments.out.name,
        scored="",
    )
    copy_file(member_file(arguments.model, 0), member_file(arguments.out, 0))
    write_lines(arguments.out / DESCRIPTION, [json.dumps(ready.to_dict(), separators=(",", ":"))])
    print(f"{arguments.out}: {crowd} vouch for {ready.supported:.2g}% false accepts")


if __name__ == "__main__":
    main()
