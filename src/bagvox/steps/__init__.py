"""The Python behind `steps/*.sh`: one module for each script, with the same name and a function `run`."""
