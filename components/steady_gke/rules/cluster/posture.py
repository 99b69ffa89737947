"""Rules for security posture, and for its deprecated form, `protectConfig`, which GKE may keep in step with it."""

from collections.abc import Callable

from steady_gke.data import dig
from steady_gke.rules.rule import KEEP, DiffContext, Rule, value
from steady_gke.rules.updates import Part, Update, part

_MODE, _AUDIT = "securityPostureConfig.mode", "protectConfig.workloadConfig.auditMode"
_SCAN, _OLD_SCAN = "securityPostureConfig.vulnerabilityMode", "protectConfig.workloadVulnerabilityMode"
_MODES = ("security_posture_mode", "workload_config_audit_mode")
_SCANS = ("security_posture_vulnerability_mode", "workload_vulnerability_mode")


def _default(mode: str, other_form: str, *contradictions: str) -> Callable[[DiffContext], object]:
    """A default that does not undo what the inputs say in the other form."""
    return lambda context: KEEP if dig(context.wanted, other_form) in contradictions else mode


def _default_mode(context: DiffContext) -> object:
    """GKE's default, unless the inputs set the deprecated form. That cannot ask for ENTERPRISE, so it is taken back."""
    audit = dig(context.wanted, _AUDIT)
    return KEEP if audit == "DISABLED" or (audit == "BASIC" and dig(context.live, _MODE) != "ENTERPRISE") else "BASIC"


def _alone(path: str, rule: Rule) -> Part:
    """Each mode is sent without the other, so that no request repeats a retired value."""
    return part(f"desired{path[0].upper()}{path[1:]}", path, rule)


POSTURE = (
    Update(
        "setting security posture",
        (
            _alone(_MODE, value("", _MODES, absent="DISABLED", reset=_default_mode)),
            _alone(
                _SCAN,
                value(
                    "",
                    _SCANS,
                    absent="VULNERABILITY_DISABLED",
                    reset=_default("VULNERABILITY_DISABLED", _OLD_SCAN, "BASIC"),
                ),
            ),
        ),
    ),
    Update(
        "setting workload protection",
        (
            # DISABLED is the default, so it is sent only if GKE still reports another mode after the current form.
            _alone(
                _AUDIT,
                value("", _MODES[::-1], absent="DISABLED", reset=KEEP, at_create=lambda mode: mode != "DISABLED"),
            ),
            _alone(
                _OLD_SCAN,
                value(
                    "",
                    _SCANS[::-1],
                    absent="DISABLED",
                    reset=_default("DISABLED", _SCAN, "VULNERABILITY_BASIC", "VULNERABILITY_ENTERPRISE"),
                ),
            ),
        ),
    ),
)
