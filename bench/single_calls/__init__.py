"""Timing single calls in wick, PyTorch and NumPy, for speed.py and sweep.py."""
