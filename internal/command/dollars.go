package command

import "fmt"

// Dollars words the known part of a cost, and says so if that is not the whole.
func Dollars(known float64, whole bool) string {
	cost := fmt.Sprintf("$%.4f", known)
	if known > 0 && known < 0.001 {
		cost = fmt.Sprintf("$%.6f", max(known, 1e-6)) // What cost something never looks free.
	}
	switch {
	case whole:
		return cost
	case known == 0:
		return "unknown"
	}
	return cost + " + unknown"
}
