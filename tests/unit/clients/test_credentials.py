import gc
import json
import subprocess
import sys
import weakref
from urllib.parse import parse_qs

import google.auth
import jwt
import pytest
import trustme
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization
from google.oauth2.credentials import Credentials

from steady_gke.cli import main
from steady_gke.clients.connection import connect, connection_from_config, remember_config
from steady_gke.clients.errors import Unreachable
from steady_gke.errors import Failure, InvalidInput, Kind
from support.scripted_server import ScriptedServer, google_error, isolate

EXPIRED = google_error(401, "UNAUTHENTICATED", "Expired.")
MINTED = 200, {"accessToken": "impersonated", "expireTime": "2100-01-01T00:00:00.123456789Z"}
GRANTED = 200, {"access_token": "granted", "expires_in": 3600}
EXTERNAL = {"audience": "//iam/pool", "serviceAccountEmail": "ci@p.test", "identityToken": "identity-secret"}
# Answers `pulumi config get KEY --stack=dev` from files in its working directory, with the real CLI's error.
FAKE_PULUMI = """#!/bin/sh
[ "$1 $2 $4" = "config get --stack=dev" ] || { echo "error: no stack named that found" >&2; exit 255; }
[ -f "$3" ] || { echo "error: configuration key '$3' not found for stack 'dev'" >&2; exit 255; }
read -r value < "$3"; printf '%s\\n' "$value"
"""


@pytest.fixture(autouse=True)
def project(monkeypatch, tmp_path):
    def nobody_is_signed_in(**_):
        raise google.auth.exceptions.DefaultCredentialsError("Your default credentials were not found.")

    isolate(monkeypatch)
    monkeypatch.setattr(google.auth, "default", nobody_is_signed_in)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "pulumi").write_text(FAKE_PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    yield tmp_path
    remember_config({})


@pytest.fixture
def signed_in(monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda **_: (Credentials("ambient", quota_project_id="own"), None))


def user_key(server):
    fields = {"client_id": "c", "client_secret": "s", "refresh_token": "refresh-secret", "token_uri": server.url}
    return json.dumps({"type": "authorized_user", **fields})


def stored(stack="dev", **config):
    return connection_from_config(config.get, stack)


def failure(connection, **environ):
    with pytest.raises(Failure) as caught:
        connect(connection, environ=environ or None).token()
    assert caught.value.diagnosis.kind is Kind.CREDENTIALS
    return str(caught.value)


def test_a_connection_holds_no_secret_path_or_variable(monkeypatch):
    monkeypatch.setenv("GOOGLE_BILLING_PROJECT", "from-this-machine")
    assert stored(project="p") == {}
    assert stored(credentials="/keys/k.json", accessToken="secret", scopes='["s"]', userProjectOverride="True") == {
        "credentialKey": "accessToken",
        "stack": "dev",
        "scopes": ["s"],
        "userProjectOverride": True,
    }
    assert stored(accessToken="t", externalCredentials="{}")["credentialKey"] == "externalCredentials"


def test_bad_settings_are_named_all_at_once():
    with pytest.raises(InvalidInput) as caught:
        stored(scopes="s", userProjectOverride="yes", iamCustomEndpoint="https://me:hunter2@iam.test/v1/")
    assert caught.value.diagnosis.inputs == ("gcp:scopes", "gcp:userProjectOverride", "gcp:iamCustomEndpoint")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(InvalidInput, match="GOOGLE_IAM_CUSTOM_ENDPOINT"):
        connect({}, environ={"GOOGLE_IAM_CUSTOM_ENDPOINT": "iam.test"})


def test_endpoints():
    environ = {
        "GOOGLE_CONTAINER_CUSTOM_ENDPOINT": "https://loses.test/v1/",
        "GOOGLE_GKE_HUB2_CUSTOM_ENDPOINT": "https://hub.test/v1beta/",
        "GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT": "https://mint.test/v1",
    }
    endpoints = connect(stored(containerCustomEndpoint="https://gke.test/v1/"), environ=environ).endpoints
    assert [endpoints[name] for name in ("container", "gkehub", "iamcredentials", "compute")] == [
        "https://gke.test/v1beta1/",
        "https://hub.test/v1/",
        "https://mint.test/v1/",
        "https://compute.googleapis.com/compute/v1/",
    ]
    assert connect(stored(universeDomain="other.test")).endpoints["sts"] == "https://sts.other.test/v1/"


def test_clients_are_shared_until_the_identity_differs(monkeypatch):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "one")
    assert connect({}) is connect({})
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "two\n")
    assert connect({}).token() == "two"


@pytest.mark.usefixtures("signed_in")
def test_variables_in_order_then_default_credentials():
    with ScriptedServer(GRANTED) as server:
        environ = {"GOOGLE_CREDENTIALS": user_key(server), "GCLOUD_KEYFILE_JSON": "loses"}
        assert connect({}, environ=environ | {"GOOGLE_OAUTH_ACCESS_TOKEN": "fixed"}).token() == "fixed"
        assert connect({}, environ=environ | {"GOOGLE_OAUTH_ACCESS_TOKEN": ""}).token() == "granted"
        connect(stored(iamCustomEndpoint=server.url, requestReason="ticket 7")).get("iam", "x")
    last = server.seen[-1]
    assert last.bearer == "ambient"
    assert last.headers["X-Goog-Request-Reason"] == "ticket 7"


