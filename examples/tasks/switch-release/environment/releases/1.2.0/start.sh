#!/bin/sh
echo "serving 1.2.0"
