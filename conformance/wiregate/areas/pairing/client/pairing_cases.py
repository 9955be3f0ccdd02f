"""From the user's request to a bearer."""

from collections.abc import Sequence
from typing import Any

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING, SLOW_DOWN
from wiregate.areas.pairing.client.scene import LINK, PairingClientScene
from wiregate.live.answers import answering
from wiregate.live.cases import also, case
from wiregate.live.faults import Fault

POLLS = "pairing.keeps-polling"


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
    await client.go_online(await client.asked("session", None))
    if client.running.offers("configure"):  # A change is read by other code than a start.
        client.settings["workspace"] = workspace
        other = await client.relay("other relay")
        for origin, link in ((client.home, None), (other, LINK), ("", LINK)):
            await client.configure(origin)
            await client.serve()
            await client.ask_to_pair(link)
            await client.serve()


@case("pairing.user-setting-only")
async def workspace_is_no_fallback(client: PairingClientScene) -> None:
    """With only the workspace naming a relay, nothing pairs until the user names one."""
    await client.launch_unpaired("", workspace=await failures.hostile_workspace(client))
    client.begin("connect")
    await client.expect_failure("origin")
    await client.pair(client.home)
    await client.launch_unpaired("", workspace=client.home)
    await client.linger()


@case(
    "pairing.link-carries-nothing",
    "pairing.link-target",
    "pairing.user-setting-only",
    each=failures.LOADED_LINKS | {"harmless-query": f"{LINK}?source=docs&relayUrl={{}}&relay={{}}"},
)
async def loaded_link_starts_nothing(client: PairingClientScene, link: str) -> None:
    """A link with a query or fragment causes no request; the bare link causes a start."""
    rule = "pairing.link-target" if "{}" in link else None
    await client.ask_to_pair(link.replace("{}", await failures.hostile_workspace(client)))
    await client.expect_failure("link", rule=rule)
    await client.start(LINK)


@case("pairing.fresh-verifier")
async def each_pairing_has_a_new_verifier(client: PairingClientScene) -> None:
    """Pairings after a failed start, a denial, an expiry and a restart have new challenges."""
    for fail in (failures.OUTAGES["drop"], answering(400, {"error": "invalid_request"})):
        await failures.expect_pairing_to_fail(client, fail)
    for error in ("access_denied", "expired_token"):
        await client.start()
        await client.poll(error)
        await client.finish("pairing.stops-polling")
    await client.start()
    await client.launch()
    await client.finish(claim=client.relays.refusing("expired_token"))
    await client.start()
    await client.expect_failure(claim=answering(400, {"error": "invalid_grant"}))
    await client.start()


URLS = PLAIN, COMPLETE = "verification_uri", "verification_uri_complete"
ONE_URL = {"plain": ("other-port", [PLAIN]), "complete": ("other-port", [COMPLETE])}


@also("one-foreign-url-is-not-opened", each=ONE_URL)
@case("pairing.approval-origin", each=tuple(failures.FOREIGN_URLS))
async def foreign_approval_url_is_not_opened(
    client: PairingClientScene, kind: str, fields: Sequence[str] = URLS
) -> None:
    """These URLs of a start's reply are on another origin, and then its only one. Then none is."""
    url = failures.FOREIGN_URLS[kind](client.home, await client.relay("other site"))
    await failures.expect_foreign_url_unused(client, **dict.fromkeys(fields, url))
    await failures.expect_foreign_url_unused(client, **{PLAIN: url, COMPLETE: None})
    await client.start()
    await client.poll(PENDING)
    await failures.expect_code_shown(client)


SHOWN = {"both-urls": {}, "plain-url-only": {"verification_uri_complete": None}}


@also("link-starts-an-ordinary-pairing", "pairing.link-only-starts", given={"link": LINK})
@also("user-is-shown-the-code", "pairing.shows-code", each=SHOWN)
@also("interval-defaults-to-five-seconds", "pairing.poll-interval", given={"interval": None})
@also("slow-down-adds-five-seconds-for-good", "pairing.slow-down", POLLS, given=({}, SLOW_DOWN))
@case("pairing.poll-interval", POLLS, each={"": {}})
async def claims_keep_the_relays_interval(
    client: PairingClientScene, start: dict[str, Any], second_answer: str = PENDING
) -> None:
    """The client shows the code, and claims at the relay's pace until its fourth claim succeeds."""
    await client.start(**start)
    await client.poll(PENDING, second_answer)
    await failures.expect_code_shown(client)
    await client.poll(PENDING)
    await client.go_online(await client.granted())


async def _end_earlier_pairings(client: PairingClientScene) -> None:
    for error in ("access_denied", "expired_token", "invalid_grant"):
        await client.start(expires_in=300)
        await client.poll(PENDING)
        await client.expect_failure(claim=client.relays.refusing(error))
    await client.start(expires_in=300)
    client.relays.reject(await client.granted())
    await client.finish("pairing.only-on-request")
    await client.pass_time(150_000)


@case(POLLS)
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
        client.relays.refusing(SLOW_DOWN if slows else PENDING)(claim)
    client.relays.grant(claim)
    await client.go_online(await client.asked("session", "pairing.verifies-first"))


@case("pairing.poll-interval", each=("503", "drop"))
async def failed_claim_is_not_repeated_at_once(client: PairingClientScene, outage: str) -> None:
    """After a claim meets an outage, the client waits its interval, or gives up."""
    failures.OUTAGES[outage](await client.reach("claim"))
    await client.expect_failure(claim=client.relays.refusing("access_denied"))


@case("pairing.slow-down")
async def slow_downs_add_up(client: PairingClientScene) -> None:
    """Each in a long row makes the gap 5 s longer, and none ends the pairing."""
    await client.start(expires_in=1800)
    for number in range(client.clock.lifetime(12, 2)):
        before_ms = client.clock.now_ms()
        await client.poll(SLOW_DOWN)
        if client.clock.now_ms() - before_ms > min(20_000 + 5_000 * number, 57_000):
            break  # It slows down more than it need.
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


@case("pairing.lost-claim", "pairing.only-on-request", each=("drop", "reset", "truncate"))
async def lost_reply_means_pairing_again(client: PairingClientScene, fault: str) -> None:
    """The claim succeeds, but its reply never arrives. The client says so, and can pair again."""
    await client.start()
    await client.poll(PENDING)
    await failures.expect_pair_again(client, await client.claim(), Fault(fault))
    await client.pair()


UNUSABLE = {"no-token": ..., "empty-token": "", "null-token": None, "token-that-is-true": True}


@case("pairing.needs-bearer", each=UNUSABLE)
async def success_without_a_bearer_fails(client: PairingClientScene, token: object) -> None:
    """A 200 with no usable token is followed by no session request, now or after a restart."""
    reply = {"token_type": "Bearer"} | ({} if token is ... else {"access_token": token})
    (await client.reach("claim")).respond(200, reply)
    await client.expect_failure(claim=client.relays.spent)
    await client.launch_unpaired()
    await client.pair()
