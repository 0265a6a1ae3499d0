//go:build linux

package main

import (
	"bytes"
	"regexp"
	"slices"
)

// idWitnesses is how many viewers keep their whole stream, to check its ids.
const idWitnesses = 5

// badIDs counts the witnesses whose stream does not give each event an id of its
// own, or gives other ids than the channel's first witness got.
func badIDs(viewers []*viewer, pattern *regexp.Regexp) (bad int) {
	reference := map[int][][]byte{}
	for _, v := range viewers {
		if v.kept == nil || pattern == nil {
			continue
		}
		var ids [][]byte
		distinct := map[string]bool{}
		for _, match := range pattern.FindAllSubmatch(v.kept.Bytes(), -1) {
			ids, distinct[string(match[1])] = append(ids, match[1]), true
		}
		if reference[v.channel] == nil {
			reference[v.channel] = ids
		}
		shared := min(len(ids), len(reference[v.channel]))
		if len(distinct) < v.got || len(ids) != len(distinct) || !slices.EqualFunc(ids[:shared], reference[v.channel][:shared], bytes.Equal) {
			bad++
		}
	}
	return bad
}
