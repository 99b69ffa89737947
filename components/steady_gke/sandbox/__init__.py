"""A local stand-in for Google Cloud. `steady_gke.sandbox.machine.Sandbox` runs one; it imports none of the product."""
