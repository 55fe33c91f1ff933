#!/usr/bin/env bash
# Write <exp-dir>/model for the bagvox command: the system, with calibrations and thresholds for several durations.
#
# Usage: steps/export_model.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/export_model.sh data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=auto  # as they were given for scoring; the setting model.system names the one to export
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep pretrained force

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
