{{- define "evalrun.name" -}}
{{ ternary .Release.Name (printf "%s-evalrun" .Release.Name) (contains "evalrun" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "evalrun.selector" -}}
app.kubernetes.io/name: evalrun
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "evalrun.labels" -}}
{{ include "evalrun.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name, namespace and labels of an object in the release's namespace. Labels come last, so that more can follow. */}}
{{- define "evalrun.metadata" -}}
name: {{ include "evalrun.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "evalrun.labels" . | nindent 2 }}
{{- end }}

{{/* The longest matching mirror applies: keys are visited in order, and a prefix sorts before its extensions. */}}
{{- define "evalrun.image" -}}
{{- $image := print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = print $.Values.image.repository "@" . }}{{ end }}
{{- $mirrored := $image }}
{{- range $prefix, $mirror := .Values.imageMirrors }}
{{- if hasPrefix $prefix $image }}{{ $mirrored = print $mirror (trimPrefix $prefix $image) }}{{ end }}
{{- end }}
{{- $mirrored }}
{{- end }}

{{/* "true" or empty. */}}
{{- define "evalrun.openshift" -}}
{{- $setting := toString .Values.openshift }}
{{- if or (eq $setting "true") (and (eq $setting "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}true{{ end }}
{{- end }}

{{/* The name of the ConfigMap that holds the trusted certificates, or empty. */}}
{{- define "evalrun.trustedCA" -}}
{{- $ca := .Values.trustedCA }}
{{- if and $ca.injected $ca.configMap }}{{ fail "set trustedCA.configMap or trustedCA.injected, not both" }}{{ end }}
{{- ternary (include "evalrun.name" .) $ca.configMap $ca.injected }}
{{- end }}

{{/* What the operator's pod and the test's share. */}}
{{- define "evalrun.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if not (include "evalrun.openshift" .) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evalrun.container" -}}
image: {{ include "evalrun.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Requests and limits with every quantity as a string: `cpu: 1` is a number in YAML. */}}
{{- define "evalrun.quantities" -}}
{{- $resources := dict }}
{{- range $kind, $quantities := . }}
{{- $strings := dict }}
{{- range $name, $quantity := $quantities }}{{ $_ := set $strings $name (toJson $quantity | trimAll "\"") }}{{ end }}
{{- $_ := set $resources $kind $strings }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{/* evalrun.controller.settings.Settings */}}
{{- define "evalrun.settings" -}}
image: {{ include "evalrun.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
imageMirrors: {{ toJson .Values.imageMirrors }}
watchNamespaces: {{ toJson .Values.watchNamespaces }}
allowedHosts: {{ toJson .Values.openrouter.allowedHosts }}
openshift: {{ include "evalrun.openshift" . | default "false" }}
proxy: {{ toJson .Values.proxy }}
bridgeResources: {{ include "evalrun.quantities" .Values.runs.bridgeResources }}
sidecarResources: {{ include "evalrun.quantities" .Values.runs.sidecarResources }}
logLevel: {{ .Values.logLevel }}
{{- if include "evalrun.trustedCA" . }}
trustedCaFile: /etc/evalrun/trust/ca.crt
{{- end }}
{{- end }}