@pytest.mark.usefixtures("signed_in")
def test_only_a_group_lookup_is_charged_to_the_quota_project_of_the_sign_in():
    with ScriptedServer(GRANTED, GRANTED) as server:
        client = connect(stored(iamCustomEndpoint=server.url, cloudIdentityCustomEndpoint=server.url))
        client.get("iam", "x")
        client.get("cloudidentity", "x")
    assert [each.headers.get("X-Goog-User-Project") for each in server.seen] == [None, "own"]


def test_no_credentials_at_all():
    assert "gcloud auth application-default login" in failure({})


def test_todays_config_beats_the_last_runs_and_the_environment(project, monkeypatch):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "variable")
    remember_config({"gcp:accessToken": "yesterday"})
    (project / "gcp:accessToken").write_text("today")

    def replace_it(_):
        (project / "gcp:accessToken").write_text("renewed")
        return EXPIRED

    with ScriptedServer(replace_it, (200, {})) as server:
        connect(stored(accessToken="x", iamCustomEndpoint=server.url)).get("iam", "x")
    assert [seen.bearer for seen in server.seen] == ["today", "renewed"]
    assert connect(stored(credentials="a key that was since swapped for a token")).token() == "renewed"
    assert connect(stored("renamed", accessToken="x")).token() == "yesterday"
    remember_config({})
    assert connect(stored("renamed-again", accessToken="x")).token() == "variable"


