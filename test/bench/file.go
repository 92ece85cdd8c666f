package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/downrank/downrank/internal/testenv/cluster"
	"github.com/downrank/downrank/internal/testenv/fixture"
)

// file times plan -f on dumps of two sizes.
func (b *bench) file(ctx context.Context) (*table, error) {
	result := newTable("`plan -f`", "File", "CPU")
	for _, pods := range []int{5000, 50_000} {
		progress("plan -f on %d pods", pods)
		path := filepath.Join(b.work, "dump.json")
		size, err := writeDump(path, newPopulation(pods, fixture.Managed))
		if err != nil {
			return nil, err
		}
		plan, err := cluster.StartProcess(b.work, b.downrank, nil, "plan", "-f", path)
		if err != nil {
			return nil, err
		}
		stop := context.AfterFunc(ctx, plan.Kill)
		<-plan.Exited()
		stop()
		if !plan.State().Success() {
			return nil, errors.New(plan.Log())
		}
		result.add(thousands(pods)+" pods", fmt.Sprintf("%d MiB", size>>20),
			fmt.Sprintf("%.1f s", (plan.State().UserTime()+plan.State().SystemTime()).Seconds()))
	}
	return result, nil
}

// writeDump writes a List, and returns its size.
func writeDump(path string, p *population) (size int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out, separator := bufio.NewWriter(file), `{"apiVersion": "v1", "kind": "List", "items": [`
	add := func(object runtime.Object) {
		encoded, encodeErr := json.Marshal(object)
		n, writeErr := fmt.Fprintf(out, "%s\n%s", separator, encoded)
		size, separator, err = size+n, ",", errors.Join(err, encodeErr, writeErr)
	}
	for _, node := range p.nodes {
		add(node)
	}
	for number := range p.pods {
		add(p.pod(number))
	}
	_, endErr := out.WriteString("]}\n")
	return size, errors.Join(err, endErr, out.Flush(), file.Close())
}
