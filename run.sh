#!/usr/bin/env bash
# The bagvox recipe: speaker identification and verification, from a corpus to a report.
#
# Usage: ./run.sh [options]
#  e.g.: ./run.sh --corpus timit --corpus-dir /corpora/TIMIT
#
# Stages:  0 lists      1 features   2 VQ           3 bagging VQ   4 UBM
#          5 speakers   6 scores     7 evaluation   8 report
#
# Work that is up to date is kept, and a run remembers its options. Alone, ./run.sh runs the synthetic
# demo. With --stage but no corpus, it continues the latest run.
# shellcheck disable=SC2034  # options are read by name
set -euo pipefail
# shellcheck source=utils/step.sh
. "$(dirname -- "$(readlink -f -- "$0")")/utils/step.sh"
# shellcheck source=utils/stages.sh
. "$recipe/utils/stages.sh"

corpus=demo  # demo, timit, sre, librispeech, folders, kaldi, or NAME for local/prepare_NAME.py
corpus_dir=  # where the corpus is
key=  # the answer key, for --corpus sre
background_dir=  # other speakers to train on: a folder of audio, or a Kaldi data directory
stage=0  # first stage to run; the earlier ones must be up to date
stop_stage=8  # last stage to run
data=  # directory for lists and features (default: data/<corpus>)
exp=  # directory for models, scores and results (default: exp/<corpus>)
systems=auto  # auto (all that the corpus allows), all, main, or names from conf/ separated by commas
seed=0  # seed of every random choice

parse_options 0 "$@"
open_run

stage_0() { # lists
  step prepare_data --corpus-dir "$corpus_dir" --key "$key" --background-dir "$background_dir" --seed "$seed" \
    "$corpus" "$data"
}

stage_1() { # features
  step make_features --frontends "$frontends" --systems "$chosen" --seed "$seed" "$data"
}

train_vq() {
  for group in $1; do
    IFS=: read -r frontend background names <<<"$group"
    step train_vq --systems "$names" --seed "$seed" "$data/$frontend/$background" "$data/$frontend/enroll" "$exp"
  done
}

stage_2() { # VQ
  train_vq "$single_vq"
}

stage_3() { # bagging VQ
  train_vq "$bagged_vq"
}

stage_4() { # UBM
  [[ -z $ubms ]] || step train_ubms --ubms "$ubms" --seed "$seed" "$data" "$exp"
}

stage_5() { # speakers
  for group in $gmms; do
    IFS=: read -r frontend ubm speakers names <<<"$group"
    step adapt_speakers --systems "$names" --seed "$seed" "$exp/$ubm" "$data/$frontend/enroll" "$exp/$speakers"
  done
  [[ -z $supervectors ]] || step train_supervectors --systems "$supervectors" "$data" "$exp"
}

stage_6() { # scores
  for group in $all_vq; do
    IFS=: read -r frontend names <<<"$group"
    step score_vq --systems "$names" "$exp" "$data/$frontend/test" "$data/trials" "$exp/scoring"
  done
  for group in $gmms; do
    IFS=: read -r frontend ubm speakers names <<<"$group"
    step score_gmm --systems "$names" "$exp/$speakers" "$data/$frontend/test" "$data/trials" "$exp/scoring"
  done
  [[ -z $supervectors ]] || step score_supervectors --systems "$supervectors" "$data" "$exp" "$data/trials" "$exp/scoring"
  [[ -z $normalised ]] || step normalise_scores --systems "$chosen" --seed "$seed" "$data" "$exp"
  step combine_scores --systems "$chosen" "$exp/scoring" "$data/trials" "$exp"
}

stage_7() { # evaluation
  [[ -z $exported ]] || step export_model --seed "$seed" "$data" "$exp"
  step evaluate --systems "$systems" --seed "$seed" "$data" "$exp"
}

stage_8() { # report
  step make_report "$exp"
}

run_stages

if ((stop_stage == 8)); then
  printf '\n%s\n\nReport: %s\n' "$(<"$exp/report.txt")" "${exp#"$PWD/"}/report.html"
fi
