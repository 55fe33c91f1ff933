"""The exported model and the speaker store: decisions on new audio. It needs nothing of the recipe."""
