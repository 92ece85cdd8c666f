package cost

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/downrank/downrank/internal/testenv/fixture"
	"github.com/downrank/downrank/internal/testenv/model"
)

var _ = DescribeTable("Of five pods, those that went are counted", func(removed int, gone []int, predicted, missed int) {
	w := model.New("", fixture.Grid(1)...)
	w.Place(model.Web, slices.Repeat([]string{"a1"}, 5))
	plan, order := w.Plan(), w.Order()
	report := reportOf(w.Index.Group(w.Group), &plan)
	for _, at := range gone {
		w.Delete(order[at])
	}
	gotPredicted, gotMissed := compareVictims(report.Order, w.Index.Group(w.Group), removed)
	Expect([]int{gotPredicted, gotMissed}).To(Equal([]int{predicted, missed}))
},
	Entry("in order", 2, []int{0, 1}, 2, 0),
	Entry("out of order", 2, []int{0, 3}, 1, 1),
	Entry("with an eviction beside the scale-down", 1, []int{0, 4}, 1, 0),
	Entry("with an eviction alone", 0, []int{4}, 0, 0),
)
