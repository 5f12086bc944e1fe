apiVersion: v1
kind: Pod
metadata:
  name: {{ include "evalrun.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "evalrun.pod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "evalrun.container" . | nindent 6 }}
      command: [python3, -c]
      args:
        - |
          from urllib.request import urlopen

          operator = "http://{{ include "evalrun.name" . }}:8080"
          urlopen(f"{operator}/healthz", timeout=10)
          assert b"evalrun_live_keys" in urlopen(f"{operator}/metrics", timeout=10).read()
          print("The operator is healthy and serves its metrics.")
