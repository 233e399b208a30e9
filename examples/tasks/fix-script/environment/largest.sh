#!/bin/bash
# Prints the largest number in a file.
sort $1 | tail -n 1
