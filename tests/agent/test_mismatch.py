"""`check` fails on evidence that the names in the settings are not those of the sources."""

import re

import pytest

from steadywatch.agent.checkup import check_up
from tests.agent.opcua.servers import Plc
from tests.support.agents import mqtt_settings, send, settings_in
from tests.support.servers import Mosquitto

TAGS = ["plant/chp/power", "plant/chp/gas", "plant/FT1", "plant/FT2"]
CHP = '[units.chp]\ntags = ["plant/chp/*"]\n'


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker:
        filler = [f"plant/A{number}" for number in range(20)]  # more than `check` shows
        send(broker, [(tag, "1") for tag in filler + TAGS], retain=True)
        yield broker


@pytest.fixture
def check(tmp_path, capsys):
    def check(text, messages=1):
        return check_up(settings_in(tmp_path, text), messages, 0.3), capsys.readouterr().out

    return check


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('[tags.Slurry]\n[units.u]\ntags = ["Boiler*"]', "no tag table and no unit matches any tag"),
        ('[units.u]\ntags = ["site/chp/*"]', "no tag table and no unit matches any tag"),
        ('[units.u]\ntags = ["chp/*"]', 'put the prefix "plant/" before'),
        (CHP + '[tags."site/plant/FT1"]', 'take the prefix "site/" off'),
        (CHP + '[tags."plant/ft1"]', "write the same capitals"),
        (CHP + 'running_when = { tag = "chp/power", above = 1 }', '"chp/power" (in units.chp.running_when)'),
        (CHP + 'planned_when = { tag = "gas", below = 1 }', '"gas" (in units.chp.planned_when)'),
        ('[units.u]\ntags = ["*"]\nkpis.k = "{FT1} / {plant/FT2}"', '"FT1" (in units.u.kpis)'),
        ('[defaults]\naccuracy = 1\n[units.u]\ntags = ["*"]\nbalances.b = "{FT1} = {FT2}"', "units.u.balances"),
    ],
)
def test_evidence_of_a_mismatch_fails_with_the_cure(plant, check, text, cure):
    failed, said = check(mqtt_settings(plant) + text)
    assert (failed, cure in said) == (["names"], True), said


def test_the_mapping_that_it_offers_cures_a_prefix(plant, check):
    tables = "[tags.FT1]\n[tags.FT2]"
    topic, tag = re.search('topic = "(.*)" and (tag = ".*") in', check(mqtt_settings(plant) + tables)[1]).groups()
    failed, said = check(f"{mqtt_settings(plant, topic=topic)}{tag}\n{tables}")
    assert (failed, "meet 2 of the 2 named" in said) == ([], True)


@pytest.mark.parametrize(
    ("text", "slow"),
    [
        (CHP + 'planned_when = { tag = "plant/chp/request", below = 1 }', "plant/chp/request"),
        (CHP + '[tags."plant/chp2/power"]', "plant/chp2/power"),
        (CHP + '[units.lab]\ntags = ["lab/*"]', "lab/*"),
        ('[tags.FT1]\n[tags."plant/FT1"]', "FT1"),
        ('[[mqtt.subscribe]]\ntopic = "lab/#"\n[tags."lab/ch4"]', "lab/ch4"),
    ],
)
def test_a_tag_that_may_be_slow_is_only_listed(plant, check, text, slow):
    failed, said = check(mqtt_settings(plant) + text)
    assert (failed, f'Not yet seen, and perhaps just slow: "{slow}"' in said) == ([], True), said


def test_an_alias_meets_its_tag(plant, check):
    failed, said = check(mqtt_settings(plant) + '[tags.feed]\naliases = ["plant/FT1"]')
    assert (failed, "meet 1 of the 1 named" in said) == ([], True), said


def test_silence_is_no_evidence(plant, check):
    assert check(mqtt_settings(plant, topic="lab/#") + CHP)[0] == []
    assert check(mqtt_settings(plant) + CHP, messages=0)[0] == []


def test_a_plc_knows_what_it_lacks(plant, check, tmp_path):
    (plc := Plc("asyncua", tmp_path)).start()
    try:
        source = f'[[opcua]]\nurl = "{plc.url}"\nsecurity = "none"\nbrowse = {{ match = "*" }}\n'
        unit = '[units.u]\ntags = ["Plant/Line/*"]\n'
        wrong = unit + 'running_when = { tag = "Plant/On", above = 0.5 }'
        assert check(source + unit)[0] == []
        failed, said = check(source + wrong)
        assert (failed, 'no source has "Plant/On" (in units.u.running_when)' in said) == (["names"], True)
        assert check(source + mqtt_settings(plant) + wrong)[0] == []  # the broker may yet bring it
    finally:
        plc.kill()
    assert check(source + wrong)[0] == ["opcua[1]"]