@pytest.mark.usefixtures("signed_in")
def test_an_unreadable_key_never_falls_to_whoever_is_signed_in(project):
    assert "no longer set" in failure(stored(credentials="x"))
    assert "no stack named that" in failure(stored("other", credentials="x"))
    (project / "pulumi").unlink()
    assert "could not be run" in failure(stored(credentials="x"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(project, encoding):
    (project / "token").write_text("from-file\r\n", encoding)
    assert connect({}, environ={"GOOGLE_OAUTH_ACCESS_TOKEN": "token"}).token() == "from-file"
    with ScriptedServer(GRANTED) as server:
        (project / "key.json").write_text(user_key(server) + "\r\n", encoding)
        assert connect({}, environ={"GOOGLE_APPLICATION_CREDENTIALS": "key.json"}).token() == "granted"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"private_key": "s3cret', "neither a JSON key"),
        (b'{"installed": "s3cret"}', "`type` must be one of"),
        (b'{"type": ["s3cret"]}', "`type` must be one of"),
        (b'{"type": "service_account", "private_key": "s3cret", "token_uri": "u"}', "lacks the fields client_email"),
        (b'{"type": "service_account", "private_key": "s3cret", "token_uri": "u", "client_email": "e"}', "damaged"),
        (b'{"type": "authorized_user", "client_secret": "s3cret"}', "lacks the fields"),
        (b'{"type": "external_account", "credential_source": "s3cret"}', "not a usable external_account"),
        (b'{"type": "impersonated_service_account", "x": "s3cret"}', "not a usable impersonated"),
        (b"\x30\x82\xff s3cret", "not text"),
        pytest.param('{"type": "s3cret"}'.encode("utf-16-le"), "neither a JSON key", id="utf-16-without-bom"),
        pytest.param(b"s3cret" * 200_000, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_malformed_key_is_explained_and_not_quoted(project, content, complaint):
    (project / "key").write_bytes(content)
    text = failure({}, GOOGLE_CREDENTIALS="key")
    assert complaint in text
    assert "GOOGLE_CREDENTIALS" in text
    assert "s3cret" not in text


@pytest.mark.parametrize("value", ["Bearer s3cret", "s3cret\nmore", "./no/s3cret", "s3crét"])
def test_a_malformed_token_is_explained_and_not_quoted(value):
    text = failure({}, GOOGLE_OAUTH_ACCESS_TOKEN=value)
    assert "neither an access token nor a file" in text
    assert "s3cr" not in text


def test_a_service_account_key_asks_for_the_scopes_and_renews():
    pem = trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes()
    with ScriptedServer(GRANTED, EXPIRED, (200, {"access_token": "again"}), (200, {})) as server:
        key = {"type": "service_account", "client_email": "a@p", "private_key": pem.decode(), "token_uri": server.url}
        connection = stored(scopes='["one", "two"]', iamCustomEndpoint=server.url)
        connect(connection, environ={"GOOGLE_CREDENTIALS": json.dumps(key)}).get("iam", "x")
    assertion = parse_qs(server.seen[0].body.decode())["assertion"][0]
    public_key = serialization.load_pem_private_key(pem, None).public_key()
    claims = jwt.decode(assertion, public_key, ["RS256"], options={"verify_aud": False})
    assert claims["scope"] == "one two"
    assert [seen.bearer for seen in server.seen[1::2]] == ["granted", "again"]


@pytest.mark.parametrize("trouble", [[], (502, "<html>")])
def test_a_renewal_that_gets_no_response_is_transient_and_a_refusal_is_not(trouble):
    with ScriptedServer(trouble, (400, {"error": "invalid_grant", "error_description": "Revoked."})) as server:
        with pytest.raises(Unreachable) as caught:
            connect({}, environ={"GOOGLE_CREDENTIALS": user_key(server)}).token()
        assert caught.value.transient
        assert "invalid_grant: Revoked." in failure({}, GOOGLE_CREDENTIALS=user_key(server))


def impersonating(server, **config):
    return stored(impersonateServiceAccount="deploy@p.test", iamCredentialsCustomEndpoint=server.url, **config)


def test_impersonation_with_delegates():
    with ScriptedServer(MINTED) as server:
        connection = impersonating(server, impersonateServiceAccountDelegates='["hop@p.test"]', scopes='["s"]')
        google = connect(connection, environ={"GOOGLE_OAUTH_ACCESS_TOKEN": "mine"})
        assert [google.token(), google.token()] == ["impersonated"] * 2
    (seen,) = server.seen
    assert (seen.path, seen.bearer) == ("/projects/-/serviceAccounts/deploy@p.test:generateAccessToken", "mine")
    assert seen.json == {"scope": ["s"], "lifetime": "3600s", "delegates": ["projects/-/serviceAccounts/hop@p.test"]}


@pytest.mark.parametrize(
    ("response", "kind", "text"),
    [
        (google_error(404, "NOT_FOUND", "No account."), Failure, "Could not impersonate deploy@p.test"),
        (google_error(403, "PERMISSION_DENIED", "Denied."), Failure, "serviceAccountTokenCreator"),
        (EXPIRED, Failure, "GOOGLE_OAUTH_ACCESS_TOKEN has expired"),
        (google_error(500, "INTERNAL", "Oops."), Unreachable, "could not renew"),
        ((200, {}), Unreachable, "holds no access token"),
    ],
)
def test_a_failed_impersonation_is_not_taken_for_the_calls_own_response(response, kind, text):
    with ScriptedServer(response) as server, pytest.raises(kind, match=text):
        connect(
            impersonating(server, containerCustomEndpoint=server.url), environ={"GOOGLE_OAUTH_ACCESS_TOKEN": "mine"}
        ).find("container", "cluster")


def test_external_credentials_name_their_own_account(project):
    (project / "gcp:externalCredentials").write_text(json.dumps(EXTERNAL))
    with ScriptedServer(GRANTED, MINTED) as server:
        connection = impersonating(server, externalCredentials="{}", stsCustomEndpoint=server.url)
        assert connect(connection).token() == "impersonated"
    exchange, mint = server.seen
    assert (exchange.path, exchange.bearer, exchange.json["subjectToken"]) == ("/token", "", "identity-secret")
    assert (mint.bearer, "ci@p.test" in mint.path) == ("granted", True)


def test_bad_external_credentials(project):
    with ScriptedServer((400, {"error": "invalid_grant", "error_description": "identity-secret expired"})) as server:
        connection = stored(externalCredentials="{}", stsCustomEndpoint=server.url)
        (project / "gcp:externalCredentials").write_text('{"audience": "a"}')
        assert "lacks serviceAccountEmail, identityToken" in failure(connection)
        (project / "gcp:externalCredentials").write_text(json.dumps(EXTERNAL))
        assert "[hidden] expired" in failure(connection)


def test_the_token_command_has_the_stacks_identity_and_outlasts_a_hiccup(monkeypatch):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "mine")
    with ScriptedServer((503, ""), MINTED) as server:
        result = CliRunner().invoke(main, ["token", f"--connection={json.dumps(impersonating(server))}"])
    assert json.loads(result.stdout) == {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "kind": "ExecCredential",
        "status": {"token": "impersonated", "expirationTimestamp": "2099-12-31T23:59:30Z"},
    }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "No Google credentials"),
        (["--connection=[]"], "must be a JSON object"),
        (['--connection={"scopes": 3}'], "gcp:scopes"),
        (['--connection={"credentialKey": ["x"]}'], "connection"),
    ],
)
def test_the_token_command_fails_without_a_traceback(arguments, complaint):
    result = CliRunner().invoke(main, ["token", *arguments])
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert complaint in result.stderr


def test_the_token_command_imports_nothing_slow(monkeypatch):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "mine")
    script = (
        "import sys; from steady_gke.cli import main; main(['token'], standalone_mode=False);"
        "print(sorted({'pulumi', 'pydantic', 'google.auth', 'yaml'} & set(sys.modules)))"
    )
    credential, slow = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (json.loads(credential)["status"]["token"], slow) == ("mine", "[]")


def test_the_client_of_a_project_folder_that_is_gone_is_not_kept(tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    env = {"GOOGLE_OAUTH_ACCESS_TOKEN": "test-token"}
    kept, dropped = connect({}, folder=tmp_path, environ=env), weakref.ref(connect({}, folder=folder, environ=env))
    folder.rmdir()
    connect({}, folder=tmp_path / "next", environ=env)
    gc.collect()
    assert (dropped(), connect({}, folder=tmp_path, environ=env)) == (None, kept)
