#!/usr/bin/env bash
# Turn a corpus into the data directories background, enroll and test and a trial list, and check them.
# The corpus is described by local/prepare_<corpus>.py.
#
# Usage: steps/prepare_data.sh [options] <corpus> <data-dir>
#  e.g.: steps/prepare_data.sh --corpus-dir /corpora/TIMIT timit data/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

corpus_dir=  # where the corpus is
key=  # the answer key, for --corpus sre
trials=  # your own trial list, for the corpora folders, csv, voxceleb and kaldi
background_dir=  # other speakers to train on: a folder of audio, or a Kaldi data directory
seed=0  # seed of every random choice
uses_common_options nj cmd config set force

parse_options 2 "$@"
run_step corpus="${args[0]}" out="${args[1]}"
