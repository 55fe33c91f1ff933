"""From trials and scores to figures: metrics, intervals, calibration, and who fails."""
