# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with the scripts that source this
# How run.sh opens a run and goes through its stages, and how scripts add to a run.

recipe_tool() {
  if has_resident && resident_will_do; then
    ask_resident bagvox.recipe "$@" "recipe=$recipe"
  else
    "$BAGVOX_PYTHON" -P -m bagvox.recipe "$@" "recipe=$recipe"
  fi
}

# Run a command. It is waited for in the background, so that a signal can be passed on to it at once.
supervise() {
  trap 'stop 130' INT
  trap 'stop 143' TERM HUP
  "$@" &
  wait $!
}

stop() {
  local children
  children=$(jobs -p)
  # shellcheck disable=SC2086  # one word for each child
  kill $children 2>/dev/null || true
  wait
  if has_resident; then
    dismiss_resident
  fi
  echo "Stopped. Run the same command again to go on from here." >&2
  exit "$1"
}

# Start run.sh again, with its directories locked, and with the options that the run remembers on its command line.
# The Python that does so stays, as the resident.
open_run() {
  find_python
  if [[ -z ${BAGVOX_SETTLED:-} ]]; then
    collect_options
    exec "$BAGVOX_PYTHON" -P -m bagvox.recipe settle "${settings[@]}" "recipe=$recipe"
  fi
  unset BAGVOX_SETTLED started
}

# begin_stage NUMBER TITLE fails beyond the last stage that is asked for.
begin_stage() {
  end_stage
  current=$1 title=$2 checking=true
  if ((current == 1)); then
    : >>"$exp/.bagvox/bound" # the corpus is accepted, so this run now refuses any other
  fi
  if ((current > stop_stage)); then
    return 1
  fi
  if ((current == 1)); then
    recipe_tool compile || exit
  fi
  if ((current == stage)); then
    recipe_tool remember "exp=$exp" || exit
  fi
  if ((current >= stage)); then
    checking=false started=$SECONDS
    echo "$(date +%T) Stage $current: $title" >&2
  fi
}

end_stage() {
  [[ -z ${started:-} ]] || echo "  done in $((SECONDS - started)) s" >&2
  started=
}

# Run a step with the run's common options, and stop the run if it fails.
run() {
  local step=$1 status=0 loan=
  shift
  end_if_resident_was_killed
  if has_resident; then
    loan="$$ $recipe/$step"
  fi
  BAGVOX_CHECK_ONLY=$checking BAGVOX_RESIDENT_LOAN=$loan supervise "$recipe/$step" \
    --nj "$nj" --cmd "$cmd" --config "$config" --set "$set" --sweep "$sweep" --pretrained "$pretrained" \
    --force "$force" "$@" || status=$?
  if ((status == 3)); then
    die "stage $current ($title) is missing or out of date, so stage $stage cannot start; run with --stage $current"
  elif ((status == 130 || status == 143)); then
    stop "$status"
  elif ((status)); then
    echo "Stage $current ($title) failed. Once that is mended, the same command goes on from here." >&2
    exit "$status"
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
  # This checks that every stage is up to date.
  supervise "$recipe/run.sh" --exp "$exp" --stage 8 --stop-stage 8 >/dev/null 2>"$exp/.bagvox/messages" ||
    { cat "$exp/.bagvox/messages" >&2 && exit 2; }
}
