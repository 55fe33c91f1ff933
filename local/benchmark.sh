#!/usr/bin/env bash
# Time the recipe's own code beside Kaldi, faiss, scikit-learn and NumPy, on the same data and one thread each, and
# check that the outputs agree. It needs Kaldi's programs on PATH, and faiss (pip install faiss-cpu).
#
# Usage: local/benchmark.sh [options] <corpus-dir>
#
# --only network,network_pair,network_meeting compares CAM++ with sherpa-onnx (pip install sherpa-onnx).
# --only papers,everything,ten_million,commands compares whole runs and commands with those of release 0.1.0.
# --only m4a,lists times the reading of m4a files (it needs ffmpeg) and of VoxCeleb's lists.
# The corpus is one for --corpus kaldi, with 16 kHz audio. The recipe is run on it first.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

exp=  # directory for the run and the result (default: exp/benchmark)
only=mfcc,em,ubm,top,plda,plda_scoring,vq_training,vq_scoring,kernels,bagging,jobs  # comparisons to make
uses_common_options nj cmd config set force

parse_options 1 "$@"
[[ -d $recipe/benchmarks ]] || die "the benchmarks are not installed with the package; run this from a clone of bagvox"
launcher=$recipe/benchmarks
module=compare
exec_step "corpus=${args[0]}" "exp=${exp:-$recipe/exp/benchmark}" "only=$only"
