"""The suffixes of audio files."""

import re

# In order of preference, where one recording is there in several formats.
LOSSLESS = ".wav .flac .sph .nist .wave .w64 .rf64 .aiff .aif .aifc .au .snd .caf .voc .wv .ape"
LOSSY = ".ogg .oga .opus .mp3 .m4a .aac .webm .weba .mka .wma .amr .3gp .ac3 .mp4 .mkv .mov"
SUFFIXES = f"{LOSSLESS} {LOSSY}".split()
SUFFIX = re.compile(f"(?i)({'|'.join(map(re.escape, SUFFIXES))})$")
