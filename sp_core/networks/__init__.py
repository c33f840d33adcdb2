"""Trained networks: they predict with NumPy alone, and are stored without code."""
