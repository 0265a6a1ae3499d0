package relay

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// presizeBytes is the most that is allocated on the word of a Content-Length.
const presizeBytes = 64 << 10

// readBody returns a request's body, decompressed and without a byte order mark.
func readBody(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge("body", limit)
	}
	var body io.Reader = r.Body
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity":
	case "gzip", "x-gzip":
		inflated, err := gzip.NewReader(io.LimitReader(body, limit))
		if err != nil {
			return nil, fmt.Errorf("the body is not gzip, as its Content-Encoding says: %w", err)
		}
		body = inflated
	default:
		return nil, fmt.Errorf("the Content-Encoding %.40q is not supported; use gzip or none", coding)
	}
	if tab := tabOf(r); tab != nil {
		body = tab.Reader(body)
	}
	data, err := readAll(body, "body", r.ContentLength, limit)
	if err != nil || len(data) == 0 || data[0] == '{' {
		return data, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// readAll reads up to limit bytes of something that is likely to have size.
func readAll(r io.Reader, what string, size, limit int64) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), presizeBytes)+bytes.MinRead))
	if n, err := buf.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, fmt.Errorf("read the %s: %w", what, err)
	} else if n > limit {
		return nil, tooLarge(what, limit)
	}
	return buf.Bytes(), nil
}

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%w: the %s passes the limit of %s", errTooLarge, what, humanize.IBytes(uint64(limit)))
}
