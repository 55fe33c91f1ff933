"""Learning a model's likelihood ratios, thresholds and guard from labelled speech."""
