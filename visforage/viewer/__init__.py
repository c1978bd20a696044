"""The window and the video."""
