#!/usr/bin/env bash
# Score trials on every member of systems of any kind, and normalise the scores of those that set a norm.
# It writes <scoring-dir>/<system>.
#
# Usage: steps/score.sh [options] <data-dir> <exp-dir> <trials> <scoring-dir>
#  e.g.: steps/score.sh --systems vq_bagging,best data/timit exp/timit data/timit/trials exp/timit/scoring
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=auto  # as they were given for enrolling
uses_common_options nj cmd config set sweep pretrained force

parse_options 4 "$@"
run_step data="${args[0]}" exp="${args[1]}" trials="${args[2]}" out="${args[3]}"
