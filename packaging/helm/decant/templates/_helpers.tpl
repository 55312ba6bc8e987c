{{/* The labels that pick this release's pods. */}}
{{- define "decant.selector" -}}
app.kubernetes.io/name: decant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name and labels of each object. */}}
{{- define "decant.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "decant.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The command line. */}}
{{- define "decant.args" -}}
- serve
- {{ printf "--controller=%s" .Values.controller | quote }}
- {{ printf "--zk=%s" .Values.zookeeper | quote }}
- "--listen=:{{ .Values.ports.query }}"
- "--admin-listen=:{{ .Values.ports.admin }}"
{{- if .Values.ports.grpc }}
- "--grpc-listen=:{{ .Values.ports.grpc }}"
{{- end }}
- --data-dir=/data
- --log-format=json
{{- range $flag, $_ := .Values.secretFiles }}
- "--{{ $flag }}=/secrets/{{ $flag }}"
{{- end }}
{{- range $flag, $given := .Values.flags }}
{{- range $value := kindIs "slice" $given | ternary $given (list $given) }}
{{- /* As JSON, a large number has no exponent. */}}
- {{ printf "--%s=%s" $flag (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
{{- end }}
{{- end }}
{{- end }}
