"""The page of `wiregate serve relay`, in a real browser."""

import pytest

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
    assert (page.inner_text("#name"), page.locator("img, b").count()) == (HOSTILE_NAME, 0)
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


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def page(request, browser):
    return browser.new_page(viewport={"width": request.param, "height": 720})


def test_a_double_click_revokes_one_of_two_laptops(serve_relay, page):
    relay, codes, bearers = serve_relay(), [], []
    for _ in range(2):
        started, claim = relay.start("Laptop")
        relay.approve(started["user_code"])
        codes.append(started["user_code"])
        bearers.append({"authorization": f"Bearer {claim().json()['access_token']}"})
    page.goto(relay.sign_in["alice"])

    def statuses():
        return [relay.http.get("/auth/session", headers=each).status_code for each in bearers]

    page.locator(".device", has_text=codes[1]).get_by_role("button").click()
    page.get_by_role("link", name="Keep it").click()
    page.locator(".device", has_text=codes[0]).get_by_role("button").click()
    assert (codes[0] in page.inner_text("dl"), statuses()) == (True, [200, 200])
    confirm = page.get_by_role("button", name="Revoke Laptop")
    spot = confirm.bounding_box()
    confirm.click()
    assert codes[0] in page.get_by_role("status").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    page.wait_for_load_state()

    assert statuses() == [401, 200]


def test_reloading_is_neither_a_post_nor_another_guess(serve_relay, page):
    relay = serve_relay()
    page.goto(relay.sign_in["alice"])
    page.goto(relay.start()[0]["verification_uri_complete"])
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("status").wait_for()

    reloads = [page.reload() for _ in range(6)]
    assert {(each.request.method, each.status) for each in reloads} == {("GET", 200)}
    page.goto(f"{relay.url}/pair/approve?code=AAAA-AAAA")
    assert {page.reload().status for _ in range(6)} == {404}

    assert page.goto(relay.start()[0]["verification_uri_complete"]).status == 200


def test_the_printed_address_and_localhost_lead_to_the_page(serve_relay, page):
    relay = serve_relay()
    started, claim = relay.start()

    page.goto(relay.url)
    assert "sign-in link" in page.get_by_role("alert").inner_text()
    page.goto(relay.sign_in["alice"])
    page.goto(started["verification_uri_complete"].replace("127.0.0.1", "localhost"))
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("status").wait_for()

    assert "access_token" in claim().json()
