package cost

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/testenv/fixture"
	"github.com/downrank/downrank/internal/testenv/model"
	"github.com/downrank/downrank/rankers"
)

var _ = Describe("A status", func() {
	It("for 10,000 pods with long names stays under etcd's limit, by listing the first victims and saying so", func() {
		w := model.New("", fixture.Grid(1)...)
		for i := range 10_000 {
			w.Pod(fmt.Sprint(strings.Repeat("p", 240), i), "a1")
		}
		request := w.Request(planner.WithReasons)
		plan := planner.Make(request)
		status := statusOf(request.Snapshot.Group, &plan)
		Expect(status).To(And(HaveField("Truncated", true), HaveField("PodCount", int32(10_000))))
		Expect(status.Pods[0].Name).To(Equal(plan.Order[0].Pod.Name))
		encoded, err := json.Marshal(status)
		Expect(len(encoded), err).To(And(BeNumerically("<", 1<<20), BeNumerically(">", 1<<19)))
	})

	It("has a valid name of its own for an owner with the longest name", func() {
		long := strings.Repeat("a", 252)
		Expect(validation.IsDNS1123Subdomain(v1alpha1.PodGroupCostName("ReplicaSet", long+"b"))).To(BeEmpty())
		Expect(v1alpha1.PodGroupCostName("ReplicaSet", long+"b")).NotTo(Equal(v1alpha1.PodGroupCostName("ReplicaSet", long+"c")))
	})
})

var _ = Describe("The forecast", func() {
	DescribeTable("of five pods judges those that went", func(removed int, gone []int, predicted, missed int) {
		w := model.New("", fixture.Grid(1)...)
		w.Place(model.Web, slices.Repeat([]string{"a1"}, 5))
		plan, order := w.Plan(), w.Order()
		var last forecast
		last.update(w.Index.Group(w.Group), &plan)
		for _, at := range gone {
			w.Delete(order[at])
		}
		gotPredicted, gotMissed := last.judge(w.Index.Group(w.Group), removed)
		Expect([]int{gotPredicted, gotMissed}).To(Equal([]int{predicted, missed}))
	},
		Entry("in order", 2, []int{0, 1}, 2, 0),
		Entry("out of order", 2, []int{0, 3}, 1, 1),
		Entry("with an eviction beside the scale-down", 1, []int{0, 4}, 1, 0),
		Entry("with an eviction alone", 0, []int{4}, 0, 0),
	)
})

var _ = Describe("Contention", func() {
	It("pauses at a pod's third strike, tries again later, and then pauses for longer", func() {
		pod := &rankers.Pod{Name: "p", UID: "p"}
		now, writes := fixture.Epoch, []planner.Write{{Pod: pod, Cost: 5}}
		var c contention
		strike := func() bool {
			now = now.Add(time.Minute)
			c.note([]*rankers.Pod{pod}, now)
			return c.backsOff(writes, now)
		}
		Expect([]bool{strike(), strike(), strike()}).To(Equal([]bool{false, false, true}))
		now = now.Add(10 * time.Minute)
		Expect(c.backsOff(writes, now)).To(BeFalse())
		Expect(strike()).To(BeTrue())
		Expect(c.until).To(Equal(now.Add(20 * time.Minute)))
	})
})

var _ = Describe("A withdrawal", func() {
	It("ends ten minutes after the conflicting cost has gone, however long that was there", func() {
		w, gone := withdrawal{conflict: true}, fixture.Epoch.Add(time.Hour)
		Expect(w.holds(gone)).To(BeTrue())
		w.conflict = false
		Expect([]bool{w.holds(gone.Add(9 * time.Minute)), w.holds(gone.Add(10 * time.Minute))}).To(Equal([]bool{true, false}))
	})
})

var _ = Describe("The queue", func() {
	It("takes short changes first, then longer ones, then what is huge or begun, then the backlog", func() {
		priority := func(changedAt time.Time, done, left int) int {
			return (&groupWork{changedAt: changedAt, writes: pendingWrites{done: done, queue: make([]planner.Write, left)}}).priority()
		}
		changed, never := fixture.Epoch, time.Time{}
		begun := priority(never, 1, 1)
		Expect(priority(changed, 0, 1)).To(BeNumerically(">", priority(changed, 0, 50)))
		Expect(priority(changed, 40, 10)).To(BeNumerically(">", priority(changed, 0, 50)))
		Expect(priority(changed, 0, urgentWrites)).To(BeNumerically(">", begun))
		Expect([]int{priority(changed, 0, 10_000), priority(changed, 9999, 1)}).To(HaveEach(begun))
		Expect(priority(never, 0, 1)).To(BeNumerically("<", begun))
	})
})
