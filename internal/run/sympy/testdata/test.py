#!/usr/bin/env python
"""Runs SymPy's tests in the named files, as bin/test does in its repository."""

import sys

import sympy

if __name__ == "__main__":
    sys.exit(0 if sympy.test(*sys.argv[1:]) else 1)
