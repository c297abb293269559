"""Real Cockpit in the container, and headless Chromium on that container's loopback."""
import contextlib
import ctypes
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from .machine import until

PASSWORD = "test-pw"
QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


def start_cockpit(machine):
    # cockpit-session is setuid, for the group whose number is on the file.
    group = os.stat("/usr/lib/cockpit/cockpit-session").st_gid
    machine.sh(
        f"""groupadd -o -g {group} cockpit-wsinstance; useradd -r -g cockpit-wsinstance cockpit-wsinstance
        useradd -r cockpit-ws; for user in alice bob carol; do echo $user:{PASSWORD}; done | chpasswd
        mkdir -p /etc/cockpit/ws-certs.d; systemctl start cockpit.socket"""
    )


@contextlib.contextmanager
def network_of(machine):
    """For this thread, and what it starts."""
    with open("/proc/thread-self/ns/net") as own, open(f"/proc/{machine.init}/ns/net") as other:
        assert ctypes.CDLL(None).setns(other.fileno(), 0) == 0
        try:
            yield
        finally:
            ctypes.CDLL(None).setns(own.fileno(), 0)


class Browser:
    """Things are found as people find them: by their text or their label, within any open dialog."""

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "window-size=1440,1100", *QUIET.split()] + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def close(self):
        self.driver.quit()

    def log_in(self, user):
        self.driver.switch_to.default_content()
        self.driver.delete_all_cookies()
        self.driver.get("about:blank")
        self.driver.get("http://localhost:9090/tranche")
        self.attempt(lambda: self.driver.find_element("id", "login-user-input").send_keys(user))
        self.driver.find_element("id", "login-password-input").send_keys(PASSWORD + "\n")
        self.attempt(
            lambda: self.driver.switch_to.frame(self.driver.find_element("css selector", "[name$='/tranche']"))
        )
        self.see("Tranche")

    def attempt(self, action):
        """The page changes by itself, so anything may have to be tried again."""
        errors = []

        def tried():
            try:
                return [action()]
            except (WebDriverException, AssertionError) as error:
                errors[:] = [str(error)[:2000]]

        return until(tried, what=errors)[0]

    def scope(self):
        return self.driver.find_elements("css selector", "body, dialog[open]")[-1]

    def find(self, xpath):
        found = [element for element in self.scope().find_elements("xpath", xpath) if element.is_displayed()]
        assert found, f"{xpath} is not in: {self.scope().text}"
        return found[-1]

    def see(self, *texts, present=True):
        def shown():
            text = self.scope().text
            assert all((one in text) == present for one in texts), f"{texts} in: {text}"

        self.attempt(shown)

    def press(self, *labels, row=None):
        within = f".//tr[td[normalize-space() = '{row}']]" if row else "."
        for label in labels:
            own = (
                f"[normalize-space() = '{label}' or b = '{label}' or @aria-label = '{label}'][not(ancestor::*[@inert])]"
            )
            self.attempt(
                lambda: self.find(f"{within}//*[self::a or self::button or self::summary or self::input]{own}").click()
            )

    def fill(self, **values):
        def one(name, value):
            element = self.find(f".//*[@name = '{name}' or @aria-label = '{name}']")
            if element.tag_name == "select":
                return Select(element).select_by_value(value)
            element.clear()
            element.send_keys(value)

        for name, value in values.items():
            self.attempt(lambda: one(name, value))

    def confirm(self):
        self.find(".//button[@type = 'submit']").click()
        self.attempt(lambda: self.find("self::body"))

    def faults(self):
        lines = [entry["message"] for entry in self.driver.get_log("browser")]
        return [line for line in lines if "/tranche/" in line and "status of 401" not in line]

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.driver.save_screenshot(str(Path(folder, f"{name}.png")))
