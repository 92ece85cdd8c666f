package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 reads UTF-8 or UTF-16, with or without a byte order mark, as plain UTF-8.
func UTF8(source io.Reader) io.Reader {
	buffered := bufio.NewReader(source)
	fallback := encoding.Nop
	// The first character of YAML or JSON is ASCII, so a zero byte beside it means UTF-16.
	if head, _ := buffered.Peek(2); len(head) == 2 {
		switch {
		case head[0] != 0 && head[1] == 0:
			fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
		case head[0] == 0 && head[1] != 0:
			fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
		}
	}
	return transform.NewReader(buffered, unicode.BOMOverride(fallback.NewDecoder()))
}

var anchor = regexp.MustCompile(`^&[\w-]`)

// ErrAliases is the refusal of CheckAliases. Its other errors are the parser's.
var ErrAliases = errors.New("its YAML aliases expand to more than the limit")

// CheckAliases refuses a YAML document that its aliases would blow up beyond limit bytes. The parser's
// own guard counts nodes, and so misses a long string that is repeated.
func CheckAliases(document []byte, limit int) error {
	if !HasAnchor(document) {
		return nil
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		return err
	}
	if expandedSize(&root, map[*yamlv3.Node]int{}, limit) > limit {
		return fmt.Errorf("%w of %d MiB", ErrAliases, limit>>20)
	}
	return nil
}

// HasAnchor reports whether YAML may define an anchor.
func HasAnchor(document []byte) bool {
	for {
		at := bytes.IndexByte(document, '&')
		if at < 0 {
			return false
		}
		if (at == 0 || bytes.IndexByte([]byte(" \t\r\n[{,:"), document[at-1]) >= 0) && anchor.Match(document[at:min(at+2, len(document))]) {
			return true
		}
		document = document[at+1:]
	}
}

func expandedSize(node *yamlv3.Node, known map[*yamlv3.Node]int, limit int) int {
	if node.Alias != nil {
		node = node.Alias
	}
	if size, seen := known[node]; seen {
		return size
	}
	if node.Anchor != "" {
		known[node] = limit + 1 // met again before it is measured, it contains itself
	}
	size := len(node.Value) + 2
	for _, child := range node.Content {
		size = min(size+expandedSize(child, known, limit), limit+1)
	}
	if node.Anchor != "" {
		known[node] = size
	}
	return size
}

// UnixLines turns Windows and old Macintosh line ends into line feeds.
func UnixLines(source []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}
