"""Fixtures that open a real daemon's page in headless Chromium."""

import pytest
from daemon_fixture import DaemonFixture
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


class Page:
    def __init__(self, driver, daemon, downloads):
        self.driver, self.daemon, self.downloads = driver, daemon, downloads

    def wait_until(self, condition):
        ignored = [StaleElementReferenceException]
        try:
            return WebDriverWait(self.driver, 30, 0.02, ignored).until(lambda _: condition())
        except Exception as error:
            error.add_note(self.driver.find_element(By.TAG_NAME, "body").text)
            raise

    def run_script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def get_texts(self, selector):
        return self.run_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def find_element(self, selector, text=""):
        """Waits for a visible element that contains `text`."""
        source = """return [...document.querySelectorAll(arguments[0])]
            .find(e => e.checkVisibility() && e.textContent.includes(arguments[1]))"""
        return self.wait_until(lambda: self.run_script(source, selector, text))

    def click(self, text, selector="a, button, label"):
        self.wait_until(lambda: self.find_element(selector, text).click() or True)

    def type_into(self, name, text):
        field = self.find_element(f"[name={name}]")
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)

    def get_value(self, name):
        return self.find_element(f"[name={name}]").get_property("value")

    def open_route(self, route):
        self.run_script("document.getElementById('view').replaceChildren()")
        self.run_script(
            """history.pushState(null, "", "#" + arguments[0]);
            dispatchEvent(new Event("hashchange"))""",
            route,
        )
        self.find_element("h1")

    def run_and_open_job(self, spec):
        """Runs a job and opens its page."""
        job = self.daemon.run_job({"seed": 1} | spec)
        self.open_route(f"/jobs/{job['id']}")
        return job

    def fetch_open_job(self):
        """Returns the document of the job whose page is open."""
        self.find_element("h2", "Frozen protocol")
        return self.daemon.request_json("GET", "/v1" + self.driver.current_url.partition("#")[2])

    def sign_in(self, token):
        self.find_element("#token").send_keys(token, Keys.ENTER)

    def copy_to_clipboard(self, label="Copy as curl"):
        self.click(label)
        self.find_element("button", "Copied")
        return self.run_script("return navigator.clipboard.readText()")

    def download_file(self, label, name):
        self.click(label)
        self.wait_until(
            lambda: (self.downloads / name).exists() and (self.downloads / name).read_bytes()
        )
        return (self.downloads / name).read_bytes()

    def get_chart_data(self, title):
        """Returns the data of each series of the chart called `title`."""
        source = """const canvas = [...document.querySelectorAll("canvas")]
            .find(e => e.ariaLabel.startsWith(arguments[0]));
            return canvas && Chart.getChart(canvas)?.data.datasets.map(set => [...set.data])"""
        return self.wait_until(lambda: self.run_script(source, title))

    def emulate_device(self, width=1280, scheme="light", height=900, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    with DaemonFixture(tmp_path_factory.mktemp("data"), workers=1) as running:
        yield running


@pytest.fixture(scope="session")
def browser(daemon, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for argument in [
        "--headless",
        "--no-sandbox",  # the sandbox is unavailable to root
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(argument)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        driver.execute_cdp_cmd("Browser.grantPermissions", {"permissions": permissions})
        driver.get(daemon.url)
        yield Page(driver, daemon, downloads)


@pytest.fixture
def page(browser):
    """Signed in as the admin. Any script error or security policy violation fails the test."""
    browser.emulate_device()
    if browser.run_script("return sessionStorage['estimand.token']") != browser.daemon.token:
        browser.run_script("sessionStorage.clear(); localStorage.clear()")
        browser.driver.refresh()
        browser.sign_in(browser.daemon.token)
        browser.find_element(".user")
    yield browser
    # Chromium also logs the 4xx responses that the page expects and handles.
    log = browser.driver.get_log("browser")
    assert [line["message"] for line in log if "status of 4" not in line["message"]] == []
