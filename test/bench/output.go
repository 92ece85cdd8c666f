package main

import (
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// table prints as aligned Markdown.
type table struct {
	rows [][]string
	// partial keeps a run of only some rows out of the manual.
	partial bool
	// missed holds the targets that a row missed.
	missed []error
}

func newTable(head ...string) *table { return &table{rows: [][]string{head}} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// check adds a row that has a target. A miss is recorded and fails the benchmark.
func (t *table) check(met bool, name, result, target string) {
	if !met {
		target += ": **missed**"
		t.missed = append(t.missed, fmt.Errorf("%s: %s", name, target))
	}
	progress("%s: %s", name, result)
	t.add(name, result, target)
}

func (t *table) String() string {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var text strings.Builder
	for at, row := range t.rows {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
		if at == 0 {
			for _, width := range widths {
				text.WriteString("|" + strings.Repeat("-", width+2))
			}
			text.WriteString("|\n")
		}
	}
	return text.String()
}

type series struct {
	name   string
	values plotter.Values
}

// palette stays distinct for the colour-blind.
var palette = []color.Color{color.Gray{Y: 0x99}, color.RGBA{G: 0x72, B: 0xb2, A: 0xff}, color.RGBA{R: 0xe6, G: 0x9f, A: 0xff}}

// chart draws grouped bars into docs/images.
func (b *bench) chart(file, title, unit string, categories []string, all ...series) error {
	const barWidth = 26
	chart := plot.New()
	chart.Title.Text, chart.Y.Label.Text, chart.Legend.Top, chart.Legend.Left = title, unit, true, true
	for i, each := range all {
		bars, err := plotter.NewBarChart(each.values, barWidth)
		if err != nil {
			return err
		}
		bars.Color, bars.LineStyle.Width, bars.Offset = palette[i], 0, barWidth*(vg.Length(i)-vg.Length(len(all)-1)/2)
		figures := plotter.XYLabels{}
		for at, value := range each.values {
			figures.XYs, figures.Labels = append(figures.XYs, plotter.XY{X: float64(at), Y: value}), append(figures.Labels, fmt.Sprintf("%.0f", value))
		}
		labels, err := plotter.NewLabels(figures)
		if err != nil {
			return err
		}
		labels.Offset = vg.Point{X: bars.Offset - barWidth/3, Y: 3}
		chart.Add(bars, labels)
		chart.Legend.Add(each.name, bars)
	}
	chart.NominalX(categories...)
	chart.X.Min, chart.X.Max, chart.Y.Max = -0.5, float64(len(categories))-0.5, chart.Y.Max*1.35
	dir := filepath.Join(b.root, "docs", "images")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return chart.Save(560, 280, filepath.Join(dir, file))
}

func outOf(part, whole int) string { return fmt.Sprintf("%d of %d", part, whole) }
