"""The inputs, one TypedDict for each topic. `steady_gke.inputs.schema` explains the notation."""
