"""Moving live clusters over from Terraform or from hand management, and back to Terraform."""
