// Faulty is a custom build with a ranker that panics for some pods.
package main

import (
	"hash/crc32"
	"os"
	"time"

	"github.com/downrank/downrank/cli"
	"github.com/downrank/downrank/rankers"
	"github.com/downrank/downrank/rankers/builtin"
)

type faulty struct{}

func (faulty) Traits() rankers.Traits { return rankers.Traits{} }

func (faulty) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	if c.Pod.Labels["app"] == "value" {
		panic("on purpose")
	}
	return float64(crc32.ChecksumIEEE([]byte(c.Pod.Name))), true
}

func (faulty) Reason(c rankers.Candidate, _ time.Time) string {
	if c.Pod.Labels["app"] == "reason" {
		panic("on purpose")
	}
	return "by its name"
}

func main() {
	registry := builtin.Registry()
	registry["Faulty"] = rankers.NoArgs(faulty{})
	os.Exit(cli.Main(registry))
}
