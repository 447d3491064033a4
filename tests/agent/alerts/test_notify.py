"""From readings to a message, through a real broker, mail server and webhook."""

import csv
import html
import os
import signal
import subprocess
import tomllib
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from apprise import Apprise
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from steadywatch.agent.connectors.notify import drain, weekly
from steadywatch.agent.connectors.notify.messages import single, summary
from steadywatch.agent.connectors.notify.sink import send
from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.times import iso, wall_clock
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import MINUTE
from tests.support.agents import COMMAND, AgentProcess, Listener, mqtt_settings, publish, running
from tests.support.browser import PHONE, fits
from tests.support.receivers import SECRET, Webhook
from tests.support.servers import fetch, wait_for

POWER = "plant/<b>power</b> & *co*"
PLANT = f"""
[defaults]
window = "20min"
tolerance = 5
unit = "kW"
[units.chp]
tags = ["{POWER}"]
"""
HOOK = '[[notify]]\nurl_env = "HOOK_URL"\n'
LOST, CLEARED = "chp lost its steady state", "Cleared: chp lost its steady state"


def power(first, last, trips=(100,), tag=POWER, start=None):
    """It falls from 800 for 15 minutes at each trip, and then holds again."""
    start = start or wall_clock() // MINUTE * MINUTE - 2000 * MINUTE
    noise = np.random.default_rng(0).normal(0, 0.3, last)
    fallen = [sum(min(max(minute - trip, 0), 15) for trip in trips) for minute in range(last)]
    return [(tag, start + at * MINUTE, 800 - 10 * fallen[at] + noise[at]) for at in range(first, last)]


@pytest.fixture
def hooked(webhook, monkeypatch):
    monkeypatch.setenv("HOOK_URL", webhook.url)
    monkeypatch.setattr(drain, "QUIET", 0.7)
    monkeypatch.setattr(drain, "BACKLOG_QUIET", 1.5)
    return webhook


def test_one_trip_is_two_messages_across_kills_and_an_outage(tmp_path, mosquitto, webhook, mailbox, page):
    readings, env = power(0, 200), {"HOOK_URL": webhook.url, "MAIL_URL": mailbox.url}
    mail = '[[notify]]\nurl_env = "MAIL_URL"\nlink = "http://plant.example:8642/"\n'
    agent = AgentProcess(tmp_path, 'log_level = "debug"\n' + mqtt_settings(mosquitto) + PLANT + HOOK + mail, env)
    stands = f'alert{{alert="UnitLostSteadyState",severity="critical",tag="{POWER}",unit="chp"}}'
    webhook.status = 503
    with Listener(mosquitto) as listener, agent:
        publish(mosquitto, readings[:112])
        agent.wait_for(lambda: mailbox.mails and webhook.tries, "the mail, while the webhook is down")
        agent.wait_for(lambda: agent.metric('outbox_depth{sink="notify:MAIL_URL"}') == 0, "the mail's receipt")
        publish(mosquitto, readings[112:114])
        agent.wait_for(lambda: agent.metric("readings_total") == 114, "a commit")
        page.expected_errors.append("net::ERR_")
        page.set_viewport_size(PHONE)
        page.goto(agent.url)
        expect(page.locator("#alerts")).to_contain_text(f"{POWER} moved first, from 800")
        assert fits(page)
        agent.kill()
        agent.start()
        assert agent.metric(stands) == 1
        publish(mosquitto, readings[114:])
        agent.wait_for(lambda: len(mailbox.mails) == 2 and agent.metric(stands) == 0, "it to clear")
        shown = [agent.log, *(fetch(agent.url + path)[1].decode() for path in ("/metrics", "/api/status"))]
        assert "didn't take the message" in shown[0]
        assert not any(SECRET in each for each in shown)
        webhook.status = 200
        agent.wait_for(lambda: len(webhook.posts) == 2, "the webhook to catch up")
        assert agent.stop() == 0
    assert webhook.titles == [each["Subject"] for each in mailbox.mails] == [LOST, CLEARED]
    first, body = listener.messages("alert/UnitLostSteadyState")[0], mailbox.mails[0].get_body().get_content()
    assert webhook.posts[0]["message"].startswith(first["text"])
    assert (mailbox.mails[0].get_body().get_content_type(), POWER in body) == ("text/plain", True)
    assert "http://plant.example:8642/" in body

    with (tmp_path / "export.csv").open("w") as file:
        csv.writer(file).writerows([("time", POWER), *((iso(time), value) for _, time, value in readings)])
    replay = [*COMMAND, "replay", "export.csv", "--config", agent.config, "--alerts", "-"]
    (row,) = csv.DictReader(subprocess.check_output(replay, cwd=tmp_path, text=True).splitlines())
    assert row == listener.last("alert/UnitLostSteadyState")
    assert row["text"].endswith(f"{POWER} moved first, from 800 to 710.1 kW.")


