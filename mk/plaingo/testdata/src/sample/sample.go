package sample

import "cmp"

func sample(step func() error, unlock func(), name string, fresh bool) (n int, err error) {
	if err := step(); err != nil {
		return 0, err
	}
	if err = step(); err != nil {
		return 0, err
	}
	if unlock(); fresh { // want "line of its own"
		return 0, nil
	}
	if n = len(cmp.Or(name, "none")); fresh { // want "line of its own"
		return n, nil
	}
	if n, err = 1, step(); err != nil { // want "line of its own"
		return n, err
	}
	return n, cmp.Or(step(), step()) // want "runs every step"
}
