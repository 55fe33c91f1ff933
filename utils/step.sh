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

# The common options. Every script accepts them all, so that a caller can pass the same ones to any step.
nj=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)  # number of parallel jobs
cmd=$bagvox_cmd  # job runner, with its options; set in cmd.sh
config=  # file of settings that override those in conf/
set=  # one setting, as section.option=value; --section.option=value says the same. It may be repeated
sweep=  # a system for each value, as in vq.codewords=8,16,32. It may be repeated
pretrained=  # adds the system neural: campplus, or an ONNX file of 3D-Speaker or WeSpeaker
force=false  # redo work that is up to date

# Left alone, glibc hands each large array back to the system, and faults the next one in afresh.
export MALLOC_MMAP_THRESHOLD_=$((1 << 25)) MALLOC_TRIM_THRESHOLD_=$((1 << 27))

# Name the common options that a script uses, so that its --help lists no others. Without this call it lists all.
uses_common_options() {
  local _name
  unlisted_options=
  for _name in nj cmd config set sweep pretrained force; do
    if [[ " $* " != *" $_name "* ]]; then
      unlisted_options+=" $_name"
    fi
  done
}

find_python() {
  # shellcheck source=path.sh
  . "$recipe/path.sh"
}

# A script runs the module of its own name in bagvox.steps, unless it sets `module` to another. For a module outside
# that package, it sets `launcher` to a Python program that runs it. `declare` keeps these two from being options.
declare module=${script##*/}
declare module=${module%.sh}
declare launcher=''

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

# Run the module as exec_step does, and pass it the script's own options too.
run_step() {
  collect_options
  exec_step "${settings[@]}" "$@"
}
