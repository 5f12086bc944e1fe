# An edit to candidate.yaml makes a new candidate, and keeps the baseline. An edit to either other file makes both anew.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [baseline.yaml, candidate.yaml]
configMapGenerator:
  - name: baseline
    files: [cases.jsonl, baseline.yaml]
  - name: candidate
    files: [cases.jsonl, baseline.yaml, candidate.yaml]
configurations: [names.yaml]
