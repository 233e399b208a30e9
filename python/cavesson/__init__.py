"""Cavesson: run untrusted agent harnesses, and say which is better."""
