#!/usr/bin/env bash
# Combine the replicates' scores into <exp-dir>/scores/<system>: 'model test score', in the trials' order.
#
# Usage: steps/combine_scores.sh [options] <scoring-dir> <trials> <exp-dir>
#  e.g.: steps/combine_scores.sh exp/timit/scoring data/timit/trials exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging  # as they were given for scoring; after steps/score.sh's default, give auto
uses_common_options config set sweep pretrained force

parse_options 3 "$@"
run_step scoring="${args[0]}" trials="${args[1]}" out="${args[2]}"
