package snapshot

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"time"
)

// WriteTar streams the tree as a tar archive whose entries have the given time.
// After an error the archive has no end mark.
func (t *Tree) WriteTar(ctx context.Context, w io.Writer, source Source, modified time.Time) error {
	archive, r := tar.NewWriter(w), NewReader(source)
	for i := range t.Entries {
		e := &t.Entries[i]
		// The GNU format takes any bytes in a name; PAX would declare them to be UTF-8.
		header := &tar.Header{
			Format: tar.FormatGNU, Typeflag: tar.TypeReg,
			Name: e.Path, Mode: int64(e.Mode.Perm()), Size: e.Size, ModTime: modified,
		}
		switch {
		case e.Mode.IsDir():
			header.Typeflag, header.Name = tar.TypeDir, e.Path+"/"
		case e.Target != "":
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, e.Target, 0o777
		}
		if err := archive.WriteHeader(header); err != nil {
			return fmt.Errorf("archive %q: %w", e.Path, err)
		}
		if e.Mode.IsRegular() {
			if err := r.Copy(ctx, archive, e); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}
