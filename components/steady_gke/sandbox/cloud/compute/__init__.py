"""Compute Engine: networks, what each zone offers, quotas, and the instance groups behind node pools."""
