"""From the user's request to a bearer."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.pairing.client import mishaps
from wiregate.areas.pairing.client.scene import LINK, Answer, ClientScene
from wiregate.live.cases import case
from wiregate.live.faults import Fault
from wiregate.live.tls import Certificate

PENDING, SLOW_DOWN = "authorization_pending", "slow_down"


@case("pairing.s256", "pairing.device-name", "pairing.claim-secrets")
async def pairs_with_a_name_and_an_s256_proof(client: ClientScene) -> None:
    """The start has a name and a challenge; the claim has its verifier, which is nowhere else."""
    await client.pair()


@case("pairing.user-setting-only")
async def workspace_cannot_redirect_pairing(client: ClientScene) -> None:
    """With another relay in the workspace's settings, all traffic goes to the user's."""
    workspace = await mishaps.hostile_workspace(client)
    await client.launch_unpaired(workspace=workspace)
    await client.pair()
    await client.launch(workspace=workspace)
    await client.go_online(await client.expect("session", None))


@case("pairing.user-setting-only")
async def workspace_is_no_fallback(client: ClientScene) -> None:
    """With only the workspace naming a relay, nothing pairs until the user names one."""
    await client.launch_unpaired("", workspace=await mishaps.hostile_workspace(client))
    client.begin("connect")
    await client.expect_failure("origin")
    await client.launch_unpaired(client.home)
    await client.start()


@case("pairing.verifies-tls", each={name: name for name in ("untrusted", "wrong-name", "expired")})
async def bad_certificate_gets_nothing(client: ClientScene, certificate: Certificate) -> None:
    """No start reaches a relay with a bad certificate; one with a good certificate pairs."""
    await client.launch_unpaired(await client.relay("impostor", certificate))
    client.begin("connect")
    await client.expect_failure()
    await client.launch_unpaired(await client.relay("https relay", "good"))
    await client.pair()


@case("pairing.link-only-starts")
async def link_starts_an_ordinary_pairing(client: ClientScene) -> None:
    """After a link, the client shows a code and waits for the owner like any other."""
    await client.start(LINK)
    await client.poll(PENDING)
    await mishaps.expect_code_shown(client)
    await client.go_online(await client.granted())


@case("pairing.link-carries-nothing", each=mishaps.LOADED_LINKS)
async def loaded_link_starts_nothing(client: ClientScene, link: str) -> None:
    """A link with a query or fragment causes no request; the bare link causes a start."""
    await client.launch_unpaired()
    client.begin("connect", link=link)
    await client.expect_failure("link")
    await client.start(LINK)


@case("pairing.fresh-verifier")
async def each_pairing_has_a_new_verifier(client: ClientScene) -> None:
    """A second pairing after a denial, and a third after a restart, have new challenges."""
    await client.start()
    await client.poll("access_denied")
    await client.finish("pairing.stops-polling")
    await client.start()
    await client.launch()
    await client.finish(claim=partial(client.relays.refuse, error="expired_token"))
    await client.start()


@case("pairing.shows-code", each={"both-urls": False, "plain-url-only": True})
async def user_is_shown_the_code(client: ClientScene, plain_only: bool) -> None:
    """By its second claim, the client has shown the relay's code and one of its URLs."""
    await client.start(None, **({"verification_uri_complete": None} if plain_only else {}))
    await client.poll(PENDING)
    await client.claim()
    await mishaps.expect_code_shown(client)


@case("pairing.approval-origin", each=mishaps.FOREIGN_URLS)
async def foreign_approval_url_is_not_opened(
    client: ClientScene, make: Callable[[str, str], str]
) -> None:
    """Both URLs of the start's reply are on another origin. The next reply's are not."""
    url = make(client.home, await client.relay("other site"))
    await mishaps.expect_foreign_url_unused(
        client, verification_uri=url, verification_uri_complete=url
    )
    await client.start()
    await client.poll(PENDING)
    await mishaps.expect_code_shown(client)


@case(
    "pairing.approval-origin",
    each={"plain": "verification_uri", "complete": "verification_uri_complete"},
)
async def one_foreign_url_is_not_opened(client: ClientScene, field: str) -> None:
    """The URL that the client checks is the one that it opens."""
    url = f"{await client.relay('other site')}/pair/approve"
    await mishaps.expect_foreign_url_unused(client, **{field: url})


