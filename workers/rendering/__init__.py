"""Turning descriptions of images into pixels, with one renderer per kind of device."""
