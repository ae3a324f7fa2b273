package memory_test

import (
	"testing"

	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/session/storetest"
)

func TestContract(t *testing.T) { storetest.Run(t, storetest.Backend{Store: new(memory.Store)}) }
