#!/usr/bin/env bash
# Train a diagonal universal background model by EM, into <ubm-dir>/final.dubm.
#
# Usage: steps/train_ubm.sh [options] <background-data> <ubm-dir>
#  e.g.: steps/train_ubm.sh data/timit/mfcc_gmm/background exp/timit/ubm
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

ubm=ubm  # section in conf/ that describes the model
seed=0  # seed of every random choice
uses_common_options nj cmd config set force

parse_options 2 "$@"
run_step background="${args[0]}" out="${args[1]}"
