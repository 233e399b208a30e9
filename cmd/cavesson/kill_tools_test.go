//go:build linux && tools

package main

func init() { *kills, *resumes = 100, 30 }
