repo:
  namespace: gpuipc
  api: v2.0
