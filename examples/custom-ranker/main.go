// This is Downrank with one more ranker: a copy of its main.go, and one line.
package main

import (
	"os"

	"github.com/downrank/downrank/cli"
	"github.com/downrank/downrank/rankers"
	"github.com/downrank/downrank/rankers/builtin"
)

func main() {
	registry := builtin.Registry()
	registry["NodeExpiry"] = rankers.WithArgs(newNodeExpiry)
	os.Exit(cli.Main(registry))
}
