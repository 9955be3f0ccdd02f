"""How a product's own M1 wire is recognised, and the realm that outlives every case."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wiregate.areas.m1.base_scene import BaseScene
from wiregate.areas.m1.keycloak import listening_realm
from wiregate.engine.case import Context
from wiregate.engine.wiring import Wiring
from wiregate_ref.m1.binding import Binding

Lines = dict[tuple[str, ...], str]

_AS_JSON: Lines = {("exchange_body",): "json"}
_AS_BEARER: Lines = {("calls", "exchange", "request", "subject_token"): "bearer"}
_TYPED: Lines = {("envelope", "type"): "/type"}
_WRAPPED: list[Lines] = [{}, {("envelope", "data"): "/payload"}, {("envelope", "data"): "/data"}]


@asynccontextmanager
async def realm(context: Context, wanted: set[str]) -> AsyncIterator[dict[str, str]]:
    """A case that listens on the issuer's port borrows it from this one."""
    stated = context.bindings.get("m1", Binding).issuer
    if not (stated or "issuer" in wanted):
        yield {}
        return
    scene = BaseScene(context)
    scene.clock.virtual = False
    async with scene.cleanup:
        keycloak = await listening_realm(scene, stated)
        keycloak.peer.lend_its_port()
        context.bindings.amend("m1", Binding, {"issuer": keycloak.realm.issuer})
        yield {"issuer": keycloak.realm.issuer}


WIRING = Wiring(
    "m1",
    Binding,
    words_key="names",
    body_key="exchange_body",
    happy_paths={
        "m1-client": ("m1-callbacks/outcome-is-posted/success",),
        "m1-server": (
            "m1-exchange/good-token-is-exchanged",
            "m1-actions/repeated-callback/succeeded",
        ),
    },
    synonyms={
        "/exchange": "exchange token",
        "/refresh": "refresh renew exchange token",
        "/chat": "chat message",
        "/bootstrap": "bootstrap companion config key",
        "/stream": "stream event sse",
        "/callback": "callback webhook result",
        "/session": "session conversation",
        "/propose": "propose proposal action",
        "/decide": "decision decide approve approval",
        "/outcomes": "outcome audit execution",
        "/rotate": "rotate rotation",
        "subject_token": "keycloak_token kc_token id_token token assertion access_token",
        "access_token": "token access jwt",
        "refresh_token": "refresh",
        "expires_in": "expires_at expiry ttl expires",
        "error": "code detail",
        "active_kid": "current_kid active_key_id active",
        "keys": "hmac_keys signing_keys",
        "ttl_seconds": "ttl cache_ttl max_age expires_in",
        "action_id": "id",
        "execution_id": "exec_id run_id",
        "session_id": "id session conversation_id",
        "tool_name": "tool name",
        "args": "arguments params parameters input",
        "expires_at": "expiry expires deadline",
        "digest_kid": "kid key_id",
        "signed_digest": "digest signature hmac",
        "state": "status outcome",
        "exit_code": "code return_code exit_status rc",
        "stdout": "out output",
        "stderr": "err",
        "reason": "error detail message",
        "message": "text content prompt",
        "approved": "approve decision verdict status",
        "outcomes": "results callbacks",
        "true": "approve approved accept allow yes",
        "false": "deny denied reject rejected no",
        "succeeded": "success completed complete done ok executed",
        "failed": "failure error",
        "rejected_no_approval": "rejected",
        "ACTION_PROPOSED": "proposed proposal pending",
        "ACTION_APPROVED": "approved",
        "ACTION_DENIED": "denied rejected declined",
    },
    looks={"signed_digest": r"[0-9a-fA-F]{64}", "expires_at": r"\d{4}-\d\d-\d\dT.*"},
    structured=("args", "keys", "outcomes"),
    encodings={"keys": "key_encoding", "signed_digest": "digest_encoding"},
    may_be_bearer=("subject_token", "refresh_token"),
    guesses={
        "m1-server": (_AS_JSON, _AS_BEARER, _AS_JSON | _AS_BEARER),
        "m1-client": tuple(_TYPED | data for data in _WRAPPED),
    },
    surroundings=realm,
)
