"""From image files to the features of a pretrained backbone."""
