#!/usr/bin/env bash
# Measure time, memory and disk on data generated from a corpus: evaluations of the size of SRE 2000 and of
# VoxCeleb, ten times the background, and recordings of an hour. It needs Linux, and about 20 GB of disk while it runs.
#
# Usage: local/benchmark_scale.sh [options] <corpus-dir>
#
# The corpus is one for --corpus kaldi, with audio.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

exp=  # directory for the run and the result (default: exp/benchmark)
only=sre,background,recording,voxceleb,change  # cases to measure
uses_common_options nj cmd config set force

parse_options 1 "$@"
[[ -d $recipe/benchmarks ]] || die "the benchmarks are not installed with the package; run this from a clone of bagvox"
launcher=$recipe/benchmarks
module=scale
exec_step "corpus=${args[0]}" "exp=${exp:-$recipe/exp/benchmark}" "only=$only"
