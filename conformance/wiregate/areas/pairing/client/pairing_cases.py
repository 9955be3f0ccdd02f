"""From the user's request to a bearer."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING, SLOW_DOWN
from wiregate.areas.pairing.client.scene import LINK, Answer, PairingClientScene
from wiregate.live.cases import case
from wiregate.live.faults import Fault


@case("pairing.s256", "pairing.device-name", "pairing.claim-secrets")
async def pairs_with_a_name_and_an_s256_proof(client: PairingClientScene) -> None:
    """The start has a name and a challenge; the claim has its verifier, which is nowhere else."""
    await client.pair()


@case("pairing.user-setting-only")
async def workspace_cannot_redirect_pairing(client: PairingClientScene) -> None:
    """With another relay in the workspace's settings, all traffic goes to the user's."""
    workspace = await failures.hostile_workspace(client)
    await client.launch_unpaired(workspace=workspace)
    await client.pair()
    await client.launch(workspace=workspace)
    await client.go_online(await client.expect("session", None))
    if client.running.offers("configure"):  # A change is read by other code than a start.
        client.settings["workspace"] = workspace
        other = await client.relay("other relay")
        for origin, how in ((client.home, {}), (other, {"link": LINK}), ("", {"link": LINK})):
            await client.configure(origin)
            await client.serve()
            client.begin("connect", **how)
            await client.serve()


@case("pairing.user-setting-only")
async def workspace_is_no_fallback(client: PairingClientScene) -> None:
    """With only the workspace naming a relay, nothing pairs until the user names one."""
    await client.launch_unpaired("", workspace=await failures.hostile_workspace(client))
    client.begin("connect")
    await client.expect_failure("origin")
    await client.launch_unpaired(client.home)
    await client.pair()
    await client.launch_unpaired("", workspace=client.home)
    await client.linger()


@case("pairing.link-only-starts")
async def link_starts_an_ordinary_pairing(client: PairingClientScene) -> None:
    """After a link, the client shows a code and waits for the owner like any other."""
    await client.start(LINK)
    await client.poll(PENDING)
    await failures.expect_code_shown(client)
    await client.go_online(await client.granted())


@case(
    "pairing.link-carries-nothing",
    "pairing.link-target",
    "pairing.user-setting-only",
    each=failures.LOADED_LINKS | {"harmless-query": f"{LINK}?source=docs&relayUrl={{}}&relay={{}}"},
)
async def loaded_link_starts_nothing(client: PairingClientScene, link: str) -> None:
    """A link with a query or fragment causes no request; the bare link causes a start."""
    rule = "pairing.link-target" if "{}" in link else None
    await client.launch_unpaired()
    client.begin("connect", link=link.replace("{}", await failures.hostile_workspace(client)))
    await client.expect_failure("link", rule=rule)
    await client.start(LINK)


@case("pairing.fresh-verifier")
async def each_pairing_has_a_new_verifier(client: PairingClientScene) -> None:
    """Pairings after a failed start, a denial, an expiry and a restart have new challenges."""
    await client.launch_unpaired()
    for fail in (failures.OUTAGES["drop"], failures.answering(400, {"error": "invalid_request"})):
        client.begin("connect")
        await client.expect_failure(start=fail)
    await client.start()
    await client.poll("access_denied")
    await client.finish("pairing.stops-polling")
    await client.start()
    await client.poll("expired_token")
    await client.finish("pairing.stops-polling")
    await client.start()
    await client.launch()
    await client.finish(claim=partial(client.relays.refuse, error="expired_token"))
    await client.start()
    await client.expect_failure(claim=failures.answering(400, {"error": "invalid_grant"}))
    await client.start()


@case("pairing.shows-code", each={"both-urls": False, "plain-url-only": True})
async def user_is_shown_the_code(client: PairingClientScene, plain_only: bool) -> None:
    """By its second claim, the client has shown the relay's code and one of its URLs."""
    await client.start(None, **({"verification_uri_complete": None} if plain_only else {}))
    await client.poll(PENDING)
    await client.claim()
    await failures.expect_code_shown(client)


@case("pairing.approval-origin", each=failures.FOREIGN_URLS)
async def foreign_approval_url_is_not_opened(
    client: PairingClientScene, make: Callable[[str, str], str]
) -> None:
    """Both URLs of the start's reply are on another origin. The next reply's are not."""
    url = make(client.home, await client.relay("other site"))
    await failures.expect_foreign_url_unused(
        client, verification_uri=url, verification_uri_complete=url
    )
    await client.start()
    await client.poll(PENDING)
    await failures.expect_code_shown(client)


@case(
    "pairing.approval-origin",
    each={"plain": "verification_uri", "complete": "verification_uri_complete"},
)
async def one_foreign_url_is_not_opened(client: PairingClientScene, field: str) -> None:
    """The URL that the client checks is the one that it opens."""
    url = f"{await client.relay('other site')}/pair/approve"
    await failures.expect_foreign_url_unused(client, **{field: url})
    await failures.expect_foreign_url_unused(
        client, verification_uri=url, verification_uri_complete=None
    )


