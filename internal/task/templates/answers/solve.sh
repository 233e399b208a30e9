#!/bin/sh
# What a solution prints is its final text.
cat "$(dirname "$0")/answer.txt"
