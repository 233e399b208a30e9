// A harness that registers its hook too late.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

func main() { harness.OnStart(func(*harness.Start) {}) }
