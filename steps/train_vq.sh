#!/usr/bin/env bash
# Train one codebook, or a bagged ensemble, for each enrolled speaker, into <models-dir>/<system>.
#
# Usage: steps/train_vq.sh [options] <background-data> <enroll-data> <models-dir>
#  e.g.: steps/train_vq.sh data/timit/mfcc_vq/background data/timit/mfcc_vq/enroll exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=vq,vq_bagging  # VQ systems, from conf/systems.conf
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep force

parse_options 3 "$@"
module=enroll
run_step kind=vq background="${args[0]}" enroll="${args[1]}" exp="${args[2]}"
