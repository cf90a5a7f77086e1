"""Search for convolutional networks that classify images."""
