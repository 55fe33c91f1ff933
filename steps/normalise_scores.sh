#!/usr/bin/env bash
# Score a cohort of background speakers, and normalise the scores of the VQ and GMM systems that set a norm.
#
# Usage: steps/normalise_scores.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/normalise_scores.sh --config my.conf data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=main  # systems, as they were given for scoring
seed=0  # seed of every random choice

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
