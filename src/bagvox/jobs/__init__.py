"""Running work in parallel, and knowing what need not be run again."""
