# shellcheck shell=bash
# The default for --cmd: how jobs are run. Any runner with Kaldi's calling convention works:
#   run_local.sh               on this machine
#   "run_slurm.sh --mem 2G"    as Slurm array jobs
#   "queue.pl --mem 2G"        Kaldi's run.pl, queue.pl or slurm.pl, if they are on PATH
export bagvox_cmd=run_local.sh
