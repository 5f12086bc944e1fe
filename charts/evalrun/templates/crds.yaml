{{- /* Helm never upgrades a chart's crds/ folder, so they are templates. Deleting one would delete every run. */}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- range .Files.Get "files/crds.yaml" | required "files/crds.yaml is missing: run make generate" | splitList "\n---\n" }}
{{- with fromYaml . }}
---
{{ merge . (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
