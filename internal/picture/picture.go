// Package picture knows which images providers take.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/webp"
)

// An image that a provider refuses would fail every later request of its session, so
// these follow the strictest providers: 5 MB once in base64, and 8,000 pixels a side.
const (
	MaxBytes = 3_750_000
	MaxSide  = 8000
	// MaxCount is the most that one message may hold.
	MaxCount = 20
)

// A Format is a kind of image that providers take.
type Format struct {
	MimeType string
	// signature is found at offset in every file of the format.
	offset    int
	signature string
	measure   func(io.Reader) (image.Config, error)
	decode    func(io.Reader) (image.Image, error)
}

var formats = []Format{
	{"image/png", 0, "\x89PNG\r\n\x1a\n", png.DecodeConfig, png.Decode},
	{"image/jpeg", 0, "\xff\xd8\xff", jpeg.DecodeConfig, jpeg.Decode},
	{"image/gif", 0, "GIF87a", gif.DecodeConfig, gif.Decode},
	{"image/gif", 0, "GIF89a", gif.DecodeConfig, gif.Decode},
	{"image/webp", 8, "WEBPVP8", webp.DecodeConfig, webp.Decode},
}

// FormatOf returns nil for the start of any other file. It goes by content, because
// providers refuse an image under the wrong type.
func FormatOf(head []byte) *Format {
	for i, format := range formats {
		if bytes.HasPrefix(head[min(format.offset, len(head)):], []byte(format.signature)) {
			return &formats[i]
		}
	}
	return nil
}

// Measure reads only the image's header, and fails if that is damaged.
func (f *Format) Measure(data []byte) (image.Config, error) { return f.measure(bytes.NewReader(data)) }

// Check returns the media type of an image that providers take, or else why they would not.
func Check(data []byte) (mimeType string, err error) {
	format := FormatOf(data)
	if format == nil {
		return "", errors.New("it is not a PNG, JPEG, GIF or WebP")
	}
	if size, _ := format.Measure(data); len(data) > MaxBytes || max(size.Width, size.Height) > MaxSide {
		return "", fmt.Errorf("it is over %.2f MB or %d pixels a side; scale it down", MaxBytes/1e6, MaxSide)
	}
	return format.MimeType, format.Verify(data)
}
