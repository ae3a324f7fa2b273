package catalogue

import (
	"strings"
	"testing"
)

func TestNoCataloguePriceIsSilentlyZeroOrBackwards(t *testing.T) {
	for _, m := range Complete(nil) {
		if p := m.Prices; p != nil && !strings.HasSuffix(m.Name, ":free") &&
			(p.Output <= 0 || p.CacheRead <= 0 || p.CacheRead > p.Input || p.CacheWrite < p.Input) {
			t.Errorf("prices of %s = %+v", m.Name, p)
		}
	}
}

func BenchmarkReadCatalogue(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		readShelves()
	}
}
