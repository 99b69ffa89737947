name: steady-gke
description: GKE clusters from stack config
runtime:
  name: python
  options:
    virtualenv: .venv
