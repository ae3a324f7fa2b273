package observe

import "testing"

func TestOnlyATraceparentGivesAPlace(t *testing.T) {
	place := PlaceOf("s", "root", "child")
	good := place.Traceparent()
	if got := ParsePlace(good); got != place || len(good) != 55 {
		t.Errorf("%s gives %v, want %v", good, got, place)
	}
	for _, bad := range []string{"", "---", good[:40], good[:10] + "zz" + good[12:], "00-ab-cd-01"} {
		if got := ParsePlace(bad); got != (Place{}) {
			t.Errorf("%q gives %v, want no place", bad, got)
		}
	}
}
