"""The page of `wiregate serve relay`, in a real browser."""

HOSTILE_NAME = '<img src=x onerror="document.title=1"><b>Zoë\'s</b> laptop'


def test_an_owner_reviews_approves_and_revokes(serve_relay, browser):
    relay, page = serve_relay(), browser.new_page()
    started, claim = relay.start(HOSTILE_NAME)

    assert page.goto(started["verification_uri_complete"]).status == 401
    page.goto(relay.sign_in["alice"])
    page.goto(started["verification_uri_complete"])
    page.reload()

    shown = [page.inner_text(f"#{name}") for name in ("name", "code", "owner")]
    assert shown == [HOSTILE_NAME, started["user_code"], "alice"]
    assert (page.locator("img, b").count(), page.title()) == (0, "Pair a device")
    assert claim().json() == {"error": "authorization_pending"}

    page.get_by_role("button", name="Approve").click()
    assert page.get_by_role("status").inner_text().startswith("Approved")
    bearer = {"authorization": f"Bearer {claim().json()['access_token']}"}
    assert relay.http.get("/auth/session", headers=bearer).json()["owner"] == "alice"

    page.goto(started["verification_uri"])
    assert page.locator("form bdi").inner_text() == HOSTILE_NAME
    page.get_by_role("button", name="Revoke").click()
    assert page.get_by_role("status").inner_text().startswith("Revoked")
    assert relay.http.get("/auth/session", headers=bearer).status_code == 401


def test_an_owner_mistypes_a_code_and_then_denies(serve_relay, browser):
    relay, page = serve_relay(), browser.new_page(viewport={"width": 320, "height": 640})
    started, claim = relay.start("W" * 200)
    page.goto(relay.sign_in["bob"])

    page.get_by_label("The code").fill("AAAA-AAAA")
    page.keyboard.press("Enter")
    assert "wrong" in page.get_by_role("alert").inner_text()
    page.get_by_label("The code").fill(started["user_code"].lower().replace("-", " "))
    page.keyboard.press("Enter")
    assert page.inner_text("#owner") == "bob"
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.get_by_role("button", name="Deny").click()

    assert page.get_by_role("status").inner_text().startswith("Denied")
    assert claim().json() == {"error": "access_denied"}
