package auth_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, other  auth.Pattern
		matches, covers bool
	}{
		{"*", "a", true, true},
		{"a:*", "a:1", true, true},
		{"a:*", "a", false, false},
		{"a:*", "*", false, false},
		{"a:1", "a:12", false, false},
		{"a*b", "axb", false, false},
		{`a\*`, "ab", false, false},
		{`a\*`, "a*", true, false},
		{"a", "a*", false, false},
	} {
		if c.pattern.Matches(string(c.other)) != c.matches || c.pattern.Covers(c.other) != c.covers {
			t.Errorf("%+v is wrong", c)
		}
	}
}

func TestASecretFileAsPeopleSaveItGivesTheSameSecret(t *testing.T) {
	secret := strings.TrimSpace(auth.NewSecret())
	token := testkit.TokenFor(time.Hour, testkit.WriteFile(t, "secret", secret), "*", "view")
	utf16 := testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secret + "\r\n"))
	for _, text := range []string{utf16, secret + "\n", "\uFEFF" + secret + "\r\n", "\n  " + secret + " \n\n", auth.NewSecret() + secret} {
		if _, err := testkit.Must(auth.ReadSecrets(testkit.WriteFile(t, "secret", text))).Verify(token); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	if secrets, err := auth.ReadSecrets(testkit.WriteFile(t, "secret", "\xff\n"+secret[:30])); len(secrets) != 1 {
		t.Errorf("random bytes gave %v", err)
	}
}

func TestAWeakSecretIsRefusedWithoutBeingShown(t *testing.T) {
	for _, text := range []string{"", "\n", "hunter2", strings.Repeat("hunter2", 10), auth.NewSecret() + "hunter2"} {
		_, err := auth.ReadSecrets(testkit.WriteFile(t, "secret", text))
		if err == nil || !strings.Contains(err.Error(), "openssl rand") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
