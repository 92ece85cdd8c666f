package builtin_test

import (
	"cmp"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/testenv/fixture"
	"github.com/downrank/downrank/internal/testenv/model"
)

func revision(hash string) fixture.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		fixture.Labelled("pod-template-hash", hash)(pod)
		fixture.OwnedBy("apps/v1", "ReplicaSet", "web-"+hash)(pod)
	}
}

func shuns(key string) fixture.PodOption {
	return fixture.Prefers(-100, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: fixture.Selector(model.Web)})
}

var _ = Describe("In a rollout", func() {
	var w *model.World
	none := fixture.PodOption(func(*corev1.PodTemplateSpec) {})
	BeforeEach(func() { w = shipped("") })
	roll := func(oldNodes, newNodes string, oldRule, newRule fixture.PodOption) {
		w.Place(model.Web, on(oldNodes), oldRule, revision("1"))
		w.Place(model.Web, on(newNodes), newRule, revision("2"))
		w.Index.InferOwners()
		w.Group = w.Index.Groups()[0]
	}
	nodes := func() (order []string) {
		for _, place := range w.Plan().Order {
			order = append(order, place.Pod.NodeName)
		}
		return order
	}
	steered, handedOver := on("b1 c1 a1"), "b1"

	DescribeTable("the old pods leave the domains with the fewest new ones", func(oldRule, newRule fixture.PodOption) {
		for node, rack := range map[string]string{"a1": "1", "b1": "2", "c1": "3"} {
			w.ChangeNode(node, label("rack", rack))
		}
		roll("a1 b1 c1", "a1 a1 c1", oldRule, newRule)
		Expect(nodes()).To(Equal(steered))
		Expect(w.Plan().Order[0].Ranker).To(Equal("TopologySpread"))
	},
		Entry("for a hard zone constraint", fixture.HardZones, fixture.HardZones),
		Entry("for a soft one", fixture.SoftZones, fixture.SoftZones),
		Entry("for hosts", fixture.HardHosts, fixture.HardHosts),
		Entry("for any other key", fixture.Spread("rack", corev1.DoNotSchedule), fixture.Spread("rack", corev1.DoNotSchedule)),
		Entry("for anti-affinity between zones", shuns(corev1.LabelTopologyZone), shuns(corev1.LabelTopologyZone)),
		Entry("for anti-affinity between hosts", shuns(corev1.LabelHostname), shuns(corev1.LabelHostname)),
		Entry("for a constraint that the new revision brings", none, fixture.HardZones),
	)

	It("the old revision stays in balance with itself first", func() {
		roll("a1 a2 b1 c1", "a1 a2 b2", fixture.HardZones, fixture.HardZones)
		Expect(w.Zones(3)).To(Equal([]int{1, 1, 1}))
		Expect(w.Zones(2)).To(Equal([]int{1, 1, 0}))
	})

	DescribeTable("the zones that the new revision covers are handed over", func(paused bool, oldRule, newRule fixture.PodOption) {
		w.SetOwner(snapshot.Deployment, model.Web, snapshot.OwnerSpec{Paused: paused})
		perRevision := func(rule fixture.PodOption, hash string) fixture.PodOption {
			return func(pod *corev1.PodTemplateSpec) { revision(hash)(pod); rule(pod) }
		}
		roll("a1 b1 c1", "a2 c2", perRevision(oldRule, "1"), perRevision(newRule, "2"))
		Expect(nodes()[2]).To(Equal(handedOver))
	},
		Entry("with nothing declared", false, none, none),
		Entry("with a constraint per revision", false, fixture.ZonesPerRevision, fixture.ZonesPerRevision),
		Entry("when the new revision brings that", false, fixture.HardZones, fixture.ZonesPerRevision),
		Entry("with a rule for hosts that leaves the choice open", false, shuns(corev1.LabelHostname), shuns(corev1.LabelHostname)),
		Entry("while the Deployment is paused", true, fixture.HardZones, fixture.HardZones),
	)

	DescribeTable("by one pod at a time, a new pod costs at most 2 writes and the zones end even", func(replicas int) {
		random, writes := rand.New(rand.NewPCG(1, 1)), 0
		const rollouts = 20
		for range rollouts {
			w = shipped("")
			// schedule takes the emptiest zone by both revisions, and there the emptiest node by its own.
			var placed []string
			schedule := func(hash string) {
				counts := map[string]int{}
				for _, key := range w.Index.Groups() {
					for _, member := range w.Index.Group(key).Members {
						counts[fixture.ZoneOf(member.Pod.NodeName)]++
						counts[key.Owner.Name+member.Pod.NodeName]++
					}
				}
				free := on("a1 a2 b1 b2 c1 c2")
				random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
				placed = []string{slices.MinFunc(free, func(a, b string) int {
					return cmp.Or(counts[fixture.ZoneOf(a)]-counts[fixture.ZoneOf(b)], counts["web-"+hash+a]-counts["web-"+hash+b])
				})}
				w.Place(model.Web, placed, fixture.HardZones, revision(hash))
				w.Index.InferOwners()
			}
			publish := func() (count int) {
				for _, w.Group = range slices.Backward(w.Index.Groups()) {
					count += w.Publish()
				}
				return count
			}
			for range replicas {
				schedule("1")
			}
			publish()
			for range replicas {
				schedule("2")
				writes += publish()
				victim := w.Index.Group(w.Group).Members[0].Pod.Name
				if order := w.Order(); len(order) > 0 {
					victim = order[0]
				}
				w.Delete(victim)
			}
			publish()
			Expect(w.Zones(replicas)).To(HaveEach(replicas / 3))
		}
		perPod := float64(writes) / float64(rollouts*replicas)
		GinkgoWriter.Printf("figure: %d replicas: %.2f writes per new pod\n", replicas, perPod)
		Expect(perPod).To(BeNumerically("<=", 2))
	}, Entry(nil, 3), Entry(nil, 6), Entry(nil, 12), Entry(nil, 60))
})
