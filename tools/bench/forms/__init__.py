"""Transformers in the forms that each peer runs best.

An export from PyTorch spells attention out and copies the key-value cache at every token. The
peers' own tools avoid both with operators of their own, and so do the modules here.
"""
