package fanout

import "slices"

// maxRanges bounds an envelope's header. Past it the lowest range is forgotten,
// so a resend of those events would be stored again, but none is ever lost.
const maxRanges = 256

// ranges is a set of sequence numbers, as sorted, separate, inclusive spans.
type ranges [][2]int64

// find returns the index of the first span that does not end before n.
func (r ranges) find(n int64) int {
	i, _ := slices.BinarySearchFunc(r, n, func(span [2]int64, n int64) int { return int(min(max(span[1]-n, -1), 1)) })
	return i
}

func (r ranges) has(n int64) bool {
	i := r.find(n)
	return i < len(r) && r[i][0] <= n
}

// add puts in a number that r does not have. It modifies r.
func (r ranges) add(n int64) ranges {
	i := r.find(n)
	joinsLeft, joinsRight := i > 0 && r[i-1][1] == n-1, i < len(r) && r[i][0] == n+1
	switch {
	case joinsLeft && joinsRight:
		r[i-1][1] = r[i][1]
		return slices.Delete(r, i, i+1)
	case joinsLeft:
		r[i-1][1] = n
	case joinsRight:
		r[i][0] = n
	default:
		r = slices.Insert(r, i, [2]int64{n, n})
	}
	return r[max(len(r)-maxRanges, 0):]
}

// next is one above the highest number in r, or 0.
func (r ranges) next() int64 {
	if len(r) == 0 {
		return 0
	}
	return r[len(r)-1][1] + 1
}
