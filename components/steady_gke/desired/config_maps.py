"""The data of two config maps in kube-system, byte for byte as the Terraform module writes it."""

import json

from steady_gke.inputs import Settings


def kube_dns(s: Settings) -> dict[str, str]:
    values = {"stubDomains": s["stub_domains"], "upstreamNameservers": s["upstream_nameservers"]}
    return {
        key: json.dumps(value, sort_keys=True, separators=(",", ":")) + "\n" for key, value in values.items() if value
    }


def ip_masq(s: Settings) -> dict[str, str] | None:
    if not s["configure_ip_masq"]:
        return None
    # Ranges and durations have passed their formats, so none needs quoting in YAML.
    ranges = "".join(f"\n  - {cidr}" for cidr in s["non_masquerade_cidrs"]) or " []"
    lines = (
        f"nonMasqueradeCIDRs:{ranges}",
        f"resyncInterval: {s['ip_masq_resync_interval']}",
        f"masqLinkLocal: {json.dumps(s['ip_masq_link_local'])}",
    )
    return {"config": "\n".join(lines) + "\n"}
