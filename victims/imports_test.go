package victims_test

import (
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("The package pulls in neither the scheduler's framework nor a client", func(ctx SpecContext) {
	dependencies, err := exec.CommandContext(ctx, "go", "list", "-deps", ".").Output()
	Expect(err).NotTo(HaveOccurred())
	Expect(strings.Fields(string(dependencies))).To(And(
		ContainElement("k8s.io/api/core/v1"),
		Not(ContainElement(MatchRegexp(`^(k8s.io/(kube-scheduler|client-go)|sigs.k8s.io/controller-runtime)`))),
	))
})