def test_a_flood_is_one_summary_and_a_receiver_gets_only_what_it_asked_for(tmp_path, mosquitto, hooked, monkeypatch):
    units = "".join(f'[units.u{number}]\ntags = ["plant/{number}"]\n' for number in range(30))
    readings = sorted((it for number in range(30) for it in power(0, 112, tag=f"plant/{number}")), key=lambda it: it[1])
    with Webhook() as choosy:
        monkeypatch.setenv("OTHER_URL", choosy.url)
        settings = mqtt_settings(mosquitto) + PLANT + units + HOOK + '[[notify]]\nurl_env = "OTHER_URL"\nunits = "u7"\n'
        with running(tmp_path, settings) as agent:
            publish(mosquitto, readings)
            wait_for(lambda: hooked.posts and choosy.posts, "the messages")
            wait_for(lambda: not any(sink.waiting for sink in agent.health().sinks.values()), "the outboxes")
    assert (hooked.titles, choosy.titles) == (["30 alerts: 30 standing"], ["u7 lost its steady state"])
    assert hooked.posts[0]["message"].endswith("And 10 more.")


def test_a_backlog_is_one_message_that_says_what_still_stands(tmp_path, mosquitto, hooked):
    with running(tmp_path, mqtt_settings(mosquitto) + PLANT + HOOK, playback=False) as agent:
        publish(mosquitto, power(0, 412, trips=(100, 250, 400)))
        wait_for(lambda: hooked.posts and not agent.health().sinks["notify:HOOK_URL"].waiting, "the message")
    assert hooked.titles == ["3 alerts: 1 standing, 2 cleared"]


def test_a_slow_receiver_gets_its_message_once_although_the_agent_is_stopped(tmp_path, mosquitto, hooked):
    settings, hooked.delay = mqtt_settings(mosquitto) + PLANT + HOOK, 4.3
    with running(tmp_path, settings):
        publish(mosquitto, power(0, 112))
        wait_for(lambda: hooked.posts, "the message")
    with running(tmp_path, settings) as agent:
        assert (agent.health().sinks["notify:HOOK_URL"].waiting, hooked.titles) == (0, [LOST])


def test_a_reload_adds_a_receiver_and_a_heartbeat(tmp_path, mosquitto, webhook):
    env = {"HOOK_URL": webhook.url, "BEAT_URL": f"http://{webhook.address}"}
    with AgentProcess(tmp_path, mqtt_settings(mosquitto) + PLANT, env) as agent:
        agent.configure(mqtt_settings(mosquitto) + PLANT + HOOK + '[heartbeat]\nurl_env = "BEAT_URL"\nevery = "1s"\n')
        agent.process.send_signal(signal.SIGHUP)
        agent.wait_for(lambda: webhook.gets, "a beat")
        publish(mosquitto, power(0, 112))
        agent.wait_for(lambda: webhook.posts and len(webhook.gets) > 1, "the message")
        webhook.status = 404
        agent.wait_for(lambda: "the heartbeat got status 404" in agent.log, "the failure")
    assert (webhook.titles, SECRET in agent.log) == ([LOST], False)


def test_check_sends_a_message_only_when_asked(tmp_path, webhook):
    (tmp_path / "plant.toml").write_text(HOOK)

    def check(*options, url=webhook.url):
        env = os.environ | {"HOOK_URL": url}
        ran = subprocess.run([*COMMAND, "check", "plant.toml", *options], cwd=tmp_path, env=env, capture_output=True)
        assert SECRET.encode() not in ran.stdout + ran.stderr
        return ran.returncode, ran.stdout.decode().splitlines()[-1]

    assert (check()[0], webhook.tries) == (0, 0)
    assert check("--notify") == (0, "ok      notify[1]: sent a test message by JSON")
    assert webhook.titles == ["Steadywatch test message"]
    webhook.status = 403
    assert check("--notify")[1].startswith("FAILED  notify[1]: JSON didn't take the message")
    assert "holds no Apprise URL" in check(url=f"nosuch://{SECRET}")[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'[[notify]]\nurl = "ntfy://{SECRET}"', "url_env"),
        ("[[notify]]", "give url_env or url_file"),
        (HOOK + HOOK, "give each receiver its own"),
        (HOOK + 'units = ["nobody"]', "there is no unit 'nobody'"),
        (HOOK + 'severity = "info"', "warning"),
        (HOOK + 'link = "javascript:alert(1)"', "status page's address"),
    ],
)
def test_mistakes_in_the_settings_are_named(text, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        parse_settings(tomllib.loads(text))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("listen", "link"), [("10.0.0.5:80", "http://10.0.0.5:80/"), ("0.0.0.0:80", None), (":80", None)]
)
def test_the_page_is_linked_only_where_a_phone_could_open_it(listen, link):
    assert parse_settings(tomllib.loads(f'[agent]\nlisten = "{listen}"\n{HOOK}')).notify[0].link == link


