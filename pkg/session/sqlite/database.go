package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/pinion/pinion/pkg/session"
)

const (
	// applicationID is "Pini" in ASCII, and version that of the schema that this release writes.
	applicationID = 0x50696e69
	version       = 1

	// lockPatience is how long a statement waits for another connection's lock.
	lockPatience = 10 * time.Second
)

const schema = `
CREATE TABLE records (
	session  TEXT NOT NULL,
	position INTEGER NOT NULL,
	crc      INTEGER NOT NULL,
	data     BLOB NOT NULL,
	PRIMARY KEY (session, position)
) STRICT;
CREATE TABLE checkpoints (
	session TEXT PRIMARY KEY,
	crc     INTEGER NOT NULL,
	data    BLOB NOT NULL
) STRICT;
CREATE TABLE lease (
	holder  TEXT NOT NULL,
	pid     INTEGER NOT NULL,
	renewed INTEGER NOT NULL,
	length  INTEGER NOT NULL
) STRICT;
INSERT INTO lease VALUES ('', 0, 0, 0);
PRAGMA application_id = %d;
PRAGMA user_version = %d;`

var errForeign = errors.New("it is not a database of Pinion's sessions; choose another file")

// connect returns a pool that opens the file when it is first used.
func connect(path, mode string, connections int) *sql.DB {
	query := url.Values{"mode": {mode}, "_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", lockPatience.Milliseconds()),
		"synchronous(FULL)",
		"fullfsync(ON)", // On macOS, fsync alone leaves the data in the drive's cache.
		"secure_delete(ON)",
	}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	db, _ := sql.Open("sqlite", address.String()) // Only an unknown driver fails.
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

type querier interface {
	QueryRow(query string, args ...any) *sql.Row
}

func checkFormat(db querier) (empty bool, _ error) {
	var id, found, tables int
	err := db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &found, &tables)
	switch {
	case codeOf(err) == codes.SQLITE_NOTADB:
		return false, errForeign
	case err != nil:
		return false, err
	case id == 0 && tables == 0:
		return true, nil
	case id != applicationID:
		return false, errForeign
	case found > version:
		return false, fmt.Errorf("%w (the database has version %d, and this program reads %d)", session.ErrNewerFormat, found, version)
	}
	return false, nil
}

// setUp gives an empty database its tables, and changes no other.
func (s *Store) setUp() error {
	if empty, err := checkFormat(s.writer); err != nil || !empty {
		return err
	}
	// SQLite does not wait for the lock that this needs.
	for began := time.Now(); ; time.Sleep(lookEvery) {
		if _, err := s.writer.Exec(`PRAGMA journal_mode = WAL`); err == nil {
			break
		} else if codeOf(err) != codes.SQLITE_BUSY || time.Since(began) > lockPatience {
			return err
		}
	}
	return transact(s.writer, func(tx *sql.Tx) error {
		empty, err := checkFormat(tx) // Another process may have been quicker.
		if err == nil && empty {
			_, err = tx.Exec(fmt.Sprintf(schema, applicationID, version))
		}
		return err
	})
}

// transact takes no context: a transaction is short, and to interrupt one would leave its outcome in doubt.
func transact(db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit, and after SQLite's own rollback.
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// codeOf returns the primary result code of an error of SQLite's, and zero for any other.
func codeOf(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func asDamage(err error) error {
	if code := codeOf(err); code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB {
		return fmt.Errorf("%w: %w; restore the file", session.ErrDamaged, err)
	}
	return err
}

// explain says of a write's failure whether it is final.
func (s *Store) explain(err error) error {
	switch codeOf(err) {
	case 0:
		return err
	case codes.SQLITE_FULL:
		return fmt.Errorf("%w (%s: %w); free some disk space", session.ErrFull, s.path, err)
	case codes.SQLITE_TOOBIG:
		return fmt.Errorf("%w: a commit can be at most %d bytes", session.ErrFull, codes.SQLITE_MAX_LENGTH)
	default:
		return fmt.Errorf("%w: %s: %w", session.ErrUnwritable, s.path, asDamage(err))
	}
}
