#!/usr/bin/env bash
# Time the recipe's own code beside Kaldi, faiss and scikit-learn, on the same data and one thread each, and check
# that the outputs agree. It needs Kaldi's programs on PATH, and faiss (pip install faiss-cpu).
#
# Usage: local/benchmark.sh [options] <corpus-dir>
#
# The corpus is one for --corpus kaldi, with 16 kHz audio. The recipe is run on it first.
# shellcheck disable=SC2034,SC2154  # options are read by name, and the run's are set by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

exp=  # directory for the run and the result (default: exp/benchmark)
only=mfcc,em,ubm,top,vq_training,vq_scoring,bagging,jobs  # comparisons to make

parse_options 1 "$@"
benchmark_after_stage 6
