"""From audio files to samples: formats, channels, resampling, and folders of recordings.

`reading.read_audio` gives a whole recording, and `blocks.read_blocks` gives one block by block. On the way, `sources`
says where the audio is, `opening` gets its bytes, `containers` looks them over, and `decoding` or `sphere` decodes.
"""
