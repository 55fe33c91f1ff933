"""Reading and writing the lists, tables and archives of a run."""

import csv

import kaldi_native_io
import numpy as np


def edit(path, change):
    """Replace a file's lines by `change(lines)`."""
    path.write_text("".join(f"{line}\n" for line in change(path.read_text().splitlines())))


def column(path, index=0):
    return [line.split()[index] for line in path.read_text().splitlines()]


def table(exp, name):
    with (exp / f"tables/{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_matrices(specifier):
    with kaldi_native_io.SequentialFloatMatrixReader(specifier) as reader:
        return {key: np.array(matrix) for key, matrix in reader}


def read_vectors(specifier):
    with kaldi_native_io.SequentialFloatVectorReader(specifier) as reader:
        return {key: np.array(vector) for key, vector in reader}


def write_vectors(path, vectors):
    """With Kaldi's own writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with kaldi_native_io.FloatVectorWriter(f"ark,scp:{path.with_suffix('.ark')},{path}") as writer:
        for name in sorted(vectors):
            writer.write(name, np.asarray(vectors[name], np.float32))


def speaker_of(utterance):
    """In the demo corpus."""
    return utterance.partition("-")[0]
