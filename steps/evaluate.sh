#!/usr/bin/env bash
# Compute EER, minDCF and identification rates, into <exp-dir>/results.json, det.png and det.pdf.
#
# Usage: steps/evaluate.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/evaluate.sh data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=vq,vq_bagging,gmm_baseline,gmm_baseline_full,gmm_bootstrap,gmm_bagging  # as they were given for scoring; after steps/score.sh's default, give auto
scores=  # an outside system to compare with, as NAME=FILE. It may be repeated
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep pretrained force

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
