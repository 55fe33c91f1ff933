#!/usr/bin/env bash
# Do what train_ubm.sh does for several UBMs of a prepared corpus at once. Each is trained on
# <data-dir>/<its frontend>/<its background>, into <exp-dir>/<its name>.
#
# Usage: steps/train_ubms.sh [options] <data-dir> <exp-dir>
#  e.g.: steps/train_ubms.sh --ubms ubm,ubm_linear data/timit exp/timit
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

ubms=ubm  # sections of conf/ that describe the models
systems=  # train the UBMs that these systems need, in place of --ubms
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep pretrained force

parse_options 2 "$@"
run_step data="${args[0]}" exp="${args[1]}"
