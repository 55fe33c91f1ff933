"""From trials and scores to the figures in results.json."""