def test_a_name_stays_text_and_a_summary_fits_a_text_message():
    name = "a\r\nBcc: x@example.com @everyone @ALL <!here> [pay](link)"
    alert = Alert("SensorSilent", name, 0, f"{name} has stopped sending.", tag=name)
    message = single(alert, None)
    assert "\n" not in message.title
    assert not any(markup in message.title + message.body for markup in ("@everyone", "@ALL", "<!", "]("))
    assert len(summary([alert._replace(subject=str(number)) for number in range(9)], None, 160).body) <= 160


@pytest.mark.parametrize("options", ["", "?format=markdown"])
def test_a_name_stays_text_in_a_chat_that_draws_markdown(webhook, options):
    name = r"*a* _b_ `c` ~~d~~"
    alert = Alert("SensorSilent", name, 0, f"{name} has stopped sending.", tag=name)
    send(Apprise.instantiate(f"mmost://{webhook.address}{options}"), single(alert, None))
    assert webhook.posts[0]["text"].count(r"\*a\* \_b\_ \`c\` \~\~d\~\~") == 2


@pytest.mark.parametrize(
    ("url", "title_is_drawn"),
    [
        (f"zulip://bot@plant/{'a' * 32}", False),
        (f"schan://{'a' * 32}", False),
        (f"ryver://plant/{'a' * 15}", True),
        (f"revolt://{'a' * 32}/{'b' * 26}", False),
        (f"revolt://{'a' * 32}/{'b' * 26}?format=text", True),
        (f"fluxer://{'1' * 18}/{'a' * 64}", True),
        (f"discord://{'1' * 18}/{'a' * 64}", True),
        (f"discord://{'1' * 18}/{'a' * 64}?format=markdown", True),
        (f"dingtalk://{'a' * 32}?format=markdown", True),
        (f"workflow://localhost/{'a' * 32}/{'b' * 32}", True),
        ("humhub://token@localhost/1", True),
    ],
)
def test_a_name_is_drawn_as_it_is_written(monkeypatch, url, title_is_drawn):
    receiver, sent = Apprise.instantiate(url), []
    monkeypatch.setattr(type(receiver), "send", lambda _, body, title, **__: sent.append((title, body)) is None)
    zulip = url.startswith("zulip")  # its Markdown has no backslash escapes, and no emphasis by `_`
    name = r"*a* `c` ~~d~~ <e> [f] g\*h*" + " _b_" * (not zulip)
    send(receiver, single(Alert("SensorSilent", name, 0, f"{name} has stopped sending.", tag=name), None))
    ((title, body),) = sent
    markdown = MarkdownIt().enable("strikethrough").disable(["escape"] * zulip)
    assert html.escape(name) in markdown.render(body)
    if receiver.title_maxlen:  # else it begins the body
        assert html.escape(name) in markdown.render(title) if title_is_drawn else name in title


def test_a_weekly_digest_comes_once_on_monday_morning_also_after_a_stop(tmp_path, mosquitto, hooked, monkeypatch):
    settings = 'timezone = "Europe/Rome"\n' + mqtt_settings(mosquitto) + PLANT + HOOK + 'digest = "weekly"\n'
    with running(tmp_path, settings) as agent:
        publish(mosquitto, power(0, 300))
        wait_for(lambda: len(hooked.posts) == 2 and not agent.health().sinks["notify:HOOK_URL"].waiting, "the alerts")
    monday = weekly.next_monday(wall_clock(), "Europe/Rome")
    assert f"{datetime.fromtimestamp(monday / 1e6, ZoneInfo('Europe/Rome')):%a %H:%M}" == "Mon 07:00"
    monkeypatch.setattr(weekly, "wall_clock", lambda: monday + MINUTE)
    for _ in range(2):
        with running(tmp_path, settings) as agent:
            wait_for(
                lambda: len(hooked.posts) > 2 and not agent.health().sinks["notify:HOOK_URL"].waiting, "the digest"
            )
    (told,) = hooked.posts[2:]
    assert (told["title"].startswith("Steadywatch, "), "1 trip" in told["message"]) == (True, True), told


def test_the_report_lists_an_alert_that_still_stands(tmp_path, page):
    (tmp_path / "plant.toml").write_text(PLANT)
    with (tmp_path / "export.csv").open("w") as file:
        csv.writer(file).writerows([("time", POWER), *((iso(time), value) for _, time, value in power(0, 112))])
    replay = [*COMMAND, "replay", "export.csv", "--config", "plant.toml", "--report", "report.html"]
    subprocess.run(replay, cwd=tmp_path, check=True, capture_output=True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("section#alerts tbody tr")).to_contain_text([LOST])
