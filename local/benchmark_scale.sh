#!/usr/bin/env bash
# Measure time, memory and disk on data generated from a corpus: an evaluation of the size of SRE 2000, ten times
# the background, recordings of an hour, and ten million trials. It needs about 20 GB of disk while it runs.
#
# Usage: local/benchmark_scale.sh [options] <corpus-dir>
#
# The corpus is one for --corpus kaldi, with audio.
# shellcheck disable=SC2034,SC2154  # options are read by name, and the run's are set by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

exp=  # directory for the run and the result (default: exp/benchmark)
only=sre,background,recording,evaluate  # cases to measure

parse_options 1 "$@"
benchmark_after_stage 1
