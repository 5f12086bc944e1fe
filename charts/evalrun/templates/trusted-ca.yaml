{{- if .Values.trustedCA.injected }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evalrun.metadata" . | nindent 2 }}
    config.openshift.io/inject-trusted-cabundle: "true"
{{- end }}
