#!/bin/sh
echo "serving 1.10.1"