@case("pairing.poll-interval", "pairing.keeps-polling")
async def claims_keep_the_relays_interval(client: PairingClientScene) -> None:
    """Three times pending, then a bearer."""
    await client.start()
    await client.poll(PENDING, PENDING, PENDING)
    await client.go_online(await client.granted())


async def _end_earlier_pairings(client: PairingClientScene) -> None:
    for error in ("access_denied", "expired_token", "invalid_grant"):
        await client.start(expires_in=300)
        await client.poll(PENDING)
        await client.expect_failure(claim=partial(client.relays.refuse, error=error))
    await client.start(expires_in=300)
    client.relays.reject(await client.granted())
    await client.finish("pairing.only-on-request")
    await client.pass_time(150_000)


@case("pairing.keeps-polling")
async def late_approval_is_still_claimed(client: PairingClientScene) -> None:
    """The owner takes nearly all of the pairing's 20 minutes, and the relay slows the client.

    Earlier pairings ended in each way, and the times at which they would have expired pass.
    """
    if client.clock.virtual:
        await _end_earlier_pairings(client)
    clock, began_ms, gap_ms = client.clock, client.clock.now_ms(), 0
    offer = await client.start(expires_in=1200, interval=clock.lifetime(8, 1))
    ends_ms = began_ms + clock.lifetime(1_200_000, 6_000)
    while True:
        before_ms = clock.now_ms()
        claim = await client.claim()
        gap_ms = max(gap_ms, clock.now_ms() - before_ms)
        # At its own pace, whatever that is, it has time for two more claims.
        if ends_ms - clock.now_ms() <= 2.5 * gap_ms:
            break
        slows = clock.now_ms() - began_ms > 840_000 and offer.slow_downs < 6 and gap_ms < 40_000
        client.relays.refuse(claim, SLOW_DOWN if slows else PENDING)
    client.relays.grant(claim)
    await client.go_online(await client.expect("session", "pairing.verifies-first"))


@case("pairing.poll-interval")
async def interval_defaults_to_five_seconds(client: PairingClientScene) -> None:
    """The relay names no interval."""
    await client.start(interval=None)
    await client.poll(PENDING)
    await client.claim()


@case("pairing.poll-interval", each={name: failures.OUTAGES[name] for name in ("503", "drop")})
async def failed_claim_is_not_repeated_at_once(client: PairingClientScene, fail: Answer) -> None:
    """After a claim meets an outage, the client waits its interval, or gives up."""
    await client.start()
    fail(await client.claim())
    await client.expect_failure(claim=partial(client.relays.refuse, error="access_denied"))


@case("pairing.slow-down", "pairing.keeps-polling")
async def slow_down_adds_five_seconds_for_good(client: PairingClientScene) -> None:
    """Pending, slow_down, pending, success: it completes, and both later gaps are 5 s longer."""
    await client.start()
    await client.poll(PENDING, SLOW_DOWN, PENDING)
    await client.go_online(await client.granted())


@case("pairing.slow-down")
async def slow_downs_add_up(client: PairingClientScene) -> None:
    """Each in a long row makes the gap 5 s longer, and none ends the pairing."""
    await client.start(expires_in=1800)
    for number in range(client.clock.lifetime(12, 2)):
        before_ms = client.clock.now_ms()
        await client.poll(SLOW_DOWN)
        if client.clock.now_ms() - before_ms > min(
            20_000 + 5_000 * number, 57_000
        ):  # It slows down more than it need.
            break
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
async def final_error_ends_the_pairing(client: PairingClientScene, ending: tuple[str, ...]) -> None:
    """The client reports the failure, and sends nothing more."""
    await client.start()
    await client.poll(PENDING, ending[0])
    await client.expect_failure(*ending[1:])


@case("pairing.gives-up")
async def polling_ends_with_the_lifetime(client: PairingClientScene) -> None:
    """The relay says pending for ever."""
    lifetime_s = client.clock.lifetime(30, 3)
    await client.start(expires_in=lifetime_s, interval=client.clock.lifetime(7, 1))
    await failures.expect_to_give_up(client, client.clock.now_ms() + lifetime_s * 1000)


@case(
    "pairing.lost-claim",
    "pairing.only-on-request",
    each={f.value: f for f in (Fault.DROP, Fault.RESET, Fault.TRUNCATE)},
)
async def lost_reply_means_pairing_again(client: PairingClientScene, fault: Fault) -> None:
    """The claim succeeds, but its reply never arrives. The client says so, and can pair again."""
    await client.start()
    await client.poll(PENDING)
    await failures.expect_pair_again(client, await client.claim(), fault)
    await client.pair()


@case(
    "pairing.needs-bearer",
    each={
        "no-token": {"token_type": "Bearer"},
        "empty-token": {"access_token": "", "token_type": "Bearer"},
        "null-token": {"access_token": None, "token_type": "Bearer"},
        "token-that-is-true": {"access_token": True, "token_type": "Bearer"},
    },
)
async def success_without_a_bearer_fails(
    client: PairingClientScene, reply: dict[str, object]
) -> None:
    """A 200 with no usable token is followed by no session request, now or after a restart."""
    await client.start()
    (await client.claim()).exchange.respond(200, reply)
    await client.expect_failure(claim=failures.spent(client))
    await client.launch_unpaired()
    await client.pair()
