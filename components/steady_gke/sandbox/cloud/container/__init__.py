"""Google Kubernetes Engine. Its state is kept in the shape of v1beta1."""
