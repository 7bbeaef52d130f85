package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-analyze/charts"
)

const chartWidth, chartHeight = 900, 420

// labelRoom is for viewers whose font is wider than the one that the layout assumes.
const labelRoom = "        "

// latency is one line of a chart: a histogram for each round.
type latency struct {
	chart, line string
	rounds      []*histogram
}

// drawThroughput writes an SVG file with the median of each rate that both contenders have.
func drawThroughput(path string, rows []row) error {
	var labels []string
	medians := make([][]float64, 2)
	for i, r := range slices.Backward(rows) { // bars are drawn upwards
		if name, ok := strings.CutSuffix(r.name, ", "+varveName); ok && r.unit == mibPerSecond && i+1 < len(rows) && rows[i+1].name == name+", "+kafkaName {
			labels = append(labels, name+labelRoom)
			medians[0], medians[1] = append(medians[0], r.samples.median()), append(medians[1], rows[i+1].samples.median())
		}
	}
	if len(labels) == 0 {
		return nil
	}
	option := charts.NewBarChartOptionWithData(medians)
	option.Horizontal, option.Title.Text, option.CategoryAxis.Labels = true, "Throughput, MiB/s", labels
	option.Legend.SeriesNames, option.Legend.Offset = []string{varveName, kafkaName}, charts.OffsetRight
	option.ValueAxis = []charts.ValueAxisOption{{Min: new(0.0), PreferNiceIntervals: new(true)}}
	for i := range option.SeriesList {
		option.SeriesList[i].Label.Show, option.SeriesList[i].Label.ValueFormatter = new(true), figure
	}
	painter := newPainter(max(chartHeight, 56*len(labels)))
	if err := painter.BarChart(option); err != nil {
		return err
	}
	return save(path, painter)
}

// drawLatency writes an SVG file of charts, one above the other. Each point is the median of the rounds.
func drawLatency(path string, lines []latency) error {
	var titles []string
	for _, l := range lines {
		titles = append(titles, l.chart)
	}
	if titles = slices.Compact(titles); len(titles) == 0 {
		return nil
	}
	percentiles := []float64{50, 75, 90, 95, 99, 99.9}
	painter := newPainter(chartHeight * len(titles))
	for i, title := range titles {
		var names []string
		var points [][]float64
		for _, l := range lines {
			if l.chart == title {
				names = append(names, l.line+labelRoom)
				points = append(points, each(percentiles, func(p float64) float64 {
					return each(l.rounds, func(h *histogram) float64 { return h.at(p) }).median()
				}))
			}
		}
		option := charts.NewLineChartOptionWithData(points)
		option.Title.Text, option.Legend.SeriesNames, option.Legend.Offset = title, names, charts.OffsetRight
		option.YAxis = []charts.YAxisOption{{Title: "ms", Min: new(0.0), PreferNiceIntervals: new(true)}}
		for at, p := range percentiles {
			option.XAxis.Labels[at] = fmt.Sprintf("p%g", p)
		}
		box := charts.NewBox(0, i*chartHeight, chartWidth, (i+1)*chartHeight)
		if err := painter.Child(charts.PainterBoxOption(box)).LineChart(option); err != nil {
			return err
		}
	}
	return save(path, painter)
}

func newPainter(height int) *charts.Painter {
	return charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: chartWidth, Height: height})
}

func save(path string, painter *charts.Painter) error {
	svg, err := painter.Bytes()
	if err != nil {
		return err
	}
	return os.WriteFile(path, svg, 0o644)
}
