// Downrank decides which pods go when a workload scales down. For a custom build, copy this file and
// add your rankers to the registry.
package main

import (
	"os"

	"github.com/downrank/downrank/cli"
	"github.com/downrank/downrank/rankers/builtin"
)

func main() {
	os.Exit(cli.Main(builtin.Registry()))
}
