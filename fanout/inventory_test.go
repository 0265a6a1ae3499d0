package fanout

import (
	"fmt"
	"slices"
	"testing"
)

// The pages stand in for those of NATS, which begin only at 100,000 runs.
func TestAnInventoryEndsAndMissesNoRunThoughOthersComeAndGo(t *testing.T) {
	const runs, pageSize = 2500, 1000
	for name, meanwhile := range map[string]func([]string) []string{
		"come": func(subjects []string) []string {
			return slices.Insert(subjects, 0, runSubject("a", fmt.Sprint(len(subjects))))
		},
		"go": func(subjects []string) []string { return subjects[1:] },
	} {
		var subjects []string
		for i := range runs {
			subjects = append(subjects, runSubject("c", fmt.Sprint(i)))
		}
		inventory, _ := takeInventory(func(offset int) (*subjectPage, error) {
			page := &subjectPage{Total: len(subjects)}
			page.State.Subjects = map[string]uint64{}
			for _, subject := range subjects[offset:min(offset+pageSize, len(subjects))] {
				page.State.Subjects[subject] = 1
			}
			subjects = meanwhile(subjects)
			return page, nil
		})
		if len(inventory.Envelopes) != runs {
			t.Errorf("while others %s, it lists %d of %d runs", name, len(inventory.Envelopes), runs)
		}
	}
}
