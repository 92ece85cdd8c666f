apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/downrank.dev_podgroupcosts.yaml
  - bases/downrank.dev_rankingprofiles.yaml
