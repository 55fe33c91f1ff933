"""From audio files to samples: formats, channels, resampling, and folders of recordings."""
