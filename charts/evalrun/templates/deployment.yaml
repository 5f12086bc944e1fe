{{- $trustedCA := include "evalrun.trustedCA" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evalrun.metadata" . | nindent 2 }}
spec:
  # There is no leader election, so two operators must never overlap.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "evalrun.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "evalrun.labels" . | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "evalrun.name" . }}
      terminationGracePeriodSeconds: 15
      {{- include "evalrun.pod" . | nindent 6 }}
      containers:
        - name: operator
          command: [evalrun, operator]
          {{- include "evalrun.container" . | nindent 10 }}
          env:
            - name: EVALRUN_SETTINGS
              value: {{ include "evalrun.settings" . | fromYaml | toJson | quote }}
            - {name: HOME, value: /tmp}
            {{- with .Values.proxy }}
            {{- if or .http .https }}
            - {name: HTTP_PROXY, value: {{ quote .http }}}
            - {name: HTTPS_PROXY, value: {{ quote .https }}}
            - {name: NO_PROXY, value: {{ list "$(KUBERNETES_SERVICE_HOST)" .noProxy | compact | join "," | quote }}}
            {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $trustedCA }}
            - {name: trust, mountPath: /etc/evalrun/trust, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        {{- if $trustedCA }}
        - name: trust
          configMap:
            name: {{ quote $trustedCA }}
            items:
              - {key: {{ ternary "ca-bundle.crt" .Values.trustedCA.key .Values.trustedCA.injected | quote }}, path: ca.crt}
        {{- end }}
