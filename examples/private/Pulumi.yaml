name: steady-gke
runtime:
  name: python
  options:
    virtualenv: ../../.venv
