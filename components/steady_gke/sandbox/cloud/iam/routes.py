"""The routes of IAM and of the three services that issue tokens."""

from steady_gke.sandbox.cloud.iam import accounts, federation, policies, tokens
from steady_gke.sandbox.cloud.routing import Route

_ALL = "projects/{project}/serviceAccounts"
_ONE = _ALL + "/{account}"

ACCOUNTS = (
    Route("GET", _ALL, accounts.list_all, "iam.serviceAccounts.list"),
    Route("POST", _ALL, accounts.create, "iam.serviceAccounts.create"),
    Route("GET", _ONE, accounts.get, "iam.serviceAccounts.get"),
    Route("PATCH", _ONE, accounts.patch, "iam.serviceAccounts.update"),
    Route("DELETE", _ONE, accounts.delete, "iam.serviceAccounts.delete"),
    Route("POST", _ONE + ":enable", accounts.switch, "iam.serviceAccounts.enable"),
    Route("POST", _ONE + ":disable", accounts.switch, "iam.serviceAccounts.disable"),
    Route("POST", _ONE + ":getIamPolicy", accounts.get_policy, "iam.serviceAccounts.getIamPolicy", reads=True),
    Route("POST", _ONE + ":setIamPolicy", accounts.set_policy, "iam.serviceAccounts.setIamPolicy"),
    Route("POST", _ONE + ":testIamPermissions", policies.held_permissions, reads=True),
)
CREDENTIALS = (Route("POST", _ONE + ":generateAccessToken", federation.generate_access_token, reads=True),)
STS = (Route("POST", "token", federation.exchange, reads=True),)
OAUTH = (Route("POST", "token", tokens.grant, reads=True),)
