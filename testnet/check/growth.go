package check

import "slices"

// MinSamples is the fewest from which Trend can tell anything.
const MinSamples = 30

// tolerance is the rise that counts as flat. A guess.
const tolerance = 0.10

// Band is the range in which a resource moved: its 10th to 90th percentile.
type Band struct{ Low, High float64 }

// Trend compares the last third of at least MinSamples evenly spaced samples
// with the middle third; the first is left for caches and history to fill.
// Garbage collection and compaction make a sawtooth, so it is growth only if
// both ends of the band rose, by more than the tolerance and more than slack.
func Trend(samples []float64, slack float64) (middle, last Band, grows bool) {
	third := len(samples) / 3
	middle, last = band(samples[third:2*third]), band(samples[2*third:])
	rose := func(from, to float64) bool { return to-from > max(slack, from*tolerance) }
	return middle, last, rose(middle.Low, last.Low) && rose(middle.High, last.High)
}

func band(samples []float64) Band {
	sorted := slices.Sorted(slices.Values(samples))
	return Band{sorted[len(sorted)/10], sorted[len(sorted)*9/10]}
}
