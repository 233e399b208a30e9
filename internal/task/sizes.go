package task

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	maxCPUs  = 1 << 16
	maxBytes = 1 << 50
)

// number goes through text, because Harbor takes 60, 60.0 and "60" alike. Anything else is NaN, which is in no range.
func number(value any) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

func (d *document) cpus(key string) float64 {
	if d.get(key) == nil {
		return 0
	}
	if n := number(d.get(key)); n >= 0.01 && n <= maxCPUs {
		return n
	}
	d.fail(key, "must be a number of processors above 0, such as 2; leave it out for the run's own limit")
	return 0
}

// size reads KEY_mb, or the older KEY with a unit.
func (d *document) size(key string) int64 {
	current := d.bytes(key+"_mb", "a number of MiB, such as 2048", func(v any) float64 { return number(v) * (1 << 20) })
	older := d.bytes(key, `a size with a unit, such as "2G"`, withUnit)
	if current != 0 && older != 0 && current != older {
		d.fail(key, "disagrees with %s_mb; remove one of them", key)
	}
	return max(current, older)
}

func (d *document) bytes(key, form string, parse func(any) float64) int64 {
	if d.get(key) == nil {
		return 0
	}
	if n := parse(d.get(key)); n >= 1<<20 && n <= maxBytes {
		return int64(n)
	}
	d.fail(key, "must be %s, from 1 MiB to 1 PiB; leave it out for the run's own limit", form)
	return 0
}

var sizeText = text.LazyRegexp(`\A\s*([0-9.]+)\s*([KMGT])I?B?\s*\z`)

func withUnit(value any) float64 {
	parts := sizeText().FindStringSubmatch(strings.ToUpper(fmt.Sprint(value)))
	if parts == nil {
		return math.NaN()
	}
	return math.Ldexp(number(parts[1]), 10*(1+strings.Index("KMGT", parts[2])))
}
