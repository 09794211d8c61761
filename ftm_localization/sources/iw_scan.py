"""Finding FTM responders in the output of `iw scan`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ftm_localization.model.bssid import bssid_number

# iw escapes control characters in an SSID, so a network's name cannot pose as one of these lines.
_BSS = re.compile(r"^BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.MULTILINE)
_RESPONDER = re.compile(r"^\s+\* FTM Responder\s*$", re.MULTILINE)
_SSID = re.compile(r"^\tSSID: (.*)$", re.MULTILINE)
_FIELD = re.compile(r"^[ \t]+(?:\* )?([\w ]+): (-?\d{1,6}|above|below|any)\b", re.MULTILINE)

BAND_5_GHZ_BASE_MHZ, CHANNEL_SPACING_MHZ = 5000, 5
SECONDARY_SHIFT_MHZ = {"above": 10, "below": -10}  # from the primary to a 40 MHz channel's centre
VHT_160 = 2  # the code of a 160 MHz channel in the VHT operation element
UNKNOWN_SIGNAL_DBM = -100
# An AP numbers its networks in the first octet of its address, or in the last hex digit.
_NETWORK_BITS = 0xFF_00_00_00_00_0F
SAME_RADIO_DB = 6
# Eight frames a burst, as Android asks for by default.
BURST = "asap ftms_per_burst=8"


@dataclass(frozen=True)
class Responder:
    bssid: str
    frequency_mhz: int  # of the primary channel
    centre_mhz: int
    bandwidth_mhz: int
    signal_dbm: int
    ssid: str

    def shares_radio_with(self, other: Responder) -> bool:
        """Whether the two look like networks of one radio."""
        return (
            not (bssid_number(self.bssid) ^ bssid_number(other.bssid)) & ~_NETWORK_BITS
            and self.frequency_mhz == other.frequency_mhz
            and (not self.ssid or self.ssid != other.ssid)
            and abs(self.signal_dbm - other.signal_dbm) <= SAME_RADIO_DB
        )

    @property
    def target(self) -> str:
        """Its line in the file that `iw measurement ftm_request` reads."""
        channel = f"bw={self.bandwidth_mhz} cf={self.frequency_mhz} cf1={self.centre_mhz}"
        return f"{self.bssid} {channel} {BURST}"


def find_responders(output: str) -> list[Responder]:
    """One BSSID of each radio that advertises FTM, the strongest first."""
    _, *parts = _BSS.split(output)
    found = {}
    for bssid, block in zip(parts[::2], parts[1::2]):
        fields = dict(_FIELD.findall(block))
        numbers = {name: int(value) for name, value in fields.items() if not value.isalpha()}
        if _RESPONDER.search(block) and "freq" in numbers:
            signal_dbm = numbers.get("signal", UNKNOWN_SIGNAL_DBM)
            ssid = "".join(_SSID.findall(block)[:1])
            channel = _channel(fields, numbers)
            found[bssid] = Responder(bssid, numbers["freq"], *channel, signal_dbm, ssid)
    radios: list[Responder] = []
    for _, responder in sorted(found.items()):  # the lowest, so that an AP keeps its name
        if not any(map(responder.shares_radio_with, radios)):
            radios.append(responder)
    return sorted(radios, key=lambda responder: -responder.signal_dbm)


def _channel(fields: dict[str, str], numbers: dict[str, int]) -> tuple[int, int]:
    """The centre and width to range on: the widest up to 80 MHz, which all FTM cards support."""
    primary_mhz = numbers["freq"]
    width, segment = numbers.get("channel width"), numbers.get("center freq segment 1")
    if segment and width:
        centre_mhz = BAND_5_GHZ_BASE_MHZ + CHANNEL_SPACING_MHZ * segment
        if width == VHT_160:  # the segment is then the whole channel: take the primary's half
            centre_mhz += 40 if primary_mhz > centre_mhz else -40
        if abs(centre_mhz - primary_mhz) in (10, 30):
            return centre_mhz, 80
    shift_mhz = SECONDARY_SHIFT_MHZ.get(fields.get("secondary channel offset", ""))
    if shift_mhz and fields.get("STA channel width") == "any":
        return primary_mhz + shift_mhz, 40
    return primary_mhz, 20
