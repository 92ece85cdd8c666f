apiVersion: v1
kind: Namespace
metadata:
  name: downrank-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
