"""The iw source against a scripted executable. No radio is involved."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outlet import Collector, running, until

from ftm_localization.errors import FtmError
from ftm_localization.sources import iw
from ftm_localization.sources.iw_scan import find_responders
from ftm_localization.sources.settings import IwSettings

TARGET = "02:00:00:00:00:09 bw=20 cf=2412 asap"
SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
echo "$@" >> calls
[ -f hang ] && exec sleep 60
[ -f error ] && { cat error >&2; exit 1; }
if [ "$3" = scan ]; then
  [ -f busy ] && [ "$4" != dump ] && { cat busy >&2; exit 240; }
  exec cat scan
fi
cat "$5" >> targets
echo "wdev 0x1 (phy #0): Peer measurements (cookie 1):"
while read -r peer rest; do
  echo "  Peer $peer: status=0 (SUCCESS) @77000000000 tsf=0"
  printf '    FTM\\n      DIST_AVG: 6500\\n'
done < "$5"
echo "wdev 0x1 (phy #0): peer measurement complete"
"""


def bss(number, freq="2437", signal=-60, offset="no secondary", vht=None, ftm=True, ssid="site"):
    width = "20 MHz" if offset == "no secondary" else "any"
    lines = [
        f"BSS 02:00:00:00:00:{number:02x}(on wlan0)",
        f"\tfreq: {freq}",
        f"\tsignal: {signal}.00 dBm",
        f"\tSSID: {ssid}",
        "\tHT operation:",
        f"\t\t * secondary channel offset: {offset}",
        f"\t\t * STA channel width: {width}",
        "\tExtended capabilities:",
        f"\t\t * FTM {'Responder' if ftm else 'Initiator'}",
    ]
    if vht:
        lines += ["\tVHT operation:", f"\t\t * channel width: {vht[0]} (80 MHz)"]
        lines += [f"\t\t * center freq segment 1: {vht[1]}"]
    return "\n".join(lines) + "\n"


@pytest.fixture
def card(tmp_path, monkeypatch):
    monkeypatch.setattr(iw, "RETRY_S", 0.02)
    (tmp_path / "iw").write_text(SCRIPT)
    (tmp_path / "iw").chmod(0o755)
    (tmp_path / "scan").write_text(bss(1))
    return tmp_path


def source(card, outlet, **settings):
    settings = IwSettings(iw_path=str(card / "iw"), iw_period=0.02, **settings)
    return running(iw.IwSource(outlet, settings))


def heard(outlet):
    return {int(bssid) & 0xFF for scan in list(outlet.scans) for bssid in scan.ranges["bssid"]}


@pytest.mark.parametrize(
    ("block", "channel"),
    [
        (bss(1), "bw=20 cf=2437 cf1=2437"),
        (bss(1, "5200.0", offset="below", vht=(0, 0)), "bw=40 cf=5200 cf1=5190"),
        (bss(1, "5745", offset="above", vht=(1, 155)), "bw=80 cf=5745 cf1=5775"),
        (bss(1, "5300", offset="above", vht=(2, 50)), "bw=80 cf=5300 cf1=5290"),
    ],
    ids=range(4),
)
def test_a_responder_is_ranged_on_its_widest_channel(block, channel):
    (responder,) = find_responders(block)
    assert responder.target.startswith(f"02:00:00:00:00:01 {channel} ")


def test_only_responders_are_found_and_the_strongest_first():
    output = bss(1, signal=-80) + bss(2, ftm=False, ssid="* FTM Responder") + bss(3, signal=-40)
    assert [responder.bssid[-1] for responder in find_responders(output)] == ["3", "1"]


@given(st.lists(st.sampled_from(bss(1, "5180", vht=(1, 42)).splitlines()) | st.text()))
def test_any_scan_output_gives_targets_that_iw_takes(lines):
    targets = tuple(responder.target for responder in find_responders("\n".join(lines)))
    iw.IwSource(Collector(), IwSettings(iw_targets=targets))
    assert all(len(target.split()) == 6 for target in targets)


def test_found_responders_are_ranged_five_at_a_time_and_refreshed(card):
    outlet, before_s = Collector(), time.time()
    (card / "scan").write_text("".join(bss(number) for number in range(1, 8)))
    with source(card, outlet, iw_scan_period=0.05):
        until(lambda: heard(outlet) == set(range(1, 8)))
        (card / "scan").write_text(bss(20))
        until(lambda: 20 in heard(outlet))
    assert [len(scan.ranges) for scan in outlet.scans[:2]] == [5, 2]
    stamps_s = [before_s, *(scan.stamp_s for scan in outlet.scans), time.time()]
    assert stamps_s == sorted(stamps_s)
    assert outlet.scans[0].ranges["range_m"].tolist() == [6.5] * 5
    assert "dev wlan0 scan freq 2437" in (card / "calls").read_text()


def test_given_targets_need_no_search_and_no_shell_sees_a_name(card):
    outlet = Collector()
    with source(card, outlet, iw_targets=(TARGET,), interface="wlan0; touch hacked"):
        until(lambda: outlet.scans)
    assert (card / "targets").read_text().startswith(TARGET + "\n")
    assert " scan" not in (card / "calls").read_text()
    assert not (card / "hacked").exists()


def test_a_malformed_target_is_refused_at_the_start():
    with pytest.raises(FtmError, match="is not a target such as"):
        iw.IwSource(Collector(), IwSettings(iw_targets=("02:00:00:00:00:09",)))


def test_the_results_of_another_programs_search_are_used(card):
    outlet = Collector()
    (card / "busy").write_text("command failed: Device or resource busy (-16)")
    with source(card, outlet):
        until(lambda: heard(outlet) == {1})
    assert outlet.warnings == []


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("Operation not permitted (-1)", "setcap cap_net_admin"),
        ("Operation not supported (-95)", "cannot start FTM"),
        ("No such device (-19)", "set interface"),
    ],
)
def test_a_failure_is_named_with_its_remedy_and_ranging_resumes(card, error, remedy):
    outlet = Collector()
    (card / "error").write_text(f"command failed: {error}\n")
    with source(card, outlet) as radio:
        fault = until(lambda: radio.fault)
        assert error in fault and remedy in fault
        (card / "error").unlink()
        until(lambda: outlet.scans and not radio.fault)


def test_a_hung_or_missing_command_is_named_and_ranging_resumes(card, monkeypatch):
    monkeypatch.setattr(iw, "RANGING_TIMEOUT_S", 0.2)
    outlet = Collector()
    (card / "hang").touch()
    (card / "iw").rename(card / "later")
    with source(card, outlet, iw_targets=(TARGET,)) as radio:
        until(lambda: "install iw" in radio.fault)
        (card / "later").rename(card / "iw")
        until(lambda: "no answer in" in radio.fault)
        (card / "hang").unlink()
        until(lambda: outlet.scans)
