"""The iw source against a scripted executable. No radio is involved."""

import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outlet import Collector, running, until

from ftm_localization.errors import FtmError
from ftm_localization.sources import iw
from ftm_localization.sources.iw_scan import find_responders
from ftm_localization.sources.settings import IwSettings

TARGET = "02:00:00:00:00:09 bw=20 cf=2412 asap"
# As the kernel does, it refuses a whole request for one target, and reports each peer by itself.
# AP number n is n metres away.
SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
echo "$@" >> calls
[ -f hang ] && exec sleep 60
[ -f error ] && { cat error >&2; exit 1; }
if [ "$3" = scan ]; then
  [ -f busy ] && [ "$4" != dump ] && { cat busy >&2; exit 240; }
  exec cat scan
fi
refuse() {
  echo "kernel reports: $1" >&2
  echo "command failed: Invalid argument (-22)" >&2
  exit 234
}
[ "$(wc -l < "$5")" -gt "$(cat max_peers)" ] && refuse "Too many peers used"
grep -q cf=2484 "$5" && refuse "Channel is disabled"
cat "$5" >> targets
while read -r peer rest; do
  echo "wdev 0x1 (phy #0): Peer measurements (cookie 1):"
  echo "  Peer $peer: status=0 (SUCCESS) @77000000000 tsf=0"
  printf '    FTM\\n      NUM_FTMR_ATTEMPTS: 1\\n      NUM_FTMR_SUCCESSES: 1\\n'
  echo "      DIST_AVG: $((0x${peer##*:} * 1000))"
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
    (tmp_path / "max_peers").write_text("5")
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
    assert outlet.scans[0].ranges["range_m"].tolist() == [1, 2, 3, 4, 5]
    assert not outlet.scans[0].ranges["attempted"].any()
    assert "dev wlan0 scan freq 2437" in (card / "calls").read_text()


def test_one_bssid_stands_for_each_radio():
    networks = [bss(0x13, ssid="guest", signal=-58), bss(0x11), bss(0x12, ssid="")]
    neighbours = [bss(0x14), bss(0x15, ssid="far", signal=-80), bss(0x16, "5180", ssid="other")]
    found = find_responders("".join(networks + neighbours))
    assert sorted(responder.bssid[-2:] for responder in found) == ["11", "14", "15", "16"]


def test_the_nearest_get_the_most_turns_and_none_is_left_out(card):
    outlet = Collector()
    (card / "scan").write_text("".join(bss(number, signal=number - 90) for number in range(1, 21)))
    with source(card, outlet):
        until(lambda: len(outlet.scans) >= 40)
    turns = Counter(range_m for scan in outlet.scans for range_m in scan.ranges["range_m"])
    assert min(turns[n] for n in range(1, 7)) > max(turns[n] for n in range(9, 21))
    assert len(turns) == 20


def test_a_target_that_the_card_refuses_is_named_once_and_the_others_are_ranged(card):
    outlet = Collector()
    (card / "scan").write_text(bss(1) + bss(2, "2484") + bss(3))
    with source(card, outlet) as radio:
        until(lambda: sum(len(scan.ranges) == 2 for scan in list(outlet.scans)) > 2)
        assert (heard(outlet), radio.fault) == ({1, 3}, "")
    (warning,) = outlet.warnings
    assert "02:00:00:00:00:02" in warning and "kernel reports: Channel is disabled" in warning


def test_with_every_target_refused_the_reason_is_the_fault(card):
    (card / "scan").write_text(bss(2, "2484"))
    with source(card, Collector()) as radio:
        until(lambda: "refuses every target" in radio.fault and "is disabled" in radio.fault)


def test_a_card_that_takes_fewer_peers_gets_smaller_requests(card):
    outlet = Collector()
    (card / "max_peers").write_text("3")
    (card / "scan").write_text("".join(map(bss, range(1, 7))))
    with source(card, outlet):
        until(lambda: any(len(scan.ranges) == 3 for scan in list(outlet.scans)))
    assert outlet.warnings == []


def test_with_no_responder_the_card_is_not_kept_searching(card):
    (card / "scan").write_text(bss(1, ftm=False))
    with source(card, Collector(), iw_scan_period=0.1):
        until(lambda: (card / "calls").exists() and (card / "calls").read_text().count("\n") >= 6)
    full, free = "dev wlan0 scan", "dev wlan0 scan dump"
    assert (card / "calls").read_text().splitlines()[:6] == [full, *[free] * 4, full]


def test_a_search_that_fails_is_named_and_keeps_no_known_ap_from_being_ranged(card):
    outlet = Collector()
    with source(card, outlet, iw_scan_period=0.05):
        until(lambda: outlet.scans)
        (card / "busy").write_text("command failed: Invalid argument (-22)")
        until(lambda: outlet.warned("scan: command failed"))
        count = len(outlet.scans)
        until(lambda: len(outlet.scans) > count + 5)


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
        ("Operation not supported (-95)", "older firmware"),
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
