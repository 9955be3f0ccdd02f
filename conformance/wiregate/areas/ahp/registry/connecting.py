"""From an entry to a connection."""

import json
import subprocess
import sys

from hypothesis import strategies as st

from wiregate.areas.ahp.client_scene import AhpClientScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.registry.records import DEAD_PID, tcp, write_legacy
from wiregate.engine.alphabets import text_of
from wiregate.live.cases import also, case
from wiregate.live.sampled import sampled

TOKEN, SOCKET = "ahp-registry.token-in-query", "ahp-registry.local-socket"
HINT = "ahp-registry.version-is-a-hint"
RESERVED = "+/=&x=%41#? é"
VERSIONS = {"standalone": "0.1.0", "newer": "2.0.0", "empty": ""}


@also("local-socket", SOCKET, TOKEN, given=(True, RESERVED, "0.9.0"))
@also("advertises-another-version", HINT, each={n: (False, "", v) for n, v in VERSIONS.items()})
@case(
    TOKEN, each={"plain": (False, "", "0.9.0"), "reserved-characters": (False, RESERVED, "0.9.0")}
)
async def token(ahp: AhpClientScene, local: bool, suffix: str, version: str) -> None:
    """Each host is reached where it says, with its own token in `tkn`, whatever it advertises."""
    host = await ahp.add_host(local, token_end=suffix, protocolVersion=version)
    ahp.add_chat(host)
    await ahp.refresh()
    ahp.check(ahp.host.peer.requests, "the client connected to no host")
    rule = SOCKET if local else TOKEN if suffix else HINT
    ahp.check(host.peer.requests, "the client never tried the host", rule)
    ahp.check(host.clients, "tkn does not hold the entry's token", TOKEN)
    await ahp.expect_listed(ahp.host, host)


@case(TOKEN)
async def entry_is_rewritten(ahp: AhpClientScene) -> None:
    """After a loss the entry is read again: the same host may have another token and address."""
    await ahp.refresh()
    await ahp.go_down(ahp.host)
    moved = await ahp.add_host(instanceId=ahp.host.id)
    moved.id = ahp.host.id
    await ahp.refresh()
    ahp.check(moved.clients, "the client kept to the old token or address")
    await ahp.expect_listed(moved)
    await ahp.go_down(moved)
    moved.token = ahp.secret()
    entry = moved.publish(ahp.user_data)
    write_legacy(entry.parent, [json.loads(entry.read_bytes())])
    entry.unlink()
    await ahp.come_back(moved)
    await ahp.expect_listed(moved)


@case("ahp-registry.identity")
async def two_hosts_with_one_id(ahp: AhpClientScene) -> None:
    """An editor and a standalone host with one PID and `instanceId` are both in use."""
    ahp.add_chat(await ahp.add_host(instanceId=ahp.host.id, type="standalone"))
    expected = sorted(uri for host in ahp.hosts for uri in host.sessions)

    async def listed() -> list[str]:
        shown = (await ahp.must("catalogue"))["hosts"]
        return sorted(session["resource"] for host in shown for session in host["sessions"])

    for _ in range(2):
        await ahp.refresh()
        await ahp.expect(listed, expected, "sessions of both")


@case(SOCKET)
async def odd_socket_path(ahp: AhpClientScene) -> None:
    """A path is no URL: a space, a colon, a percent sign and capitals in it mean nothing."""
    host = await ahp.add_host(local=True, name="A b:%41")
    await ahp.refresh_shows(ahp.host, host)


@case("ahp-registry.entry-files")
async def ipv6_loopback(ahp: AhpClientScene) -> None:
    """A host at ::1, which a URL has to put in brackets, is reached."""
    host = await ahp.add_host()
    await host.peer.listen("::1")
    host.publish(ahp.user_data, endpoint=tcp("::1", host.peer.port))
    await ahp.refresh_shows(ahp.host, host)


@case(HINT, each={"tcp": False, "socket": True})
async def advertises_more_than_it_speaks(ahp: AhpClientScene, local: bool) -> None:
    """A host whose entry says 0.9.0, but which picks 0.7, is not used. Its neighbour is."""
    liar = await ahp.add_host(local)
    hosts.answer_with(liar, hosts.UNOFFERED["older"])
    await ahp.refresh_shows(ahp.host)
    await ahp.give_time()
    ahp.check(liar.calls("initialize"), "the client never negotiated")
    ahp.check(not hosts.went_on(liar), "the client trusted the advertised version")


@case(SOCKET, each=hosts.REFUSALS | hosts.BREAKS)
async def socket_host_fails(ahp: AhpClientScene, answer: hosts.Answer) -> None:
    """On a local socket, too, a host that refuses or breaks is not used until it behaves."""
    host = await ahp.add_host(local=True)
    hosts.answer_with(host, answer)
    await ahp.refresh_shows(ahp.host)
    hosts.answer_with(host, None)
    await ahp.restart()
    await ahp.refresh_shows(ahp.host, host)


@case("ahp-registry.dead-skipped")
async def port_of_a_dead_host(ahp: AhpClientScene) -> None:
    """Whoever now listens at a dead host's address is not sent its token."""
    heir = await ahp.add_host(pid=DEAD_PID)
    await ahp.refresh()
    await ahp.give_time()
    ahp.check(not heir.peer.connections, "the client connected to a dead host's address")
    await ahp.expect_listed(ahp.host)


@case("ahp-registry.dead-skipped")
async def process_ends(ahp: AhpClientScene) -> None:
    """A process that was alive at one refresh is probed again at the next."""
    waits = [sys.executable, "-I", "-S", "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(waits, stdin=subprocess.PIPE) as process:
        heir = await ahp.add_host(pid=process.pid)
        await ahp.refresh_shows(*ahp.hosts)
    await ahp.go_down(heir)
    before = len(heir.peer.requests)
    await ahp.refresh()
    await ahp.give_time()
    ahp.check(len(heir.peer.requests) == before, "the client went to a dead host's address")


@case(SOCKET, "ahp-registry.records-stand-alone")
async def socket_is_gone(ahp: AhpClientScene) -> None:
    """An entry whose socket no longer exists hides no other host."""
    await ahp.add_host(endpoint={"type": "socket", "path": str(ahp.folder / "gone.sock")})
    await ahp.refresh_shows(ahp.host)


@sampled(
    TOKEN,
    SOCKET,
    HINT,
    values=lambda _large: st.tuples(
        st.booleans(),
        text_of("+/=&%41#? é", 6),
        st.sampled_from(["0.9.0", "0.1.0", "1.0.0", "x"]),
    ),
    examples=3,
)
async def entries(ahp: AhpClientScene, entry: tuple[bool, str, str]) -> None:
    """Either transport, with any characters in the token and any advertised version."""
    await token(ahp, *entry)
