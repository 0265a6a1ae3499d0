package auth

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// minSecretBytes is the size of HS256's hash, the least that RFC 7518 allows.
	minSecretBytes = 32
	// minSecretSymbols refuses a repeated word; random hex has 14 or so.
	minSecretSymbols = 9
)

type secret []byte

// Secrets are the keys of a secret file. The first signs, and any verifies.
type Secrets []*secret

// NewSecret returns the text of a strong secret file.
func NewSecret() string { return rand.Text() + rand.Text() + "\n" }

// ReadSecrets reads a file with one secret a line, or one binary secret.
func ReadSecrets(path string) (Secrets, error) {
	data, err := os.ReadFile(path)
	if err == nil { // PowerShell's > writes UTF-16
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the secret file: %w", err)
	}
	lines := [][]byte{data}
	if utf8.Valid(data) {
		lines = bytes.Split(data, []byte("\n"))
		for i := range lines {
			lines[i] = bytes.TrimSpace(lines[i])
		}
	}
	const advice = "make one with: openssl rand -hex 32"
	var secrets Secrets
	for i, line := range lines {
		if len(line) == 0 {
			continue
		}
		if len(line) < minSecretBytes || len(slices.Compact(slices.Sorted(slices.Values(line)))) < minSecretSymbols {
			return nil, fmt.Errorf("%s, line %d: the secret is weak; it needs at least %d random characters (%s)", path, i+1, minSecretBytes, advice)
		}
		secrets = append(secrets, new(secret(line)))
	}
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%s holds no secret (%s)", path, advice)
	}
	return secrets, nil
}

func (s Secrets) has(key *secret) bool {
	return slices.ContainsFunc(s, func(other *secret) bool { return other == key || bytes.Equal(*other, *key) })
}
