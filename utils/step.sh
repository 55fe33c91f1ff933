# shellcheck shell=bash disable=SC2034  # options are read by name
# What run.sh and every script in steps/ share. Everything is found from this file's own place, since the
# working directory's path.sh, steps and utils may be Kaldi's.

recipe=$(readlink -f -- "${BASH_SOURCE[0]}")
recipe=${recipe%/*/*}
recipe=${recipe:-/}
# shellcheck source=utils/parse_options.sh
. "$recipe/utils/parse_options.sh"
# shellcheck source=cmd.sh
. "$recipe/cmd.sh"
option_files+=("$recipe/utils/step.sh")

nj=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)  # number of parallel jobs
cmd=$bagvox_cmd  # job runner, with its options; set in cmd.sh
config=  # file of settings that override those in conf/
set=  # one setting, as section.option=value; --section.option=value says the same. It may be repeated
sweep=  # a system for each value, as in vq.codewords=8,16,32. It may be repeated
pretrained=  # adds the system neural: campplus, or an ONNX file of 3D-Speaker or WeSpeaker
force=false  # redo work that is up to date

# Left alone, glibc hands each large array back to the system, and faults the next one in afresh.
export MALLOC_MMAP_THRESHOLD_=$((1 << 25)) MALLOC_TRIM_THRESHOLD_=$((1 << 27))

find_python() {
  # shellcheck source=path.sh
  . "$recipe/path.sh"
}

# A script runs its namesake in bagvox.steps, unless it names another module, and a program that launches that.
# These are no options, so they do not stand at the margin.
declare launcher='' module=${script##*/}
declare module=${module%.sh}

# Run the module, with the common options and any name=value arguments. A new Python takes the shell's place, so that
# signals reach it.
exec_step() {
  find_python
  set -- "$module" "recipe=$recipe" "check=${BAGVOX_CHECK_ONLY:-false}" "typed=$typed" "nj=$nj" "cmd=$cmd" \
    "config=$config" "pretrained=$pretrained" "force=$force" "set=$set" "sweep=$sweep" "$@"
  if [[ -n $launcher ]]; then
    exec "$BAGVOX_PYTHON" "$launcher" "$@"
  fi
  exec "$BAGVOX_PYTHON" -P -m bagvox.steps "$@"
}

# The same, passing on all of the script's options.
run_step() {
  collect_options
  exec_step "${settings[@]}" "$@"
}
