package report

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// The chart's layout, in pixels.
const (
	chartWidth = 860
	plotLeft   = 330
	plotRight  = 780
	plotTop    = 84
	rowHeight  = 24
	barHeight  = 14
)

const (
	aheadColour  = "#2b7bba"
	behindColour = "#e69f00"
	inkColour    = "#1f2328"
	gridColour   = "#e4e8eb"
)

// The axis is logarithmic, between these ratios.
const leastRatio, mostRatio = 0.2, 1000.0

func chartX(ratio float64) float64 {
	share := math.Log(min(max(ratio, leastRatio), mostRatio)/leastRatio) / math.Log(mostRatio/leastRatio)
	return plotLeft + share*(plotRight-plotLeft)
}

type canvas struct{ bytes.Buffer }

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour string, width float64) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-width="%g"/>`+"\n", x1, y1, x2, y2, colour, width)
}

func (c *canvas) bar(x1, x2, y float64, colour string) { c.line(x1, y, x2, y, colour, barHeight) }

// chartLine is a heading, or else a measure.
type chartLine struct {
	label     string
	lead      figure
	isHeading bool
}

func (r *Results) chartLines() (lines []chartLine) {
	for _, part := range []struct {
		heading string
		rows    []row
		contest contest
	}{
		{"Both on their defaults, so only Klamm syncs before it replies", synced, bothDefaults},
		{"Both sync before they reply, which is Klamm's default", synced, bothSynced},
		{"Neither syncs, which is Kafka's default and Klamm's " + klammsFlags, againstKafka, neitherSynced},
	} {
		lines = append(lines, chartLine{label: part.heading, isHeading: true})
		for _, w := range part.rows {
			if lead := r.advantage(w, part.contest); lead.runs > 0 {
				if r.isUnproven(w, part.contest) {
					w.label += " (unproven)"
				}
				lines = append(lines, chartLine{label: w.label, lead: lead})
			}
		}
	}
	return lines
}

// Chart returns an SVG of how many times better than Kafka Klamm did on each measure.
func (r *Results) Chart() []byte {
	const title = "How many times better than Kafka 4.4 Klamm did, on the same machine"
	lines := r.chartLines()
	bottom := float64(plotTop + rowHeight*len(lines))
	c := new(canvas)
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %g" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n",
		chartWidth, bottom+52, inkColour)
	fmt.Fprintf(c, "<title>%s</title>\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", title)
	c.text(16, 28, `font-size="16" font-weight="bold"`, title)
	c.legend(56)
	for _, tick := range []float64{0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 1000} {
		c.line(chartX(tick), plotTop-4, chartX(tick), bottom, gridColour, 1)
		c.text(chartX(tick), bottom+17, `text-anchor="middle" font-size="12"`, fmt.Sprintf("%g×", tick))
	}
	c.text((plotLeft+plotRight)/2, bottom+39, `text-anchor="middle" font-size="12"`, "Ratio of medians, on a logarithmic scale.")
	c.line(chartX(1), plotTop-4, chartX(1), bottom, inkColour, 1)
	for i, line := range lines {
		c.row(line, plotTop+rowHeight*(float64(i)+0.5))
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func (c *canvas) legend(y float64) {
	c.bar(16, 36, y, aheadColour)
	c.text(42, y+4, "", "Klamm did better")
	c.bar(170, 190, y, behindColour)
	c.text(196, y+4, "", "Kafka did better")
	c.line(320, y, 344, y, inkColour, 1)
	c.text(350, y+4, "", "From the worst pair of runs to the best")
}

func (c *canvas) row(line chartLine, y float64) {
	if line.isHeading {
		c.line(8, y, chartWidth-8, y, gridColour, rowHeight-2)
		c.text(16, y+4, `font-weight="bold"`, line.label)
		return
	}
	lead, colour := line.lead, aheadColour
	if lead.median < 1 {
		colour = behindColour
	}
	c.text(plotLeft-10, y+4, `text-anchor="end"`, line.label)
	c.bar(chartX(1), chartX(lead.median), y, colour)
	c.line(chartX(lead.least), y, chartX(lead.most), y, inkColour, 1)
	c.text(chartWidth-16, y+4, `text-anchor="end" font-weight="bold"`, ratio(lead))
}