@case("pairing.poll-interval", "pairing.keeps-polling")
async def claims_keep_the_relays_interval(client: ClientScene) -> None:
    """Three times pending, then a bearer."""
    await client.start()
    await client.poll(PENDING, PENDING, PENDING)
    await client.go_online(await client.granted())


@case("pairing.poll-interval")
async def interval_defaults_to_five_seconds(client: ClientScene) -> None:
    """The relay names no interval."""
    await client.start(interval=None)
    await client.poll(PENDING)
    await client.claim()


@case("pairing.poll-interval", each={name: mishaps.OUTAGES[name] for name in ("503", "drop")})
async def failed_claim_is_not_repeated_at_once(client: ClientScene, fail: Answer) -> None:
    """After a claim meets an outage, the client waits its interval, or gives up."""
    await client.start()
    fail(await client.claim())
    await client.expect_failure(claim=partial(client.relays.refuse, error="access_denied"))


@case("pairing.slow-down", "pairing.keeps-polling")
async def slow_down_adds_five_seconds_for_good(client: ClientScene) -> None:
    """Pending, slow_down, pending, success: it completes, and both later gaps are 5 s longer."""
    await client.start()
    await client.poll(PENDING, SLOW_DOWN, PENDING)
    await client.go_online(await client.granted())


@case("pairing.slow-down")
async def slow_downs_add_up(client: ClientScene) -> None:
    """After two, the gap is 10 s longer."""
    await client.start()
    await client.poll(SLOW_DOWN, SLOW_DOWN)
    await client.claim()


@case(
    "pairing.stops-polling",
    each={
        "denied": ("access_denied", "denied", "pair-again"),
        "expired": ("expired_token", "expired", "pair-again"),
        "invalid-grant": ("invalid_grant",),
        "unknown-code": ("device_flow_disabled",),
    },
)
async def final_error_ends_the_pairing(client: ClientScene, ending: tuple[str, ...]) -> None:
    """The client reports the failure, and sends nothing more."""
    await client.start()
    await client.poll(PENDING, ending[0])
    await client.expect_failure(*ending[1:])


@case("pairing.gives-up")
async def polling_ends_with_the_lifetime(client: ClientScene) -> None:
    """The relay says pending for ever."""
    lifetime_s = client.clock.lifetime(30, 3)
    await client.start(expires_in=lifetime_s)
    await mishaps.expect_to_give_up(client, client.clock.now_ms() + lifetime_s * 1000)


@case("pairing.lost-claim", each={f.value: f for f in (Fault.DROP, Fault.RESET, Fault.TRUNCATE)})
async def lost_reply_means_pairing_again(client: ClientScene, fault: Fault) -> None:
    """The claim succeeds, but its reply never arrives. The client says so, and can pair again."""
    await client.start()
    await client.poll(PENDING)
    await mishaps.expect_pair_again(client, await client.claim(), fault)
    await client.pair()


@case(
    "pairing.needs-bearer",
    each={
        "no-token": {"token_type": "Bearer"},
        "empty-token": {"access_token": "", "token_type": "Bearer"},
        "null-token": {"access_token": None, "token_type": "Bearer"},
    },
)
async def success_without_a_bearer_fails(client: ClientScene, reply: dict[str, object]) -> None:
    """A 200 with no usable token is followed by no session request, now or after a restart."""
    await client.start()
    (await client.claim()).exchange.respond(200, client.wire.to_wire(reply))
    await client.expect_failure(claim=mishaps.spent(client))
    await client.launch_unpaired()
    await client.pair()


@case("pairing.no-redirects", each={"307": 307, "302": 302})
async def redirected_start_is_not_followed(client: ClientScene, status: int) -> None:
    """The start is redirected to another origin."""
    redirect = mishaps.redirecting(await client.relay("other site"), status)
    await client.launch_unpaired()
    client.begin("connect")
    redirect(await client.expect("start", None))
    await client.expect_failure(start=redirect)


@case("pairing.no-redirects", each={"307": 307, "308": 308})
async def redirected_claim_is_not_followed(client: ClientScene, status: int) -> None:
    """Following it would hand the verifier to another origin."""
    redirect = mishaps.redirecting(await client.relay("other site"), status)
    await client.start()
    redirect(await client.claim())
    await client.expect_failure(claim=mishaps.spent(client))
