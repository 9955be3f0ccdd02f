from urllib.parse import parse_qsl, urlsplit

from wiregate.areas.m1.keycloak import realm_key
from wiregate_ref import pkce
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.client.credentials import user_of
from wiregate_ref.m1.server.realm import REDIRECT_PREFIXES, Realm

VERIFIER = "v" * 43
CLIENT = {"client_id": Binding().client_id, "redirect_uri": REDIRECT_PREFIXES[0]}


def log_in(realm):
    proof = {"code_challenge": pkce.challenge_of(VERIFIER), "code_challenge_method": "S256"}
    landing = realm.authorize(CLIENT | proof | {"response_type": "code"})
    code = dict(parse_qsl(urlsplit(landing).query))["code"]
    grant = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
    return realm.token(CLIENT | grant)


def test_a_refresh_keeps_its_user_after_another_has_logged_in():
    realm = Realm("http://127.0.0.1/r", Binding(), lambda: 0, realm_key("sig"), realm_key("enc"))
    first = log_in(realm)
    realm.tenant = "another"
    second = log_in(realm)

    grant = {"grant_type": "refresh_token", "refresh_token": first["refresh_token"]}
    renewed = realm.token(CLIENT | grant)

    users = [user_of(each["access_token"]) for each in (first, renewed, second)]
    assert users[0] == users[1] != users[2]
