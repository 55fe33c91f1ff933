"""From speech to embeddings: by a pretrained network, or from Kaldi's archives."""
