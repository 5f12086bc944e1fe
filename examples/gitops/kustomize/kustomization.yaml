# The run takes its ConfigMap's hashed name, so an edit to either file makes a new run, and nothing else does.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [run.yaml]
configMapGenerator:
  - name: capitals
    files: [cases.jsonl, run.yaml]
configurations: [names.yaml]
