#!/usr/bin/env bash
# Score trials on every member of supervector systems, into <scoring-dir>/<system>.
#
# Usage: steps/score_supervectors.sh [options] <data-dir> <exp-dir> <trials> <scoring-dir>
#  e.g.: steps/score_supervectors.sh data/timit exp/timit data/timit/trials exp/timit/scoring
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=best  # supervector systems, from conf/best.conf

parse_options 4 "$@"
run_step data="${args[0]}" exp="${args[1]}" trials="${args[2]}" out="${args[3]}"
