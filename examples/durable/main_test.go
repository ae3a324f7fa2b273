package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	folder, err := os.MkdirTemp("", "durable-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	for range 2 {
		if err := run(context.Background(), folder, 0); err != nil {
			log.Print(err)
		}
	}
	// Output:
	// paying invoice 17
	// Invoice 17 is paid.
	// Invoice 17 is paid.
}
