package main

import (
	"os"
	"regexp"
	"strings"
)

var link = regexp.MustCompile(`\[([^]]*)]\([^)]*\)`)

// describe gives an object's properties the words of the manual's tables under those headings, which a
// test holds to the Go types. The first heading that has a property wins.
func describe(object *schema, page string, headings ...string) *schema {
	for _, heading := range headings {
		_, section, _ := strings.Cut(string(must(os.ReadFile(page))), "# "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		for line := range strings.Lines(link.ReplaceAllString(section, "$1")) {
			cells := strings.Split(strings.ReplaceAll(line, "`", ""), "|")
			if len(cells) < 4 {
				continue
			}
			property := object.Properties[strings.TrimSpace(cells[1])]
			if property == nil || property.Description != "" {
				continue
			}
			property.Description = strings.TrimSpace(cells[len(cells)-2]) + "."
			if fallback := strings.TrimSpace(cells[2]); len(cells) == 5 && fallback != "" {
				property.Description += " Default: " + fallback + "."
			}
		}
	}
	return object
}
