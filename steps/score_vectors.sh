#!/usr/bin/env bash
# Score trials on the x-vectors or i-vectors of any Kaldi recipe, into <out-dir>/scores/<system>.
# Vectors are given as a folder with xvector.scp or ivector.scp, or as any such list.
#
# Usage: steps/score_vectors.sh [options] <enroll-vectors> <test-vectors> <trials> <out-dir>
#  e.g.: steps/score_vectors.sh --train-vectors exp/xvectors_train --train-data data/train \
#          exp/xvectors_test exp/xvectors_test data/test/trials exp/bagvox
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/../utils/step.sh"

systems=vectors_cosine,vectors_plda  # from conf/vectors.conf
train_vectors=  # vectors to centre on, to train on, and to normalise scores against
train_data=  # data directory whose utt2spk names their speakers
enroll_data=  # data directory whose utt2spk groups the enrolment into models (default: each vector is a model)
backend_dir=  # folder with Kaldi's mean.vec, transform.mat and plda, in place of training
adapt_vectors=  # unlabelled vectors from the domain of the trials, to adapt to
seed=0  # seed of every random choice
uses_common_options nj cmd config set sweep force

parse_options 4 "$@"
run_step enroll_vectors="${args[0]}" test_vectors="${args[1]}" trials="${args[2]}" out="${args[3]}"
