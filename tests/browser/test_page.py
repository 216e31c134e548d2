"""Properties of every view: authentication, injection safety and accessibility."""

import subprocess
import urllib.request

import pytest
from selenium.common.exceptions import JavascriptException
from selenium.webdriver import ActionChains, Keys

SPEC = {"model": "u[2] ~ uniform(0, 1); u[0] * u[1]", "method": "rqmc", "points": 64}
MARKUP = "<img src=x onerror=alert(1)><i>"


def test_sign_in_preserves_the_url(page):
    job = page.run_and_open_job(SPEC | {"name": "linked"})
    page.click("Sign out")
    page.sign_in("wrong")
    page.find_element("[role=alert]", "not known")
    page.sign_in(f" {page.daemon.token} ")
    page.find_element("h1", "linked")
    assert page.driver.current_url == f"{page.daemon.url}/#/jobs/{job['id']}"
    assert page.run_script("return localStorage.length") == 0

    page.open_route("/jobs/nothing")
    page.find_element("h1", "cannot be shown")


def test_a_reader_may_only_read_until_the_token_is_revoked(page, program):
    def run_token_command(*arguments):
        command = [program, "token", *arguments, "--data", page.daemon.data_directory]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    page.run_and_open_job(SPEC)
    page.click("Sign out")
    page.click("Stay signed in")
    page.sign_in(run_token_command("create", "visitor", "--role", "reader"))
    page.find_element("#estimate")
    assert "Replay" not in page.get_texts("button")
    page.run_script("sessionStorage.clear()")
    page.driver.refresh()
    page.click("Edit a copy")
    page.find_element("#status.success")
    assert not page.find_element("button", "Run").is_enabled()

    page.open_route("/jobs")
    run_token_command("revoke", "visitor")
    page.find_element("h1", "Sign in")
    assert page.run_script("return localStorage.length") == 0


def test_user_text_is_not_parsed_as_html(page):
    job = page.run_and_open_job(
        SPEC | {"name": MARKUP, "tags": [MARKUP], "model": f"# {MARKUP}\n1"}
    )
    for route, selector in [
        (f"/jobs/{job['id']}", "h1"),
        ("/jobs", ".tag"),
        (f"/new?job={job['id']}", ".line"),
    ]:
        page.open_route(route)
        page.find_element(selector, MARKUP)
        assert page.get_texts("main img, main i") == []


def test_content_security_policy_forbids_other_origins(page):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(page.daemon.url) as reply:
        policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert {word for rule in policy.split(";") for word in rule.split()[1:]} == {
        "'none'",
        "'self'",
        "'script'",
    }
    with pytest.raises(JavascriptException, match="TrustedHTML"):
        page.run_script("document.body.innerHTML = '<b>'")
    page.driver.get_log("browser")


# The contrast of WCAG 2, between each piece of text and the first background behind it.
MIN_CONTRAST_SCRIPT = """
    const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3)
        .map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    const behind = e => {
        const colour = getComputedStyle(e).backgroundColor;
        return colour.startsWith("rgba") ? behind(e.parentElement) : colour;
    };
    const ratios = [...document.querySelectorAll("body :not(textarea, option)")]
        .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.data?.trim()))
        .map(e => luminance(getComputedStyle(e).color) / luminance(behind(e)));
    return [luminance(behind(document.body)), Math.min(...ratios.map(r => Math.max(r, 1 / r)))];
"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_is_legible_on_a_phone(page, scheme):
    job = page.daemon.run_job(SPEC | {"name": "long" * 30, "outputs": ["u"], "replicates": 4})
    page.emulate_device(width=360, scheme=scheme)
    for route, last_selector in [
        ("/new", "#status"),
        ("/jobs", "td"),
        (f"/jobs/{job['id']}", "canvas"),
    ]:
        page.open_route(route)
        page.find_element(last_selector)
        assert page.run_script("const e = document.documentElement; return e.scrollWidth") <= 360
        brightness, contrast = page.run_script(MIN_CONTRAST_SCRIPT)
        assert (brightness < 0.2) == (scheme == "dark")
        assert contrast >= 4.5


def test_every_control_has_a_name_and_tab_reaches_it(page):
    job = page.daemon.run_job(SPEC)
    controls = """return [...document.querySelectorAll("a, button, input, select, textarea")]
        .filter(e => e.closest("main"))
        .filter(e => e.checkVisibility() && (e.type !== "radio" || e.checked))"""
    for route, last_selector in [("/new", "#status"), (f"/jobs/{job['id']}", ".coordinates")]:
        page.open_route(route)
        page.find_element(last_selector)
        page.run_script("window.reached = new Set(); onkeyup = event => reached.add(event.target)")
        expected = page.run_script(controls)
        ActionChains(page.driver, duration=0).send_keys(Keys.TAB * len(expected)).perform()
        assert set(expected) <= set(page.run_script("return [...reached]"))
        assert all(control.accessible_name for control in expected)
