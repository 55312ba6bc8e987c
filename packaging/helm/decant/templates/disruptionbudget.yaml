apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "decant.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "decant.selector" . | nindent 6 }}
