// Package text handles text that comes from users and clusters.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Escape spells out control and other unprintable characters, so that text cannot drive a terminal.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unprintable(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// Shorten cuts text to at most limit bytes, and shows that it did.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-3], "") + "..."
}

// Count writes a number with its noun, such as "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Suggest names the valid name that is nearest to a misspelt one, or all of them if none is near.
func Suggest(wrong string, valid []string) string {
	if len(valid) == 0 {
		return "none is allowed here"
	}
	valid = slices.Sorted(slices.Values(valid))
	wrong = strings.ToLower(Shorten(wrong, 100))
	distance := func(name string) int { return levenshtein.ComputeDistance(wrong, strings.ToLower(name)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/2) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "valid names are " + strings.Join(valid, ", ")
}

// EscapeLines is Escape for a message that has lines of its own.
func EscapeLines(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}
