"""Finding the image that a listed name means, or that a label file belongs to."""
