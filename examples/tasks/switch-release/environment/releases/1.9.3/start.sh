#!/bin/sh
echo "serving 1.9.3"
