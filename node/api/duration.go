package api

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a span above zero, written as "30s", "1h30m" or "7d".
type Duration time.Duration

func (d Duration) String() string {
	if d == 0 {
		return "0" // What flag packages take for "no default".
	}
	s := time.Duration(d).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	return strings.Replace(s, "h0m", "h", 1)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	s, times := string(text), time.Duration(1)
	if days, ok := strings.CutSuffix(s, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		s, times = days+"h", 24
	}
	span, err := time.ParseDuration(s)
	if err != nil || span <= 0 || span*times/times != span {
		return fmt.Errorf("%.40q is not a duration above zero, such as 30s, 15m or 7d", text)
	}
	*d = Duration(span * times)
	return nil
}
