"""Running a step's tasks in parallel, on this machine or on a cluster."""
