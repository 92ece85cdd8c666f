package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("With -v=1 the log has each plan, at the level DEBUG", func(format, line string) {
	addNodes(3, "a1")
	deploy("web", 3)
	Eventually(startOperator("-v=1", "--log-format="+format).Log).Should(ContainSubstring(line))
},
	Entry("as text", "text", "level=DEBUG msg=Planned"),
	Entry("as JSON", "json", `"level":"DEBUG","msg":"Planned"`),
)
