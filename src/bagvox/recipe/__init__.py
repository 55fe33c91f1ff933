"""What the steps of run.sh share: options, resuming, jobs, the files of a run, enrolling and scoring."""
