"""Saving, changing and deleting profiles."""

import sys
from functools import partial
from typing import Any

from wiregate.areas.remote import EDITOR
from wiregate.areas.remote.client.changes import EDITS, INVALID, REMOVALS, Change
from wiregate.areas.remote.client.profile_scene import PROFILE, STATUS, ProfileScene
from wiregate.live.cases import also, case

SEPARATORS = ",;" if sys.platform == "win32" else ",;|:"  # Those that a path may hold.
CHANGES = {"saved": EDITS["url"]} | REMOVALS
BLANK = "remote-profiles.blank-name"


async def refuses_each_fault(scene: ProfileScene, taken: str, **members: str) -> None:
    """But for the blank name, which breaks a milder rule. `taken` is another profile's name."""
    for name, fault in (INVALID | {"taken-name": {"name": taken}}).items():
        if name != "blank-name":
            op = scene.start_save(**members | fault)
            await scene.refused(op, f"it was saved: {name}", "remote-profiles.save-validates")


@also("disabled-profile-needs-no-token-path", given=INVALID["no-token-path"])
@case("remote-profiles.save-validates", BLANK, each=INVALID, part=EDITOR)
async def invalid_profile(scene: ProfileScene, fault: dict[str, Any]) -> None:
    """It is saved neither as new nor as an edit. Only a token path may lack, while disabled."""
    rule, faulty = BLANK if fault == INVALID["blank-name"] else None, {"name": "second"} | fault
    await scene.refused(scene.start_save(**faulty), "it was saved", rule)
    if "token_file" not in fault:
        await scene.refused(scene.start_save(**faulty, enabled=False), "saved if disabled", rule)
    await scene.save("second", enabled=False, **fault if fault == INVALID["no-token-path"] else {})
    await scene.refused(scene.start_save("second"), "it took the name of a disabled profile")
    await scene.refused(scene.start_save(**faulty, replaces="second"), "the edit was saved", rule)
    await scene.save("second", replaces="second")


@case("remote-profiles.save-validates", part=EDITOR)
async def refused_save_changes_nothing(scene: ProfileScene) -> None:
    """After each kind of bad edit, the profile is as it was, with its unsaved edits."""
    await scene.save("second", server_root="/srv/second")
    await refuses_each_fault(scene, "second", replaces=PROFILE)
    await scene.apply()
    scene.equal((await scene.status()).get("fingerprint"), scene.fingerprint, "fingerprint")
    if scene.client.offers("reconnect"):
        await scene.edit()
        await refuses_each_fault(scene, "second", replaces=PROFILE)
        await scene.rejected(scene.start_reconnect, "ProfileChanged")


@case("remote-profiles.save-validates", "remote-profiles.apply-saved", part=EDITOR)
async def old_name_is_free(scene: ProfileScene) -> None:
    """After a rename or a deletion it names nothing, and a new profile may take it afresh."""
    for remove in (REMOVALS["renamed"], REMOVALS["deleted"]):
        await scene.edit()
        await remove(scene)
        op = scene.start_apply()
        await scene.fails_unsent(op, "profile-unavailable", rule="remote-profiles.apply-saved")
        await scene.save(url=scene.server.url(path="/new"))
        await scene.apply()
        if scene.client.offers("reconnect"):
            await scene.connected(scene.start_reconnect(), "remote-profiles.reconnect")


@case("remote-profiles.save-reads-nothing", part=EDITOR)
async def save_opens_no_file(scene: ProfileScene) -> None:
    """A profile with no token file yet is saved, and only applying one reads a token."""
    await scene.save("second", token_file=str(scene.folder / "not-yet"))
    scene.equal(dict(+scene.effects()), {}, "list of effects")
    await scene.apply()
    scene.check(scene.token_reads(), "the hook saw no token read when it connected")


@case("remote-profiles.fingerprint", part=EDITOR)
async def fingerprint_spans_the_metadata(scene: ProfileScene) -> None:
    """Each field changes it, as does moving text from one field to the next; the token does not."""
    seen = {scene.fingerprint: "the original"}
    root, url = str(scene.folder / "repo"), scene.server.url()
    near: list[dict[str, Any]] = [
        *({"url": each} for each in (f"{url}/Other", f"wss{url[2:]}", "ws://127.0.0.1:1")),
        {"url": scene.server.url("localhost")},
        {"token_file": str(scene.folder / "Token")},
        {"local_root": str(scene.folder / "Repo")},
        {"local_root": f"{root}/srv", "server_root": "/repo"},
        *({"server_root": f"/{'a' * 300}{end}"} for end in "bc\u00e9\u00e8"),
        *({"local_root": f"{root}{at}/a", "server_root": "/b"} for at in SEPARATORS),
        *({"local_root": root, "server_root": f"/a{at}/b"} for at in SEPARATORS),
    ]
    moved: dict[str, Change] = {str(each): partial(ProfileScene.change, **each) for each in near}
    for what, change in (EDITS | moved | {"enabled": REMOVALS["disabled"]}).items():
        same_as = seen.setdefault(str(await change(scene)), what)
        scene.check(same_as == what, f"changing {what} gives the fingerprint of {same_as}")
    scene.rotate_token()
    scene.equal(await scene.change(), scene.fingerprint, "fingerprint, with only the token changed")
    scene.check(await scene.change("Work") not in seen, "the name does not change it")


@case("remote-profiles.live-untouched", STATUS, each=CHANGES, part=EDITOR)
async def change_spares_the_connection(scene: ProfileScene, change: Change) -> None:
    """The socket stays open, and the status still describes what was applied."""
    await scene.apply()
    effects, status = scene.effects(), await scene.status()
    await change(scene)
    await scene.expect_untouched(effects)
    scene.equal(await scene.status(), status, "status")
    await scene.round_trip()
    await scene.lose_connection()
    await scene.describes(PROFILE, scene.fingerprint)
