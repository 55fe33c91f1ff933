#!/usr/bin/env bash
# Make a data directory that holds another's utterances, and copies of them at other speeds, in rooms, in noise and
# through channels. The copies are WAV files in <out-dir>/audio. One at another speed counts as another speaker.
#
# Usage: steps/augment_data.sh [options] <data-dir> <out-dir>
#  e.g.: steps/augment_data.sh data/train data/train_augmented
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

augmentation=augmented  # section of conf/ that describes it
rate=0  # sample rate of the copies; 0 keeps each recording's own
seed=0  # seed of every random choice
uses_common_options nj cmd config set force

parse_options 2 "$@"
run_step source="${args[0]}" out="${args[1]}"
