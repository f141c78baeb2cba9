// Package logging builds the broker's logger. Messages are fixed text, and all
// that comes from users goes in fields, which both formats quote.
//
// It is not offered to other programs.
package logging

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Format is how log lines are written.
type Format string

// The formats, by the names that users give them.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Within a second, a message is logged so many times and then only now and
// then, so that a misbehaving client cannot fill the disk.
const (
	repeatsInFull = 20
	thenOneIn     = 1000
)

// New returns a logger that writes lines of the given level and above.
func New(output io.Writer, format Format, level zapcore.Level) *zap.Logger {
	layout := zapcore.EncoderConfig{
		TimeKey:        "time",
		LevelKey:       "level",
		MessageKey:     "message",
		EncodeTime:     zapcore.RFC3339NanoTimeEncoder,
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(layout)
	if format == Text {
		layout.EncodeTime = zapcore.TimeEncoderOfLayout("2006-01-02 15:04:05.000")
		layout.EncodeLevel = zapcore.CapitalLevelEncoder
		layout.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(output)), level)
	if level > zapcore.DebugLevel {
		core = zapcore.NewSamplerWithOptions(core, time.Second, repeatsInFull, thenOneIn)
	}
	return zap.New(core)
}
