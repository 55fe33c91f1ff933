# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with the scripts that source this
# How run.sh opens a run and goes through its stages, and how scripts add to a run.

past_all_stages=1000 # as --stage, it has every stage checked and none run

recipe_tool() {
  "$BAGVOX_PYTHON" -P -m bagvox.recipe "$@" "recipe=$recipe"
}

# Run a command. It is waited for in the background, so that a signal can be passed on to it at once.
supervise() {
  local status=0
  trap 'stop 130' INT
  trap 'stop 143' TERM HUP
  "$@" &
  wait $! || status=$?
  trap - INT TERM HUP
  return "$status"
}

stop() {
  local children
  trap '' TERM HUP # a signal to the whole group comes again, from a script that supervises this one
  trap - INT       # a second Ctrl-C gives the terminal back, even if a step is slow to stop
  children=$(jobs -p)
  # shellcheck disable=SC2086  # one word for each child
  kill $children 2>/dev/null || true
  wait
  echo "Stopped. Run the same command again to go on from here." >&2
  exit "$1"
}

# Set each option's variable to what the run remembers, unless it was given. Then lock the run's directories.
open_run() {
  local _assignment _settled=false _name
  for _name in data exp; do
    if [[ -z ${!_name:-} ]] && grep -q "^[a-z0-9_]*=[^#]*\\\${\\?$_name\\b" <(sed '/^open_run/q' "$script"); then
      die "\$$_name is empty until open_run; in ${script##*/}, set what depends on it below that line"
    fi
  done
  find_python
  collect_options
  default_stop_stage=$stop_stage
  while IFS= read -r -d '' _assignment; do
    printf -v "${_assignment%%=*}" %s "${_assignment#*=}"
    _settled=true
  done < <(recipe_tool settle "${settings[@]}" "script=$script")
  $_settled || exit 2

  # Every command of the run inherits these descriptors, so the locks last until all have ended.
  mkdir -p "$exp/.bagvox" "$data/.bagvox"
  exec 201>>"$exp/.bagvox/exp.lock" 202>>"$data/.bagvox/data.lock"
  recipe_tool lock "owner=$$" "201=$exp/.bagvox/exp.lock" "202=$data/.bagvox/data.lock" || exit
  run_is_remembered=false
  corpus_is_bound=false
}

# begin_stage NUMBER TITLE succeeds for the stages from --stage to --stop-stage.
begin_stage() {
  end_stage
  [[ $1 =~ ^-?[0-9]+$ ]] || die "the number of a stage must be whole, not $1"
  stage_number=$1
  stage_title=$2
  if ((stage_number >= 1)) && ! $corpus_is_bound; then
    : >>"$exp/.bagvox/bound" # stage 0 has accepted the corpus, so this run now refuses any other
    corpus_is_bound=true
    if ((stop_stage >= 1)); then
      supervise recipe_tool compile || exit
    fi
  fi
  if ((stage_number > default_stop_stage)) && [[ "$typed " != *" stop_stage "* ]] && ((stage_number > stop_stage)); then
    echo "Stage $stage_number ($stage_title) is left out, since ${script##*/} has stop_stage=$default_stop_stage." >&2
  fi
  if ((stage_number < stage || stage_number > stop_stage)); then
    return 1
  fi
  if ! $run_is_remembered; then
    recipe_tool remember "exp=$exp" "memory=$run_memory" || exit
    run_is_remembered=true
  fi
  stage_started=$SECONDS
  echo "$(date +%T) Stage $stage_number: $stage_title" >&2
}

end_stage() {
  if [[ -n ${stage_started:-} ]]; then
    echo "  done in $((SECONDS - stage_started)) s" >&2
  fi
  stage_started=
}

# Run a step with the run's common options, and stop the run if it fails.
run() {
  local step=$1 status=0
  shift
  supervise "$recipe/$step" --nj "$nj" --cmd "$cmd" --config "$config" --set "$set" --sweep "$sweep" \
    --pretrained "$pretrained" --force "$force" "$@" || status=$?
  if ((status == 3 && stage == past_all_stages)); then
    die "stage $stage_number ($stage_title) is missing or out of date; run with --stage $stage_number"
  elif ((status == 3 && stage_number < stage)); then
    die "stage $stage_number ($stage_title) is missing or out of date, so stage $stage cannot start;" \
      "run with --stage $stage_number"
  elif ((status == 130 || status == 143)); then
    stop "$status"
  elif ((status == 137)); then
    echo "ERROR: the step was ended by signal 9, as happens when memory runs out; a lower --nj needs less" >&2
  fi
  if ((status)); then
    echo "Stage $stage_number ($stage_title) failed. Once that is mended, the same command goes on from here." >&2
    exit "$status"
  fi
}

# In a stage before --stage, make sure that the work of one of the recipe's steps is up to date. It does no work.
check() {
  if ((stage_number < stage)); then
    BAGVOX_CHECK_ONLY=true run "$@"
  fi
}

# For scripts that add to a report: take the options of the run in $exp, or of the latest, which must be finished.
open_finished_run() {
  find_python
  local name value
  [[ -z $sweep ]] || die "--sweep is an option of run.sh, not of this script"
  for name in exp data seed nj cmd config pretrained; do
    if [[ $name == exp || " $typed " != *" $name "* ]]; then
      value=$(recipe_tool recall "exp=$exp" "option=$name")
      printf -v "$name" %s "$value"
    fi
  done
  # The run's own settings come first. The line "/$PWD" says where the paths in those that were typed now start.
  value=$(recipe_tool recall "exp=$exp" option=set)
  printf -v set '%s\n/%s\n%s' "$value" "$PWD" "$set"

  # The script that made the run checks that every stage is up to date. It may be an edited copy of run.sh.
  value=$(recipe_tool recall "exp=$exp" option=script)
  [[ -f $value ]] || value=$recipe/run.sh
  supervise bash "$value" --exp "$exp" --stage "$past_all_stages" --stop-stage "$past_all_stages" \
    >/dev/null 2>"$exp/.bagvox/messages" || { cat "$exp/.bagvox/messages" >&2 && exit 2; }
}
