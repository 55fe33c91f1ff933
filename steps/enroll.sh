#!/usr/bin/env bash
# Fit systems of any kind on the background, and enrol their speakers, into folders of <exp-dir>. A system that
# normalises its scores gets its cohort too. It reads <data-dir>/<frontend>/<set>, and any UBMs from <exp-dir>.
#
# Usage: steps/enroll.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/enroll.sh --systems vq_bagging,best data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=auto  # as for run.sh
of_stage=0  # take only those that run.sh enrols at this stage: 2, 3 or 5; 0 takes all
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep pretrained force

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
