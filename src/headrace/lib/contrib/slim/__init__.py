"""TF-Slim's training loop, evaluation, input and networks. Its layers are contrib's."""
