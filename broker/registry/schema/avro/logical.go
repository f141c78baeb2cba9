package avro

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// logicalType says how people write a number or bytes. The zero value leaves them as they are.
type logicalType struct {
	// A date or time counts units since 1970 or midnight, and is written in layout.
	unit      time.Duration
	layout    string
	timeOfDay bool
	// A decimal has a precision.
	precision, scale int
}

const day = 24 * time.Hour

// logicalTypeOf passes over one that is unknown or on the wrong type, as the specification asks.
func logicalTypeOf(v *jsontree.Value) logicalType {
	const local, zoned, clock = "2006-01-02T15:04:05.999999999", time.RFC3339Nano, "15:04:05.999999"
	switch v.Get("type").Str() + " " + v.Get("logicalType").Str() {
	case "int date":
		return logicalType{unit: day, layout: time.DateOnly}
	case "int time-millis":
		return logicalType{unit: time.Millisecond, layout: clock, timeOfDay: true}
	case "long time-micros":
		return logicalType{unit: time.Microsecond, layout: clock, timeOfDay: true}
	case "long timestamp-millis":
		return logicalType{unit: time.Millisecond, layout: zoned}
	case "long timestamp-micros":
		return logicalType{unit: time.Microsecond, layout: zoned}
	case "long timestamp-nanos":
		return logicalType{unit: time.Nanosecond, layout: zoned}
	case "long local-timestamp-millis":
		return logicalType{unit: time.Millisecond, layout: local}
	case "long local-timestamp-micros":
		return logicalType{unit: time.Microsecond, layout: local}
	case "long local-timestamp-nanos":
		return logicalType{unit: time.Nanosecond, layout: local}
	case "bytes decimal", "fixed decimal":
		precision, _ := strconv.Atoi(literal(v.Get("precision")))
		scale, _ := strconv.Atoi(literal(v.Get("scale")))
		if 0 <= scale && scale <= precision && precision < jsontree.MaxDigits {
			return logicalType{precision: precision, scale: scale}
		}
	}
	return logicalType{}
}

// formatTime fails for a count that the layout cannot show, which then stays a number.
func (l logicalType) formatTime(count int64) (string, bool) {
	const firstDay, lastDay = -719162, 2932896 // of the years 1 and 9999
	if l.unit == 0 {
		return "", false
	}
	perDay := int64(day / l.unit)
	days := count / perDay
	if days <= firstDay || days > lastDay || l.timeOfDay && (count < 0 || days > 0) {
		return "", false
	}
	return time.Unix(days*int64(day/time.Second), count%perDay*int64(l.unit)).UTC().Format(l.layout), true
}

func (l logicalType) parseTime(written string) (int64, error) {
	t, err := time.Parse(l.layout, written)
	if err != nil {
		example := time.Date(2026, time.March, 1, 12, 30, 0, 0, time.UTC).Format(l.layout)
		return 0, fmt.Errorf("expected a number or a string like %q, not %.60q", example, written)
	}
	if l.timeOfDay {
		t = t.AddDate(1970, 0, 0)
	}
	nanos := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(int64(time.Second)))
	nanos.Add(nanos, big.NewInt(int64(t.Nanosecond())))
	count, rest := nanos.QuoRem(nanos, big.NewInt(int64(l.unit)), new(big.Int))
	if rest.Sign() != 0 || !count.IsInt64() {
		return 0, fmt.Errorf("%q does not fit a count of steps of %v", written, l.unit)
	}
	return count.Int64(), nil
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// formatDecimal reads two's complement. It fails for bytes too long to be a number, which then stay bytes.
func (l logicalType) formatDecimal(data []byte) (string, bool) {
	if l.precision == 0 || len(data) == 0 || len(data) > jsontree.MaxDigits/2 {
		return "", false
	}
	unscaled := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return new(big.Rat).SetFrac(unscaled, powerOfTen(l.scale)).FloatString(l.scale), true
}

// parseDecimal takes a number, or one in quotes, and never rounds. The result has at least sizeBytes.
func (l logicalType) parseDecimal(v *jsontree.Value, sizeBytes int) ([]byte, error) {
	number := v.Rat()
	if inner, err := jsontree.Parse(v.Str()); err == nil {
		number = inner.Rat()
	}
	if number == nil {
		return nil, fmt.Errorf("expected a decimal number, not %s", v.Brief())
	}
	number.Mul(number, new(big.Rat).SetInt(powerOfTen(l.scale)))
	if !number.IsInt() || number.Num().CmpAbs(powerOfTen(l.precision)) >= 0 {
		return nil, fmt.Errorf("%s does not fit %d digits with %d after the point", v.Brief(), l.precision, l.scale)
	}
	magnitude, negative := number.Num(), number.Sign() < 0
	if negative {
		magnitude.Not(magnitude)
	}
	data := magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1))
	data = append(bytes.Repeat([]byte{0}, max(0, min(sizeBytes, jsontree.MaxDigits)-len(data))), data...)
	for i := 0; negative && i < len(data); i++ {
		data[i] = ^data[i]
	}
	return data, nil
}
