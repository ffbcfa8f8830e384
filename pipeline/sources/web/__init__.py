"""The alt text of images in web archives."""
