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
	plotLeft   = 290
	plotRight  = 780
	plotTop    = 84
	rowHeight  = 24
	barHeight  = 14
)

const (
	aheadColour  = "#2b7bba"
	behindColour = "#e69f00"
	inkColour    = "#1f2328"
)

// The axis is logarithmic, between these ratios.
const leastRatio, mostRatio = 0.5, 1000.0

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

// Chart returns an SVG of how many times better than Kafka Klamm did on each measure.
func (r *Results) Chart() []byte {
	var rows []row
	for _, w := range againstKafka {
		if r.advantage(w).runs > 0 {
			rows = append(rows, w)
		}
	}
	const title = "How many times better than Kafka 4.4 Klamm did with " + klammsFlags + ", on the same machine"
	bottom := float64(plotTop + rowHeight*len(rows))
	c := new(canvas)
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %g" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n",
		chartWidth, bottom+52, inkColour)
	fmt.Fprintf(c, "<title>%s</title>\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", title)
	c.text(16, 28, `font-size="16" font-weight="bold"`, title)
	c.legend(56)
	for _, tick := range []float64{0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000} {
		c.line(chartX(tick), plotTop-4, chartX(tick), bottom, "#e4e8eb", 1)
		c.text(chartX(tick), bottom+17, `text-anchor="middle" font-size="12"`, fmt.Sprintf("%g×", tick))
	}
	c.text((plotLeft+plotRight)/2, bottom+39, `text-anchor="middle" font-size="12"`, "Ratio of medians, on a logarithmic scale.")
	for i, w := range rows {
		c.row(w, r.advantage(w), plotTop+rowHeight*(float64(i)+0.5))
	}
	c.line(chartX(1), plotTop-4, chartX(1), bottom, inkColour, 1)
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

func (c *canvas) row(w row, lead figure, y float64) {
	colour := aheadColour
	if lead.median < 1 {
		colour = behindColour
	}
	c.text(plotLeft-10, y+4, `text-anchor="end"`, w.label)
	c.bar(chartX(1), chartX(lead.median), y, colour)
	c.line(chartX(lead.least), y, chartX(lead.most), y, inkColour, 1)
	c.text(chartWidth-16, y+4, `text-anchor="end" font-weight="bold"`, ratio(lead))
}
