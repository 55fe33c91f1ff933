#!/usr/bin/env bash
# Learn a supervector system's whitening and cohort, and enrol its speakers, into <exp-dir>/<system>.
# It reads <data-dir>/<frontend>/{<background>,enroll} and <exp-dir>/<ubm> for each of the system's UBMs.
#
# Usage: steps/train_supervectors.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/train_supervectors.sh data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=best  # supervector systems, from conf/best.conf

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
