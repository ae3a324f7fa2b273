package command

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ParseAge reads a number of days, or what [time.ParseDuration] does.
func ParseAge(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	} else if age, err := time.ParseDuration(text); err == nil && age >= 0 && strings.TrimLeft(text, "+-") != "0" {
		return age, nil
	}
	return 0, errors.New("give a time with its unit, such as 30d or 12h")
}
