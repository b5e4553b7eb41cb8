"""Frames, arrays, text and files, read into what the families need."""
