#!/usr/bin/env bash
# Measure by simulation, with known truth, how often the 95% intervals and the threshold's bound hold it.
#
# Usage: local/run_coverage.sh [options]
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

exp=  # directory for the result (default: exp/coverage)
people=40  # in each simulated corpus
repeats=300  # simulated corpora
seed=0  # seed of every random choice
uses_common_options nj cmd config set force

parse_options 0 "$@"
run_step "exp=${exp:-$recipe/exp/coverage}"
